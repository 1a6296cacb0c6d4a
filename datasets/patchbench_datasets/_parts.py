"""The names that people give to the parts of a split, as folders or in a column."""

import re
from collections import defaultdict
from dataclasses import replace

from patchbench.data import Dataset, counted
from patchbench.errors import DataError

PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("query", "probe"), "query"),
    "gallery": "gallery",
}
_WORD = re.compile(rf"(?<![a-z])({'|'.join(PARTS)})(?=set|data|[^a-z]|$)")
_FILLER = re.compile(r"set|data|images?|[\W_]")


def parts_among(folders: set[str]) -> dict[str, str]:
    """The part that each of these folders names, for those that do.

    ``seg_train`` and ``seg_test`` are parts since they differ in nothing else. ``train_station`` and
    ``test_tube`` are not.
    """
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for name in folders:
        if match := _WORD.search(name.casefold()):
            alike[_FILLER.sub("", match.string.replace(match[0], "", 1))][name] = PARTS[match[0]]
    sets = (parts for rest, parts in alike.items() if not rest or len(set(parts.values())) > 1)
    return {name: part for parts in sets for name, part in parts.items()}


def settle_parts(dataset: Dataset) -> Dataset:
    """Reduce the parts to those that the harness knows, and say how."""
    samples, notes = dataset.samples, dataset.notes
    given = {each.split for each in samples}
    crops = [each for each in samples if each.objects is None]
    if len({each.split is None for each in crops}) > 1:
        blank = next(each for each in crops if each.split is None)
        raise DataError(
            f"{blank.origin or blank.name}, column split: it is empty, though other rows give one."
        )
    if "val" in given and given & {"test", "query"}:
        kept = tuple(each for each in samples if each.split != "val")
        notes += (f"Left out {counted(len(samples) - len(kept), 'validation image')}.",)
        samples = kept
    elif "val" in given:
        notes += ("There is no test part, so the validation images are the test.",)
    if "gallery" in given and "query" not in given:
        raise DataError(f"{dataset.name} has a gallery but no query images.")
    if "query" in given and not given & {"test", "gallery"}:
        raise DataError(f"{dataset.name} has query images but no gallery.")
    renamed: dict[str | None, str] = {"val": "test", "test": "gallery" if "query" in given else "test"}
    samples = tuple(
        replace(each, split=renamed[each.split])
        if renamed.get(each.split, each.split) != each.split
        else each
        for each in samples
    )
    if len({each.split for each in samples}) == 1 and samples[0].split:
        notes += (f"Every image is marked {samples[0].split}, so the split is drawn at random.",)
        samples = tuple(replace(each, split=None) for each in samples)
    return replace(dataset, samples=samples, notes=notes)
