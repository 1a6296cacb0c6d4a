"""Names as people spell them, and counts and lists as they read in a sentence."""

import unicodedata
from collections.abc import Iterable


def folded(name: str) -> str:
    """Equal for names that differ only in case, in spacing, or in how their accents are composed."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def counted(count: int, one: str, many: str | None = None) -> str:
    """``1 image``, ``1,200 images``."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def some(names: Iterable[object], most: int = 3) -> str:
    """``a, b, c and 4 more``."""
    texts = list(map(str, names))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
