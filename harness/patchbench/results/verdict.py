"""A ranking in plain sentences."""

from typing import TYPE_CHECKING

from patchbench.data import counted
from patchbench.evaluation import Interval
from patchbench.results.records import FAULTS

if TYPE_CHECKING:
    from patchbench.results.ranking import Ranking, Standing


def verdict(ranking: "Ranking") -> dict[str, str]:
    topics = {
        "best": _best,
        "ties": _ties,
        "quotable": _quotable,
        "cheapest": _cheapest,
        "baseline": _baseline,
        "axis": _axis,
        "samples": _samples,
        "chance": _chance,
        "unmatched": _unmatched,
        "splits": _splits,
        "faults": _faults,
    }
    return {topic: sentence for topic, say in topics.items() if (sentence := say(ranking))}


def duration(seconds: float | None) -> str:
    """To three digits, or nothing for None."""
    if seconds is None:
        return ""
    seconds = float(f"{seconds:.3g}")
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:g} {unit}"


def _quoted(interval: Interval) -> str:
    if interval.high - interval.low == float("inf"):
        return f"{interval.value:.3f} (too few samples for an interval)"
    return f"{interval.value:.3f} (95% interval {interval.low:.3f} to {interval.high:.3f})"


def _best(ranking: "Ranking") -> str:
    best, title = ranking.best, ranking.metric.title
    if best is None or best.score is None:
        if ranking.unmeasurable and not any(each.score for each in ranking.standings):
            return f"{title} is {ranking.unmeasurable}."
        return "No combination completed every split, so none is ranked."
    name = f"the baseline {best.name}" if best.entry.baseline else best.name
    if len(title) > 1 and title[1].islower():
        title = title[0].lower() + title[1:]
    if len(ranking.ranked) == 1:
        return f"Only {name} is ranked, with {title} {_quoted(best.score)}."
    lead = "The best is" if len(ranking.tied) == 1 else "The best score belongs to"
    return f"{lead} {name}, with {title} {_quoted(best.score)}."


def _ties(ranking: "Ranking") -> str:
    tied, others = ranking.tied[1:], len(ranking.ranked) - 1
    if others < 1:
        return ""
    if not tied:
        beaten = "the other combination" if others == 1 else f"all {others:,} other combinations"
        return f"It beats {beaten} by more than luck explains."
    if len(tied) == others:
        whom = tied[0].name if others == 1 else f"any of the {others:,} other combinations"
    else:
        names = f": {'; '.join(each.name for each in tied)}" if len(tied) <= 3 else ""
        whom = f"{len(tied):,} of the {others:,} other combinations{names}"
    led = len(ranking.tied) - len(ranking.close)
    hint = (
        f" Compared one at a time it leads {led:,} of those, so a smaller grid may settle more."
        if led
        else ""
    )
    return f"These samples cannot tell it from {whom}.{hint}"


def _quotable(ranking: "Ranking") -> str:
    best, quotable = ranking.best, ranking.quotable
    if best is None or best.score is None or quotable is None or len(ranking.ranked) < 2:
        return ""
    if f"{quotable.value:.3f}" == f"{best.score.value:.3f}":
        return f"Having been chosen on the test samples adds nothing measurable to it: quote {quotable.value:.3f}."
    scores = f"The best of {len(ranking.ranked):,} scores"
    return f"{scores} is optimistic. Corrected for the choice, quote {_quoted(quotable)}."


def _cheapest(ranking: "Ranking") -> str:
    """One that is tied only for the size of the grid, or for its own unsteadiness, comes second."""
    best, cheapest, close = ranking.best, ranking.cheapest, ranking.cheapest_close
    if best is None or cheapest is None or len(ranking.tied) < 2:
        return ""
    cost = duration(cheapest.entry.query_seconds)
    if cheapest is best:
        return f"The best is also the cheapest of the tied, at {cost} a query."
    if close is cheapest or close is None:
        return f"The cheapest of the tied is {_bargain(ranking, best, cheapest)}"
    safe = "Nothing cheaper than the best comes close to it."
    if close is not best:
        safe = f"The cheapest that comes close is {_bargain(ranking, best, close)}"
    gap = abs(ranking.vectors[best.index, 0] - ranking.vectors[cheapest.index, 0])
    return f"{safe} The cheapest of the tied, {cheapest.name}, takes {cost} but trails by {gap:.3f}."


