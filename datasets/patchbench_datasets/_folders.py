"""A user's folder of images, in whichever layout it has."""

import shlex
from pathlib import Path

from patchbench.data import Dataset, Sample, counted, some
from patchbench.errors import DataError, unknown_name
from patchbench_datasets._files import is_clutter, list_images, name_of
from patchbench_datasets._layouts import LAYOUTS, MARKET, Entry, fitting
from patchbench_datasets._manifest import read_manifest
from patchbench_datasets._parts import PARTS, parts_among, settle_parts
from patchbench_datasets._patterns import read_by_pattern
from patchbench_datasets._spelling import check_spelling


def read_folder(folder: Path, layout: object = None, pattern: object = None) -> Dataset:
    if layout is None and pattern is None:
        for manifest in (each for each in _tables(folder) if each.stem.casefold() == "manifest"):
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
    check_spelling(samples)
    return settle_parts(Dataset(name_of(folder) or "images", tuple(samples), notes=tuple(notes)))


def _tables(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.[CcTt][Ss][Vv]") if not is_clutter(path.name))


def _entries(images: dict[tuple[str, ...], Path]) -> list[Entry]:
    """Skips the wrapper that an archive adds, and finds train and test above or below the other folders."""
    places = {parts[:-1] for parts in images}
    start = 0
    while any(len(place) > start + 1 for place in places):
        top, *others = {place[start : start + 1] for place in places}
        if others or top[0].casefold() in PARTS:
            break
        start += 1
    level, splits = _level_of_split([place[start:] for place in places])
    entries = []
    for parts, path in images.items():
        folders = parts[start:-1]
        if split := splits.get(folders[level]) if len(folders) > level else None:
            folders = folders[:level] + folders[level + 1 :]
        entries.append(Entry("/".join(parts), path, folders, parts[-1], split))
    return entries


def _level_of_split(places: list[tuple[str, ...]]) -> tuple[int, dict[str, str]]:
    """The level of the folders that name parts, and those parts.

    A class may be called train or gallery, so one such folder among others is no split, nor are two among many.
    """
    for level in (0, 1):
        names = {place[level] for place in places if len(place) > level}
        parts = parts_among(names)
        several = len(set(parts.values())) > 1 and len(names) <= 4 * len(parts)
        if several or (parts and parts.keys() == names and level == 0):
            return level, parts
    return 0, {}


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
            f"Describe the names, as in {_option(folder, 'pattern={camera}/*_{identity}')}."
        )
    if chosen == "classes" and (nested := [each for each in entries if each.folders[1:] and not each.split]):
        notes.append(
            f"A random split divides subfolders such as {nested[0].name.rpartition('/')[0]}. If each holds "
            "one object, patient or video, keep it whole with a pattern such as {label}/{group}/*."
        )
    return samples, [f"Read as layout={chosen}: {LAYOUTS[chosen].meaning}.", *notes]


def _choose(folder: Path, entries: list[Entry]) -> str:
    layouts = fitting(entries)
    if not layouts or (
        layouts == ["classes"] and len({each.folders[0] for each in entries if each.folders}) == 1
    ):
        raise _no_folders(folder, entries)
    if len(layouts) > 1:
        choices = (f"  {_option(folder, f'layout={name}')}  if {LAYOUTS[name].meaning}" for name in layouts)
        raise DataError("\n".join([f"{folder} can be read in {len(layouts)} ways. Choose one:", *choices]))
    return layouts[0]


def _no_folders(folder: Path, entries: list[Entry]) -> DataError:
    tables = _tables(folder)
    manifest = f"name the manifest itself ({tables[0]})" if tables else "list them in a manifest"
    return DataError(
        f"Nothing tells the images in {folder} apart (such as {entries[0].name}). Put them in a folder for "
        f"each class, camera or identity; or {manifest}; or describe their names, as in "
        f"{_option(folder, 'pattern={label}_*')} or {_option(folder, 'pattern={identity}_{camera}*')}."
    )


def _option(folder: Path, setting: str) -> str:
    return f"--dataset {shlex.quote(f'{folder}[{setting}]')}"
