"""Downloading and unpacking a named data set, which appears whole, by one rename, or not at all."""

import hashlib
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING

import pooch
from filelock import FileLock
from rich.console import Console
from rich.progress import DownloadColumn, Progress, TaskID

from patchbench.data import MOST_SAMPLES, MOST_UNPACKED_BYTES
from patchbench.errors import DataError

if TYPE_CHECKING:
    from patchbench_datasets.downloads import Download

RETRIES = 3
PATIENCE = 30
"""Seconds that a server may stay silent."""


def install(download: "Download", source: str) -> None:
    """Put the data set in its folder, from the address or the archive file `source`."""
    staging = download.folder.with_name(f".{download.name}.partial")
    try:
        staging.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(staging.with_suffix(".lock")):
            if download.present:  # Another run was quicker.
                return
            shutil.rmtree(staging, ignore_errors=True)  # Left by a run that was killed.
            try:
                (staging / "files").mkdir(parents=True)
                archive = _obtain(download, source, staging)
                _unpack(download, archive, staging)
                _verify(download, staging / "files")
                download.folder.mkdir(exist_ok=True)
                (staging / "files" / download.root).rename(download.folder / download.root)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except (OSError, ValueError, EOFError, zlib.error, zipfile.BadZipFile, tarfile.TarError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise DataError(f"Cannot fetch {download.name} from {source}: {cause}. {download.by_hand}") from None


def _obtain(download: "Download", source: str, staging: Path) -> Path:
    if not re.match(r"https?://", source):
        if download.sha256 and (found := pooch.file_hash(source)) != download.sha256:
            raise DataError(f"its SHA256 is {found}, but should be {download.sha256}")
        return Path(source)
    pooch.get_logger().setLevel("WARNING")
    registry = pooch.create(
        staging, "", registry={"archive": download.sha256}, urls={"archive": source}, retry_if_failed=RETRIES
    )
    console = Console(stderr=True)
    console.print(f"Downloading {download.name} to {download.folder}", markup=False, soft_wrap=True)
    with Progress(*Progress.get_default_columns(), DownloadColumn(), console=console, transient=True) as bar:
        task = bar.add_task("")

        def attempt(url: str, file: str, registry: object) -> None:
            """Each has a meter of its own, since pooch resets none before it retries."""
            meter = _Meter(bar, task)
            pooch.HTTPDownloader(progressbar=meter, chunk_size=2**16, timeout=PATIENCE)(url, file, registry)

        return Path(registry.fetch("archive", downloader=attempt))


@dataclass
class _Meter:
    """The progress bar that pooch expects. It also ends a download that has no end."""

    bar: Progress
    task: TaskID
    total: int = 0
    received: int = 0

    def update(self, count: int) -> None:
        self.received += count
        if max(self.received, self.total) > MOST_UNPACKED_BYTES:
            raise OSError(f"it is past the limit of {MOST_UNPACKED_BYTES:,} bytes")
        self.bar.update(self.task, total=self.total or None, completed=self.received)

    def reset(self) -> None:
        self.received = 0

    close = reset


def _unpack(download: "Download", archive: Path, staging: Path) -> None:
    """Writes only ordinary files, only those wanted, and only below `staging`.

    `extractall` would not do: before Python 3.11.4, `tarfile` has no filter that makes it safe.
    """
    unpacked = 0
    archives = [archive]
    for each in archives:
        for count, (name, size, stream) in enumerate(_members(each)):
            unpacked += size
            if unpacked > MOST_UNPACKED_BYTES or count >= MOST_SAMPLES:
                raise DataError(
                    f"it unpacks past the limit of {MOST_UNPACKED_BYTES:,} bytes or {MOST_SAMPLES:,} files"
                )
            parts = PurePosixPath(name.replace("\\", "/")).parts
            if ".." in parts or name.startswith(("/", "\\")):
                raise DataError(f"its member {name!r} would be written outside the folder")
            if not parts or parts[-1].startswith("."):
                continue
            below = "/".join(parts[parts.index(download.root) :]) if download.root in parts else ""
            if parts[-1] == download.inner and len(archives) == 1:
                archives.append(target := staging / "inner")
            elif re.fullmatch(download.keep, below):
                target = staging / "files" / below
            else:
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(stream, file)


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """The name, size and content of each file. Neither library reads past the size that is declared."""
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (stream := tar.extractfile(member)):
                    yield member.name, member.size, stream
    else:
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    with zipped.open(info) as stream:
                        yield info.filename, info.file_size, stream


def _verify(download: "Download", folder: Path) -> None:
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    if not names:
        raise DataError(f"it holds no files under {download.root}")
    if download.content:
        listing = "".join(f"{pooch.file_hash(str(folder / name))}  {name}\n" for name in names)
        if (found := hashlib.sha256(listing.encode()).hexdigest()) != download.content:
            raise DataError(f"its {len(names):,} files have the checksum {found}, not {download.content}")
