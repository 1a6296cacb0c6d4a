"""A user's folder of images, in whichever layout it has."""

import os
from pathlib import Path

from patchbench.data import Dataset, Sample, counted, some
from patchbench.errors import DataError, unknown_name
from patchbench_datasets._files import is_clutter, list_images, shown
from patchbench_datasets._layouts import LAYOUTS, MARKET, Entry, fitting
from patchbench_datasets._manifest import read_manifest
from patchbench_datasets._parts import PARTS, settle_parts
from patchbench_datasets._patterns import read_by_pattern


def read_folder(folder: Path, layout: object = None, pattern: object = None) -> Dataset:
    if layout is None and pattern is None:
        for manifest in sorted(folder.glob("[Mm][Aa][Nn][Ii][Ff][Ee][Ss][Tt].[CcTt][Ss][Vv]")):
            return read_manifest(manifest)
    listing = list_images(folder)
    if not listing.images:
        held = f" It holds only other files ({some(listing.others, 6)})." if listing.others else ""
        raise DataError(f"There are no images under {folder}.{held}")
    if pattern is not None:
        samples, notes = read_by_pattern(listing.images, pattern), [f"Read by the pattern {pattern}."]
    else:
        samples, notes = _by_layout(folder, _entries(listing.images), layout)
    if listing.others:
        notes.append(
            f"Left out {counted(listing.others.total(), 'other file')} ({some(sorted(listing.others), 6)})."
        )
    name = shown(Path(os.path.abspath(folder)).name) or "images"  # noqa: PTH100 (a link keeps its own name)
    return settle_parts(Dataset(name, tuple(samples), notes=tuple(notes)))


def _entries(images: dict[tuple[str, ...], Path]) -> list[Entry]:
    """Skips the wrapper that an archive adds, and finds train and test above or below the other folders."""
    start = 0
    while any(len(parts) > start + 2 for parts in images):
        top, *others = {parts[start] for parts in images}
        if others or top.casefold() in PARTS:
            break
        start += 1
    level = _level_of_split([parts[start:-1] for parts in images])
    entries = []
    for parts, path in images.items():
        folders, split = parts[start:-1], None
        if level is not None and len(folders) > level and folders[level].casefold() in PARTS:
            folders, split = folders[:level] + folders[level + 1 :], PARTS[folders[level].casefold()]
        entries.append(Entry("/".join(parts), path, folders, parts[-1], split))
    return entries


def _level_of_split(folders: list[tuple[str, ...]]) -> int | None:
    """A class may be called train, so one such folder among others is no split."""
    for level in (0, 1):
        names = {each[level].casefold() for each in folders if len(each) > level}
        known = names & PARTS.keys()
        if len(known) > 1 or (known and known == names and level == 0):
            return level
    return None


def _by_layout(folder: Path, entries: list[Entry], layout: object) -> tuple[list[Sample], list[str]]:
    notes = []
    if any(each.split for each in entries) and (outside := [each for each in entries if not each.split]):
        # Such as Market-1501's gt_bbox, or the masks of an inspection set.
        places = sorted({each.name.rpartition("/")[0] or each.name for each in outside})
        notes.append(
            f"Left out {counted(len(outside), 'image')} outside the split's folders: {some(places)}."
        )
        entries = [each for each in entries if each.split]
    chosen = _choose(folder, entries) if layout is None else {"veri": "market"}.get(str(layout), str(layout))
    if chosen not in LAYOUTS:
        raise unknown_name("layout", chosen, [*LAYOUTS, "veri"])
    if chosen == "market":
        if strays := [each.name for each in entries if not MARKET.fullmatch(each.file)]:
            raise DataError(
                f"In {folder}, expected names such as 0002_c1s1_000451_03.jpg, got {some(strays)}."
            )
    elif loose := [each.name for each in entries if not each.folders]:
        if len(loose) == len(entries):
            raise _no_folders(folder, entries)
        notes.append(f"Left out {counted(len(loose), 'image')} in no folder of their own: {some(loose)}.")
        entries = [each for each in entries if each.folders]
    samples = [sample for each in entries if (sample := LAYOUTS[chosen].read(each))]
    if len(samples) < len(entries):
        notes.append(f"Left out {counted(len(entries) - len(samples), 'junk image')} of the identity -1.")
    if len({each.camera is None for each in samples}) > 1:
        stray = next(each.name for each in samples if each.camera is None)
        raise DataError(f"In {folder}, some images are in a subfolder for their camera, but {stray} is not.")
    if chosen == "cameras" and len(identities := {each.identity for each in samples}) == 1:
        raise DataError(
            f"Every image in {folder} would have the identity {identities.pop()!r}, as its name starts. "
            f"Describe the names, as in --dataset \"{folder}[pattern='{{camera}}/*_{{identity}}']\"."
        )
    return samples, [f"Read as layout={chosen}: {LAYOUTS[chosen].meaning}.", *notes]


def _choose(folder: Path, entries: list[Entry]) -> str:
    layouts = fitting(entries)
    if not layouts or (
        layouts == ["classes"] and len({each.folders[0] for each in entries if each.folders}) == 1
    ):
        raise _no_folders(folder, entries)
    if len(layouts) > 1:
        choices = (f"  --dataset '{folder}[layout={name}]'  if {LAYOUTS[name].meaning}" for name in layouts)
        raise DataError("\n".join([f"{folder} can be read in {len(layouts)} ways. Choose one:", *choices]))
    return layouts[0]


def _no_folders(folder: Path, entries: list[Entry]) -> DataError:
    tables = sorted(path for path in folder.glob("*.[CcTt][Ss][Vv]") if not is_clutter(path.name))
    manifest = f"name the manifest itself ({tables[0]})" if tables else "list them in a manifest"
    return DataError(
        f"Nothing tells the images in {folder} apart (such as {entries[0].name}). Put them in a folder for "
        f"each class, camera or identity; or {manifest}; or describe their names, as in "
        f"--dataset \"{folder}[pattern='{{identity}}_{{camera}}*']\"."
    )
