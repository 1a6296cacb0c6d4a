"""What `patchbench.run` returns: a finished run, for a script or a notebook to look into."""

import html
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from patchbench.errors import DataError
from patchbench.results import AXES, Combination, Comparison, Ranking, Run, read_run
from patchbench.results.reading import EARLIER, REPORT, read_header

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Report:
    """The page ``report.html``. It displays itself in Jupyter, and serves wherever a path does."""

    path: Path

    @property
    def html(self) -> str:
        return self.path.read_text(encoding="utf-8")

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def _repr_html_(self) -> str:
        """In a frame, so that the page and the notebook keep their own styles and scripts."""
        # Without a base, a link within the page would load the notebook's own address into the frame.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            '<iframe title="patchbench report" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: 80vh; border: 0" srcdoc="{html.escape(page)}"></iframe>'
        )


class Results:
    """The run in `folder`. `computed` is how many of its stages were not in the cache.

    Methods that take `task`, `dataset` and `target` need only enough of them to single out one leaderboard.
    """

    def __init__(self, folder: str | Path, failed: int | None = None, computed: int = 0) -> None:
        self.computed = computed
        self._failed = failed
        self._written = Path(folder).absolute()
        self._fingerprint = read_header(Path(folder)).get("fingerprint")

    @property
    def folder(self) -> Path:
        """Where these results are now: a later run into the same folder moves them to ``earlier/N``."""
        for folder in (self._written, *self._written.glob(f"{EARLIER}/*")):
            with suppress(DataError):
                if read_header(folder).get("fingerprint") == self._fingerprint:
                    return folder
        raise DataError(f"These results are no longer in {self._written}. Run again.")

    @cached_property
    def run(self) -> Run:
        """All that was stored, down to each sample's score."""
        return read_run(self.folder)

    @property
    def failed(self) -> int:
        """How many cells failed or timed out."""
        if self._failed is None:
            statuses = [cell.status for problem in self.run.problems for cell in problem.cells]
            self._failed = statuses.count("failed") + statuses.count("timeout")
        return self._failed

    @property
    def frame(self) -> "pd.DataFrame":
        """The rows of ``results.csv``: one for each cell and metric."""
        return self.run.frame()

    @property
    def report(self) -> Report:
        return Report(self.folder / REPORT)

    @property
    def verdict(self) -> str:
        """Who won on each leaderboard, who cannot be told from the winner, and what to beware of."""
        return "\n\n".join(
            "\n".join([board.title, *board.ranking().verdict.values()]) for board in self.run.leaderboards
        )

    def ranking(
        self,
        metric: str | None = None,
        *,
        task: str | None = None,
        dataset: str | None = None,
        target: str | None = None,
    ) -> Ranking:
        """One leaderboard's statistics: its best, ties, cheapest, and the effect of each axis."""
        return self.run.leaderboard(task, dataset, target).ranking(metric)

    def leaderboard(
        self,
        metric: str | None = None,
        *,
        task: str | None = None,
        dataset: str | None = None,
        target: str | None = None,
    ) -> "pd.DataFrame":
        """One row for each combination, best first: its mean over the splits, 95% interval and costs."""
        import pandas as pd

        ranking = self.ranking(metric, task=task, dataset=dataset, target=target)
        rows = [
            (
                each.rank,
                *each.entry.combination.labels,
                *((each.score.value, each.score.low, each.score.high) if each.score else [float("nan")] * 3),
                *(each.tied, each.entry.train_seconds, each.entry.query_seconds, each.entry.status),
            )
            for each in ranking.standings
        ]
        scores = [ranking.metric.name, "low", "high", "tied"]
        columns = ["rank", *AXES, *scores, "train_seconds", "query_seconds", "status"]
        return pd.DataFrame(rows, columns=columns).astype({"rank": "Int64"})

    def compare(
        self,
        first: Combination | str,
        second: Combination | str,
        metric: str | None = None,
        *,
        among: int = 1,
        task: str | None = None,
        dataset: str | None = None,
        target: str | None = None,
    ) -> Comparison:
        """`first` less `second`, on the same samples. Name each by enough of its labels, as ``"dncc cmi 10"``.

        `among` is how many comparisons you are making, by which the p-value is multiplied.
        """
        return self.ranking(metric, task=task, dataset=dataset, target=target).compare(
            first, second, among=among
        )

    def __repr__(self) -> str:
        cells = sum(len(problem.cells) for problem in self.run.problems)
        return f"<Results in {self.folder}: {cells:,} cells, {self.failed:,} failed>"

    def _repr_html_(self) -> str:
        paragraphs = (each.partition("\n") for each in self.verdict.split("\n\n"))
        return "".join(
            f"<p><b>{html.escape(title)}</b><br>{html.escape(text)}</p>" for title, _, text in paragraphs
        )
