"""Taking absolute paths, and the user names in them, out of a run before it is stored or shown."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from hashlib import sha256
from pathlib import Path, PurePath
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from patchbench.results.records import Cell, Combination, Run, Shown

_ROOT = r"(?:/(?=[^\s/])|[A-Za-z]:[\\/]|\\\\(?=\w))"
_PART = r"""[^\s'"`,;:()\[\]<>\\/]+"""
_QUOTED = re.compile(rf"""(?<=(['"`])){_ROOT}[^\n'"`]*(?=\1)""")
# A folder's name may hold spaces. Then the path is known to go on by the separator that follows.
_BARE = re.compile(rf"(?<![\w./\\<>~)\]*-])(?<!\w:){_ROOT}(?:{_PART}(?: (?!-){_PART})?[\\/]+)*{_PART}")
_LOGIN = re.compile(r"(?<=://)[^\s/@]+@|\bfile://")
_PORTABLE: WeakKeyDictionary[Run, Run | None] = WeakKeyDictionary()
"""None for a run that is portable already."""


def portable(run: Run) -> Run:
    """`run` with each absolute path made relative to the working folder, or else cut to its last part.

    It is the same object each time, so the report, the folder and the terminal share one set of statistics.
    """
    if run not in _PORTABLE:
        _PORTABLE[run] = scrubbed = _scrubbed(run)
        _PORTABLE[scrubbed] = None
    return _PORTABLE[run] or run


def _scrubbed(run: Run) -> Run:
    text = cache(scrub)  # One fault can fail thousands of cells.

    @cache
    def renamed(old: Combination) -> Combination | None:
        labels = tuple(map(_label, old.labels))
        return None if labels == old.labels else Combination(*labels)

    def cell(old: Cell) -> Cell:
        new = renamed(old.combination)
        if not (new or old.reason or old.traceback):
            return old
        return replace(
            old, combination=new or old.combination, reason=text(old.reason), traceback=text(old.traceback)
        )

    datasets = [
        replace(
            each,
            name=_label(each.name),
            credit=scrub(each.credit),
            notes=tuple(map(scrub, each.notes)),
            warnings=tuple(map(scrub, each.warnings)),
        )
        for each in run.datasets
    ]
    problems = [
        replace(
            each,
            dataset=_label(each.dataset),
            settings=plain(each.settings),
            protocol=scrub(each.protocol),
            cells=tuple(map(cell, each.cells)),
            exhibits=tuple(
                Shown(renamed(shown.about) or shown.about, shown.exhibit) for shown in each.exhibits
            ),
        )
        for each in run.problems
    ]
    header = plain(run.configuration), scrub(run.command), plain(run.environment), plain(run.plugins)
    return Run(*header, tuple(datasets), tuple(problems))


def scrub(text: str) -> str:
    if "/" not in text and "\\" not in text:
        return text
    text = _LOGIN.sub("", text)
    return _BARE.sub(lambda path: _shortened(path[0]), _QUOTED.sub(lambda path: _shortened(path[0]), text))


def plain(value: Any) -> Any:
    """Settings as strict JSON holds them, scrubbed."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {scrub(str(key)): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if value is None or isinstance(value, int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    return _shortened(str(value)) if re.fullmatch(f"{_ROOT}.*", str(value)) else scrub(str(value))


def _label(label: str) -> str:
    """Two labels that differ only in their folders must stay two."""
    short = scrub(label)
    return label if short == label else f"{short}#{sha256(label.encode(errors='replace')).hexdigest()[:6]}"


def _shortened(text: str) -> str:
    path, here, home = PurePath(text.replace("\\", "/")), Path.cwd(), Path.home()
    if path == home or path.parent.name in ("home", "Users"):
        return "~"
    for marker in ("site-packages", "dist-packages"):
        if marker in path.parts[:-1]:
            return "/".join(path.parts[path.parts.index(marker) + 1 :])
    if path.is_relative_to(here) and home.name not in path.relative_to(here).parts and here != here.parent:
        return path.relative_to(here).as_posix()
    return path.name
