"""Opening a run folder."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from patchbench.arrays import Ints
from patchbench.errors import DataError
from patchbench.results.archive import Reader, fingerprint, intact
from patchbench.results.packing import unpack
from patchbench.results.records import Run

FORMAT = 2
HEADER, ARCHIVE, TABLE, REPORT = "run.json", "scores.zip", "results.csv", "report.html"
EARLIER, EXPORT = "earlier", "export"


class SplitKey(NamedTuple):
    task: str
    dataset: str
    name: str
    number: int


@dataclass(frozen=True)
class StoredSplit:
    """The digest of each sample that trained, and each that tested, under its name."""

    train: dict[str, str]
    test: dict[str, str]


def read_run(folder: str | Path) -> Run:
    """The run in `folder`. Raw scores and images are read when they are asked for."""
    folder = Path(folder)
    header = read_header(folder)
    reader = Reader(folder / ARCHIVE, partial(folder.absolute().glob, f"{EARLIER}/*/{ARCHIVE}"))
    if fingerprint(reader.file) != header.get("fingerprint"):
        raise DataError(
            f"{reader.path} is not the one that {HEADER} describes: it is damaged, or another run's."
        )
    with intact(reader.path):
        datasets, problems = unpack(reader)
    with intact(folder / HEADER):
        configuration, environment, plugins = (
            dict(header[name]) for name in ("configuration", "environment", "plugins")
        )
        return Run(configuration, str(header["command"]), environment, plugins, datasets, problems)


def read_header(folder: Path) -> dict[str, Any]:
    path = folder / HEADER
    if not path.is_file():
        cause = f"it has no {HEADER}" if folder.is_dir() else "there is no such folder"
        raise DataError(f"{folder} is not a run folder: {cause}. Name the folder that a run's --out wrote.")
    with intact(path):
        header = json.loads(path.read_bytes())
    if not isinstance(header, dict) or header.get("written_by") != "patchbench":
        raise DataError(f"{path} was not written by patchbench.")
    if header.get("format") not in range(1, FORMAT + 1):
        raise DataError(
            f"{folder} is a run folder of format {header.get('format')!r}, and this patchbench reads "
            f"formats up to {FORMAT}. If a newer patchbench wrote it, upgrade."
        )
    return header


def read_splits(folder: str | Path) -> dict[SplitKey, StoredSplit]:
    return splits_of(read_run(folder))


def splits_of(run: Run) -> dict[SplitKey, StoredSplit]:
    samples = {dataset.name: dataset.samples for dataset in run.datasets}

    def members(dataset: str, indices: Ints) -> dict[str, str]:
        names, digests = samples[dataset]["name"], samples[dataset]["digest"]
        return {names[index] or "": digests[index] or "" for index in indices.tolist()}

    return {
        SplitKey(each.task, each.dataset, each.name, each.number): StoredSplit(
            members(each.dataset, each.split.train), members(each.dataset, each.split.test)
        )
        for each in run.problems
    }
