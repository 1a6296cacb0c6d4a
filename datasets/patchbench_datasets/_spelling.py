"""Refusing two spellings of one name: ``Car`` and ``car`` would quietly be two classes, or two groups."""

from collections.abc import Sequence

from patchbench.data import Sample, folded
from patchbench.errors import DataError


def check_spelling(samples: Sequence[Sample]) -> None:
    for field in ("label", "identity", "camera", "view", "group", "sequence"):
        spelt: dict[str, Sample] = {}
        for each in samples:
            if (text := getattr(each, field)) is not None:
                spelt.setdefault(text, each)
        usual: dict[str, str] = {}
        for text, each in spelt.items():
            # A and a may well be two letters to tell apart.
            if (other := usual.setdefault(folded(text), text)) != text and len(text) > 1:
                place = f"{each.origin}, column {field}" if each.origin else f"{each.name}, its {field}"
                first = spelt[other].origin.rpartition(", ")[2] or spelt[other].name
                raise DataError(
                    f"{place}: {text!r} differs from {other!r} ({first}) only in case or spacing. "
                    "Spell them alike, or clearly apart."
                )
