"""Writing a run folder without ever losing a file.

Everything is first written under ``.patchbench/new``, so a full disk or a kill changes nothing outside it.
The rest is renaming. Results that would be replaced are gathered in ``.patchbench/old``, which becomes
``earlier/N`` in one step; a writer that finds that folder finishes the move that another began.
"""

import json
import os
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import file_digest
from itertools import count
from pathlib import Path
from typing import TextIO

from patchbench.data import some
from patchbench.errors import DataError, UsageError
from patchbench.results.archive import SIGNATURE, Reader, Writer, fingerprint
from patchbench.results.packing import pack
from patchbench.results.pictures import without_photographs
from patchbench.results.reading import ARCHIVE, EARLIER, EXPORT, FORMAT, HEADER, REPORT, TABLE, read_header
from patchbench.results.records import Run
from patchbench.results.rows import results_lines
from patchbench.results.scrubbing import portable

_FILES = (ARCHIVE, HEADER, TABLE, REPORT)
"""In the order that they arrive. They leave in reverse, so no table ever lies beside other scores."""
_WORK = ".patchbench"


@dataclass(frozen=True)
class Written:
    folder: Path
    report: Path | None
    kept: Path | None = None
    """Where the folder's previous results now are, if they differed from these."""
    unchecked: tuple[str, ...] | None = None
    """In a folder without photographs: what else it holds, which patchbench did not write."""

    @property
    def notes(self) -> list[str]:
        """What the user should be told."""
        if self.unchecked is None:
            return [f"{self.folder} held other results. They are now in {self.kept}."] if self.kept else []
        besides = f", unless in files of your own: {some(self.unchecked, 10)}" if self.unchecked else ""
        before = f" What it held before is now in {self.kept}." if self.kept else ""
        return [f"{self.folder} holds no photograph{besides}.{before}"]


def check_destination(folder: str | Path) -> None:
    """Raise `UsageError` unless a run can be written to `folder`. Nothing is created."""
    folder = Path(folder)
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not os.path.isdir(nearest):  # noqa: PTH112 (unlike Path.is_dir, it never raises)
        raise UsageError(f"Cannot write a run to {folder}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(f"Cannot write a run to {folder}: no permission to write in {nearest}.")
    present = [name for name in _FILES if os.path.lexists(folder / name)]
    if present and not _holds_run(folder):
        raise UsageError(
            f"{folder} holds {', '.join(present)}, which this patchbench did not write there and will not "
            "overwrite. Choose another folder with --out."
        )
    for name in (_WORK, EARLIER) if present else (_WORK,):
        if os.path.lexists(folder / name) and not (folder / name).is_dir():
            raise UsageError(f"Cannot write a run to {folder}: {folder / name} is not a folder.")


def write_run(
    run: Run, folder: str | Path, report: str | None = None, *, photographs: bool = True
) -> Written:
    """Store `run`, and its rendered `report`, in `folder`. `photographs` is as it was for `render`."""
    if not photographs:
        return write_without_photographs(run, folder, report)
    folder = Path(folder)
    check_destination(folder)
    with _staging(folder) as new:
        check_destination(folder)
        digest = _write_files(portable(run), report, new)
        leaving = (folder / _WORK / "old").exists() or not _replaceable(folder, digest)
        kept = _keep_earlier(folder) if leaving else None
        _move(_FILES, new, folder)
    return Written(folder, None if report is None else folder / REPORT, kept)


def write_without_photographs(run: Run, folder: str | Path, report: str | None) -> Written:
    """As `write_run`, for a folder that will be shared. `report` must show no photograph.

    Whatever of patchbench's it held may show some, and moves out to a new folder beside it: a run folder itself.
    """
    folder, kept = Path(folder), None
    check_destination(folder)
    with _staging(folder) as new:
        check_destination(folder)
        digest = _write_files(portable(without_photographs(run)), report, new)
        if (folder / _WORK / "old").exists():
            _keep_earlier(folder)
        leaving = [EARLIER, EXPORT, *(() if _replaceable(folder, digest) else reversed(_FILES))]
        if _holds_run(folder) and any(os.path.lexists(folder / name) for name in leaving):
            whole = folder.resolve()
            names = (f"{whole}-with-photographs{f'-{number}' * (number > 1)}" for number in count(1))
            kept = Path(next(name for name in names if not os.path.lexists(name)))
            kept.mkdir()
            _move(leaving, folder, kept)
        _move(_FILES, new, folder)
    others = sorted({each.name for each in folder.iterdir()} - {*_FILES, _WORK})
    return Written(folder, None if report is None else folder / REPORT, kept, tuple(others))


def write_report(report: str, folder: str | Path) -> Path:
    """Replace the report of the run in `folder`."""
    folder = Path(folder)
    read_header(folder)
    with _staging(folder) as new:
        with open_text(new / REPORT) as file:
            file.write(report)
        return (new / REPORT).replace(folder / REPORT)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    from filelock import FileLock

    new = folder / _WORK / "new"
    try:
        new.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(new.parent / "lock"):
            shutil.rmtree(new, ignore_errors=True)
            new.mkdir()
            try:
                yield new
            finally:
                shutil.rmtree(new, ignore_errors=True)
    except OSError as error:
        raise UsageError(
            f"Cannot write to {folder}: {error.strerror or error}. What it held is safe. "
            "Put that right, then give the same command again."
        ) from error


def _write_files(run: Run, report: str | None, new: Path) -> str:
    with zipfile.ZipFile(new / ARCHIVE, "w") as file:
        pack(run, Writer(file))
        digest = fingerprint(file)
    with open_text(new / TABLE) as table:
        table.writelines(results_lines(run))
    header = {
        "written_by": "patchbench",
        "format": FORMAT,
        "command": run.command,
        "configuration": run.configuration,
        "environment": run.environment,
        "plugins": run.plugins,
        "fingerprint": digest,
        "table_digest": _digest(new / TABLE),
    }
    with open_text(new / HEADER) as text:
        text.write(json.dumps(header, indent=2, allow_nan=False) + "\n")
    if report is not None:
        with open_text(new / REPORT) as text:
            text.write(report)
    return digest


def open_text(path: Path) -> TextIO:
    """A new file, the same on every system. A sample's name can hold bytes that are not text."""
    return path.open("x", encoding="utf-8", errors="backslashreplace", newline="")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _move(names: Iterable[str], source: Path, destination: Path) -> None:
    for name in names:
        if os.path.lexists(source / name):
            (source / name).replace(destination / name)


def _holds_run(folder: Path) -> bool:
    """Either file is proof, so that a run that was cut short or damaged can be written again."""
    try:
        return bool(read_header(folder))
    except DataError:
        try:
            return Reader(folder / ARCHIVE).file.comment == SIGNATURE
        except DataError:
            return False


def _replaceable(folder: Path, digest: str) -> bool:
    """Whether the folder holds nothing of a run, or these very results, unedited."""
    if not any(os.path.lexists(folder / name) for name in _FILES):
        return True
    try:
        header, table = read_header(folder), folder / TABLE
        edited = table.exists() and _digest(table) != header.get("table_digest")
        return not edited and digest == header.get("fingerprint") == fingerprint(
            Reader(folder / ARCHIVE).file
        )
    except DataError:
        return False


def _keep_earlier(folder: Path) -> Path:
    old, earlier = folder / _WORK / "old", folder / EARLIER
    earlier.mkdir(exist_ok=True)
    old.mkdir(exist_ok=True)
    _move(reversed(_FILES), folder, old)
    last = max((int(each.name) for each in earlier.iterdir() if each.name.isdecimal()), default=0)
    return old.rename(earlier / str(last + 1))
