"""Writing a run folder without ever losing a file.

Everything is first written under ``.patchbench/new``, so a full disk or a kill changes nothing outside it.
The rest is renaming. Results that would be replaced are gathered in ``.patchbench/old``, which becomes
``earlier/N`` in one step; a writer that finds that folder finishes the move that another began.
"""

import json
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from patchbench.errors import DataError, UsageError
from patchbench.results.archive import SIGNATURE, Reader, Writer, fingerprint
from patchbench.results.packing import pack
from patchbench.results.reading import ARCHIVE, FORMAT, HEADER, REPORT, TABLE, read_header
from patchbench.results.records import Run
from patchbench.results.rows import results_csv
from patchbench.results.scrubbing import portable

_FILES = (ARCHIVE, HEADER, TABLE, REPORT)
"""In the order that they arrive. They leave in reverse, so no table ever lies beside other scores."""
_WORK, _EARLIER = ".patchbench", "earlier"


@dataclass(frozen=True)
class Written:
    folder: Path
    report: Path | None
    kept: Path | None = None
    """Where the folder's previous results now are, if they differed from these."""

    @property
    def notes(self) -> list[str]:
        """What the user should be told."""
        return [f"{self.folder} held other results. They are now in {self.kept}."] if self.kept else []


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
    for name in (_WORK, _EARLIER) if present else (_WORK,):
        if os.path.lexists(folder / name) and not (folder / name).is_dir():
            raise UsageError(f"Cannot write a run to {folder}: {folder / name} is not a folder.")


def write_run(run: Run, folder: str | Path, report: str | None = None) -> Written:
    """Store `run`, and its rendered `report`, in `folder`."""
    folder = Path(folder)
    check_destination(folder)
    with _staging(folder) as new:
        check_destination(folder)
        digest = _write_files(portable(run), report, new)
        leaving = (folder / _WORK / "old").exists() or not _replaceable(folder, digest)
        kept = _keep_earlier(folder) if leaving else None
        for name in _FILES:
            if (new / name).exists():
                (new / name).replace(folder / name)
    return Written(folder, None if report is None else folder / REPORT, kept)


def write_report(report: str, folder: str | Path) -> Path:
    """Replace the report of the run in `folder`."""
    folder = Path(folder)
    read_header(folder)
    with _staging(folder) as new:
        (new / REPORT).write_bytes(_utf8(report))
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
    table = _utf8(results_csv(run))
    header = {
        "written_by": "patchbench",
        "format": FORMAT,
        "command": run.command,
        "configuration": run.configuration,
        "environment": run.environment,
        "plugins": run.plugins,
        "fingerprint": digest,
        "table_digest": sha256(table).hexdigest(),
    }
    (new / HEADER).write_text(json.dumps(header, indent=2, allow_nan=False) + "\n")
    (new / TABLE).write_bytes(table)
    if report is not None:
        (new / REPORT).write_bytes(_utf8(report))
    return digest


def _utf8(text: str) -> bytes:
    """A file's name can hold bytes that are not text."""
    return text.encode(errors="backslashreplace")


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
        edited = table.exists() and sha256(table.read_bytes()).hexdigest() != header.get("table_digest")
        return not edited and digest == header.get("fingerprint") == fingerprint(
            Reader(folder / ARCHIVE).file
        )
    except DataError:
        return False


def _keep_earlier(folder: Path) -> Path:
    old, earlier = folder / _WORK / "old", folder / _EARLIER
    earlier.mkdir(exist_ok=True)
    old.mkdir(exist_ok=True)
    for name in reversed(_FILES):
        if os.path.lexists(folder / name):
            (folder / name).rename(old / name)
    last = max((int(each.name) for each in earlier.iterdir() if each.name.isdecimal()), default=0)
    return old.rename(earlier / str(last + 1))
