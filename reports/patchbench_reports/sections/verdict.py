"""The answer, before any evidence for it."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import patchbench
from patchbench.results import AXES
from patchbench.sections import Block, Caution
from patchbench_reports.naming import dataset_of
from patchbench_reports.widgets import Widget

if TYPE_CHECKING:
    from patchbench.results import Ranking, Run

_FINDINGS = {
    "ties": "Is it real?",
    "quotable": "To quote",
    "cheapest": "Cheapest",
    "baseline": "Baseline",
    "axis": "What matters",
}


@patchbench.section(title="Verdict", order=10)
def verdict(run: "Run", ranking: "Ranking") -> Iterator[Block]:
    """Which is best, and whether the difference is real, in plain sentences."""
    sentences = dict(ranking.verdict)
    names = [each.name for each in (ranking.best, ranking.cheapest_close) if each]
    best, faults = _parted(sentences.pop("best", ""), names), sentences.pop("faults", "")
    findings = [
        (label, _parted(sentences.pop(topic), names))
        for topic, label in _FINDINGS.items()
        if topic in sentences
    ]
    axes = [axis for axis in AXES if any(getattr(each.combination, axis) for each in ranking.board.entries)]
    key = [f"A combination is named by its {' · '.join(axes)}."] * (len(axes) > 1)
    facts = " ".join([*key, *sentences.values()])
    yield Widget("verdict", {"best": best, "findings": findings, "facts": facts, "faults": faults})
    yield from map(Caution, dataset_of(run, ranking.board).warnings)


def _parted(sentence: str, names: list[str]) -> list[str]:
    """Every second part is one of `names`."""
    if not names:
        return [sentence]
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.split(f"(?<= )({either})(?=[,:] )", sentence, maxsplit=1)