def _bargain(ranking: "Ranking", best: "Standing", cheap: "Standing") -> str:
    gap = ranking.compare(best.entry.combination, cheap.entry.combination).difference
    cost, value = duration(cheap.entry.query_seconds), ranking.vectors[cheap.index, 0]
    against = "" if best.entry.query_seconds is None else f" against {duration(best.entry.query_seconds)}"
    worse = "" if gap.high == float("inf") else f" It may be up to {max(gap.high, -gap.low):.3f} worse."
    return f"{cheap.name}: {value:.3f}, at {cost} a query{against}.{worse}"


def _baseline(ranking: "Ranking") -> str:
    if (margin := ranking.margin) is None:
        return ""
    gap = margin.difference
    if gap.value == 0:
        return f"The best pipeline is level with the best baseline, {margin.second}."
    if gap.value < 0:
        gap = Interval(-gap.value, -gap.high, -gap.low)
    doubt = "which luck could explain" if 0 in gap else "which picking the best of many could explain"
    return (
        f"The best pipeline {'leads' if margin.first_is_ahead else 'trails'} the best baseline, {margin.second}, "
        f"by {_quoted(gap)}, {'a real difference' if margin.significant else doubt}."
    )


def _axis(ranking: "Ranking") -> str:
    if not ranking.effects:
        return ""
    effect = ranking.effects[0]
    best, *_, worst = (f"budget {each}" if effect.axis == "budget" else each for each in effect.levels)
    gap = f"{best} leads {worst} by {_quoted(effect.spread)}, averaged over the other axes"
    if effect.significant:
        return f"The {effect.axis} matters{' most' if len(ranking.effects) > 1 else ''}: {gap}."
    clear = [each.axis for each in ranking.effects if each.significant]
    if not clear:
        return "No axis makes a difference that these samples can show."
    return f"The {effect.axis} may matter most: {gap}. Only the effect of the {' and the '.join(clear)} is clear."


def _samples(ranking: "Ranking") -> str:
    counts = ranking.board.counts
    tests = counted(counts.rows, "image")
    if counts.gallery is not None:
        tests = f"{counted(counts.rows, 'query', 'queries')} against a gallery of {counts.gallery:,}"
    elif counts.negatives and ranking.board.truths[0].labels.max() == 1:
        tests += f" ({counts.positives:,} positive, {counts.negatives:,} negative)"
    splits = "The one split" if counts.splits == 1 else f"Each of {counts.splits} splits"
    units = "images or groups" if counts.gallery is None else "identities"
    return (
        f"{splits} trains on {counted(counts.train, 'image')} and tests {tests}. "
        f"The intervals rest on {counts.units:,} distinct {units}."
    )


def _chance(ranking: "Ranking") -> str:
    if ranking.chance is None:
        return ""
    level = f"Chance is {ranking.chance:.3f}" if ranking.chance >= 1e-3 else f"Chance is {ranking.chance:.2g}"
    if (score := ranking.quotable) and min(
        ranking.sign * (end - ranking.chance) for end in (score.low, score.high)
    ) <= 0:
        return f"{level}, and even the best is not clearly better."
    return f"{level}."


def _unmatched(ranking: "Ranking") -> str:
    counts = ranking.board.counts
    if not counts.unmatched:
        return ""
    queries = counted(counts.unmatched, "query has", "queries have")
    when = "In an average split, " if counts.splits > 1 else ""
    return f"{when}{queries} no match in the gallery; ranking metrics leave them out."


def _splits(ranking: "Ranking") -> str:
    missing, sentences = ranking.board.counts.splits - ranking.design.splits, []
    if missing:
        sentences.append(
            f"No combination has a value on {counted(missing, 'split')}, which the means leave out."
        )
    if ranking.best and ranking.design.splits == 1:
        sentences.append(
            "With one split, the intervals are for these trained models: they do not show how much "
            "training again would change them."
        )
    return " ".join(sentences)


def _faults(ranking: "Ranking") -> str:
    statuses = ranking.board.statuses
    faults = [f"{statuses[status]:,} {word}" for status, word in FAULTS.items() if status in statuses]
    sentences = [f"Of {counted(sum(statuses.values()), 'cell')}: {', '.join(faults)}."] if faults else []
    if partial := sum(each.rank is None and each.score is not None for each in ranking.standings):
        sentences.append(
            f"{counted(partial, 'combination is', 'combinations are')} not ranked for missing a split."
        )
    return " ".join(sentences)
