"""What Ferencz et al. claim, each as a quantity that the preset's cells can measure."""

from functools import partial
from typing import TYPE_CHECKING

from patchbench import Skip
from patchbench.evaluation import Interval
from patchbench.results import Combination
from patchbench_plugins.claims import Claim, above, below, difference, ratio, score, within
from patchbench_plugins.ferencz.preset import ANY_ORDER, SUM

if TYPE_CHECKING:
    from patchbench.results import Leaderboard

DIRECT = Combination(model="direct")
_ALIKE = 0.02
"""Two figures that differ by less count as the same."""
_NEARLY_HALF = 0.6
_GALLERY = 87


def cell(similarity: str, model: str, selector: str = ANY_ORDER, budget: int | str = "all") -> Combination:
    return Combination(similarity, model, selector, SUM, str(budget))


def claims(similarity: str) -> "list[Claim[Leaderboard]]":
    of = partial(cell, similarity)

    def beats(statement: str, paper: str, first: str, second: str) -> "Claim[Leaderboard]":
        measure = difference("pair_ap", of(first), DIRECT if second == "direct" else of(second))
        return Claim(statement, paper, f"pair_ap, {first} − {second}", measure, above(0))

    def orders(statement: str, other: str, budget: int, alike: bool) -> "Claim[Leaderboard]":
        measure = difference("rank1", of("gamma", "cmi", budget), of("gamma", other, budget))
        quantity = f"rank1 of gamma with {budget} patches, cmi − {other}"
        return Claim(statement, "Fig. 7, right", quantity, measure, within(_ALIKE) if alike else above(0))

    rivals = {"mi": "MI", "random": "random order"}
    return [
        beats("Patches beat direct comparison", "Fig. 4", "histogram", "direct"),
        beats("Discrete hyper-features beat none", "Fig. 4", "discrete", "histogram"),
        beats("Continuous hyper-features beat discrete ones", "Fig. 4", "gamma", "discrete"),
        Claim(
            "Continuous hyper-features nearly halve the precision error",
            "Fig. 4: close to 50%, below 90% recall",
            "precision_error, gamma / histogram",
            ratio("precision_error", of("gamma"), of("histogram")),
            below(_NEARLY_HALF),
        ),
        beats("δy beats δx", "Fig. 7, left", "position[align=None,axes=y]", "position[align=None,axes=x]"),
        beats("Affine re-alignment helps", "Fig. 7, left", "position", "position[align=None]"),
        beats(
            "Position adds to appearance, by Eq. 9", "Fig. 7, left", "gamma-position[weigh=False]", "gamma"
        ),
        beats("Position adds to appearance, by our weights", "Fig. 7, left", "gamma-position", "gamma"),
        *(
            orders(f"CMI beats {name} with {budget} patches", other, budget, alike=False)
            for budget in (3, 10)
            for other, name in rivals.items()
        ),
        Claim(
            "3 patches by CMI do as well as direct comparison",
            "Fig. 7, right",
            "rank1, gamma with 3 patches by cmi − direct",
            difference("rank1", of("gamma", "cmi", 3), DIRECT),
            above(-_ALIKE),
        ),
        *(
            orders(f"CMI and {name} converge by 50 patches", other, 50, alike=True)
            for other, name in rivals.items()
        ),
        Claim(
            f"10 patches choose 1 of {_GALLERY} correctly 93% of the time",
            "§5: 0.93",
            "rank1 of gamma-position with 10 patches by cmi",
            partial(_forced_choice, of("gamma-position", "cmi", 10)),
            above(0.925),
        ),
    ]


def _forced_choice(which: Combination, board: "Leaderboard") -> Interval:
    found = score("rank1", which)(board)
    if board.counts.gallery != _GALLERY:
        raise Skip(f"the gallery holds {board.counts.gallery}, where rank1 is {found}")
    return found
