"""Which installed packages a module name stands for, with all that they require."""

import hashlib
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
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
        for entry in filter(None, sys.path):
            for folder in Path(entry).glob("*.dist-info"):
                self._folders.setdefault(_normalised(folder.name.partition("-")[0]), folder)
        self.providers = cache(self._providers)
        self._package = cache(self._read_package)
        self._record = cache(lambda name: b"\n" + _read(self._folders[name] / "RECORD"))

    def _providers(self, location: Path) -> list[str]:
        """The packages that installed the top-level module at `location`; none for a local module."""
        top, site = location.name.partition(".")[0], location.parent
        line = f"\n{top}{'/' if top == location.name else '.'}".encode(errors="replace")
        return [
            name
            for name, folder in self._folders.items()
            if folder.parts[:-1] == site.parts and line in self._record(name)
        ]

    def with_requirements(self, names: Iterable[str]) -> frozenset[Package]:
        found: dict[str, Package] = {}
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in found and name in self._folders:
                found[name] = self._package(name)
                pending.extend(found[name].requires)
        return frozenset(found.values())

    def _read_package(self, name: str) -> Package:
        header = _read(self._folders[name] / "METADATA").replace(b"\r", b"").partition(b"\n\n")[0]
        text = header.decode(errors="replace")
        requires = re.findall(r"\nRequires-Dist: *([\w.-]+)(?!.*\bextra *==)", text)
        version = re.search(r"\nVersion: *(.*)", text)
        digest = hashlib.sha256(header + self._record(name)).hexdigest()
        return Package(name, version[1] if version else "", digest, tuple(map(_normalised, requires)))


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
