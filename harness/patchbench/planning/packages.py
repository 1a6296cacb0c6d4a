"""Which installed packages a module name stands for, with all that they require."""

import hashlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    digest: str
    """Of its list of files and their hashes, which tells apart two builds of one version."""
    requires: tuple[str, ...]


class Installed:
    """Reads the ``.dist-info`` folders directly: `importlib.metadata` takes half a second over the same."""

    def __init__(self) -> None:
        self._folders: dict[str, Path] = {}
        self._providers: dict[Path, list[str]] = defaultdict(list)
        self._packages: dict[str, Package] = {}
        for entry in filter(None, sys.path):
            for folder in Path(entry).glob("*.dist-info"):
                name = _normalised(folder.name.partition("-")[0])
                if self._folders.setdefault(name, folder) is folder:
                    for top in set(re.findall(rb"^[\w]+(?=[/.])", _read(folder / "RECORD"), re.MULTILINE)):
                        self._providers[folder.parent / top.decode()].append(name)

    def providers(self, location: Path) -> list[str]:
        """The packages that installed the top-level module at `location`; none for a local module."""
        return self._providers.get(location.parent / location.name.partition(".")[0], [])

    def with_requirements(self, names: Iterable[str]) -> frozenset[Package]:
        found: dict[str, Package] = {}
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in found and name in self._folders:
                found[name] = self._package(name)
                pending.extend(found[name].requires)
        return frozenset(found.values())

    def _package(self, name: str) -> Package:
        if name not in self._packages:
            folder = self._folders[name]
            header = (
                _read(folder / "METADATA").decode(errors="replace").replace("\r", "").partition("\n\n")[0]
            )
            requires = re.findall(r"^Requires-Dist: *([\w.-]+)(?!.*\bextra *==)", header, re.MULTILINE)
            version = re.search(r"^Version: *(.*)", header, re.MULTILINE)
            digest = hashlib.sha256(header.encode() + _read(folder / "RECORD")).hexdigest()
            self._packages[name] = Package(
                name, version[1] if version else "", digest, tuple(map(_normalised, requires))
            )
        return self._packages[name]


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
