"""Which installed packages a module name stands for, with all that they require."""

import hashlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

Remembered: TypeAlias = Callable[..., Any]
"""``remembered(compute, *parts)`` is ``compute()``, or what that gave when the parts were last the same."""


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    digest: str
    """Of its list of files and their hashes, which tells apart two builds of one version."""
    requires: tuple[str, ...]


class Installed:
    """Reads the ``.dist-info`` folders directly: `importlib.metadata` takes half a second over the same."""

    def __init__(self, remembered: Remembered) -> None:
        self._folders: dict[str, Path] = {}
        for entry in filter(None, sys.path):
            for folder in Path(entry).glob("*.dist-info"):
                self._folders.setdefault(_normalised(folder.name.partition("-")[0]), folder)
        self._package = cache(self._read_package)
        stamps = [_stamp(f"{folder}/RECORD") for folder in self._folders.values()]
        self._providers: dict[str, list[str]] = remembered(self._find_providers, *stamps)

    def providers(self, location: Path) -> list[str]:
        """The packages that installed the top-level module at `location`; none for a local module."""
        return self._providers.get(str(location.parent / location.name.partition(".")[0]), [])

    def _find_providers(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, folder in self._folders.items():
            for top in set(re.findall(rb"^\w+(?=[/.])", _read(folder / "RECORD"), re.MULTILINE)):
                found[str(folder.parent / top.decode())].append(name)
        return found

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
        digest = hashlib.sha256(header + _read(self._folders[name] / "RECORD")).hexdigest()
        return Package(name, version[1] if version else "", digest, tuple(map(_normalised, requires)))


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _stamp(path: str) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return path
    return f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
