"""Where a named data set comes from, and whether it is here yet."""

from dataclasses import dataclass
from pathlib import Path

from patchbench.errors import DataError
from patchbench.folders import data_folder


@dataclass(frozen=True)
class Download:
    """An archive whose folder `root`, at any depth, becomes ``<data folder>/<name>/<root>``."""

    name: str
    url: str
    root: str
    keep: str
    """A regular expression for the files to unpack, by their paths from `root` on."""
    sha256: str | None = None
    """Of the archive."""
    content: str | None = None
    """Of the ``sha256sum`` listing of the unpacked files, for an archive that is rebuilt on demand."""
    inner: str | None = None
    """The name of an archive inside the archive, which holds the files."""

    @property
    def folder(self) -> Path:
        return data_folder() / self.name

    @property
    def present(self) -> bool:
        return (self.folder / self.root).is_dir()

    @property
    def automatic(self) -> bool:
        """Only what can be verified is downloaded."""
        return bool(self.sha256 or self.content)

    def fetch(self, source: str | None = None) -> Path:
        """The data set's folder. If it is absent, it comes from `source`: another address, or a file."""
        if self.present:
            return self.folder
        if source is None and not self.automatic:
            raise DataError(f"{self.name} has no known checksum, so it is not downloaded. {self.by_hand}")
        from patchbench_datasets._fetching import install

        install(self, source or self.url)
        return self.folder

    @property
    def by_hand(self) -> str:
        return f"Get {self.url} yourself, then run: patchbench data fetch {self.name} --from FILE"
