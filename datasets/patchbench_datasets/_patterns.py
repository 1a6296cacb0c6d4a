"""File-name patterns, such as ``{camera}/car{identity}-*``."""

import re
import unicodedata
from pathlib import Path

from patchbench.data import Sample, counted, some
from patchbench.errors import DataError, UsageError, unknown_name
from patchbench_datasets._parts import PARTS

FIELDS = ("label", "identity", "camera", "view", "group", "split", "subset", "sequence", "frame")


def read_by_pattern(images: dict[tuple[str, ...], Path], pattern: object) -> list[Sample]:
    """Every image must match, by the end of its path, with or without its suffix."""
    expression = _compiled(pattern)
    samples, strays = [], []
    for parts, path in images.items():
        tails = ("/".join(parts[start:]) for start in reversed(range(len(parts))))
        tries = (expression.fullmatch(text) for tail in tails for text in (tail.rpartition(".")[0], tail))
        name, match = "/".join(parts), next(filter(None, tries), None)
        if match is None:
            strays.append(name)
            continue
        found = match.groupdict()
        split, frame = found.pop("split", None), found.pop("frame", None)
        if split is not None and split.casefold() not in PARTS:
            raise DataError(f"{name}: expected the split train, test, val, query or gallery, got {split!r}.")
        if frame is not None and not frame.isdecimal():
            raise DataError(f"{name}: expected a whole number for the frame, got {frame!r}.")
        split = split and PARTS[split.casefold()]
        samples.append(Sample(name, path, split=split, frame=int(frame) if frame else None, **found))  # type: ignore[arg-type]
    if strays:
        raise DataError(
            f"The pattern {pattern!r} does not fit {counted(len(strays), 'image')}: {some(strays, 5)}."
        )
    return samples


def _compiled(pattern: object) -> re.Pattern[str]:
    """A template of ``{field}`` and ``*``, or a regular expression with named groups."""
    if not isinstance(pattern, str):
        raise UsageError(f"The pattern must be text, such as '{{identity}}_{{camera}}'; got {pattern!r}.")
    source = pattern if "(?P<" in pattern else _translated(pattern)
    try:
        expression = re.compile(unicodedata.normalize("NFC", source), re.IGNORECASE)
    except re.error as error:
        raise UsageError(f"Cannot read the pattern {pattern!r}: {error.msg}.") from None
    for name in expression.groupindex.keys() - set(FIELDS):
        raise unknown_name("field of a pattern", name, FIELDS)
    if not expression.groupindex.keys() & {"label", "identity"}:
        raise UsageError(f"The pattern {pattern!r} needs {{label}} or {{identity}}.")
    return expression


def _translated(template: str) -> str:
    """A field never holds a separator that stands beside it, so that a name can be read in only one way."""
    pieces = re.split(r"(\{\w+\}|\*+)", template.replace("\\", "/"))
    if re.search(r"\}\**\{", template):
        raise UsageError(
            f"Nothing in the pattern {template!r} says where one field ends and the next begins. "
            "Put the text between them, or write a regular expression with named groups."
        )
    source = re.escape(pieces[0])
    for before, token, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
        stops = "".join(f"(?!{re.escape(text)})" for text in (before, after) if re.search(r"[\W_]", text))
        source += "[^/]*?" if token[0] == "*" else f"(?P<{token[1:-1]}>(?:{stops}[^/])+)"
        source += re.escape(after)
    return source
