"""A manifest: one row for each image, or for each object in a scene."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from patchbench.data import Box, Dataset, Sample, counted, some
from patchbench.errors import DataError
from patchbench_datasets._files import Finder, name_of, shown
from patchbench_datasets._parts import PARTS, settle_parts
from patchbench_datasets._spelling import check_spelling
from patchbench_datasets._table import Row, read_table

TEXTS = ("label", "identity", "camera", "view", "group", "subset", "sequence")
CROP = ("x", "y", "width", "height")
OBJECT = tuple(f"object_{name}" for name in CROP)
KNOWN = ("path", *TEXTS, "split", "frame", *CROP, *OBJECT)
ALIASES = dict.fromkeys(
    ("file", "filename", "file_name", "filepath", "file_path", "image", "image_path"), "path"
)
ALIASES |= {"class": "label"}


def read_manifest(path: Path) -> Dataset:
    columns, rows = read_table(path, "path", ALIASES)
    parts = [
        name[:-2]
        for name in columns
        if name.endswith("_x") and name not in OBJECT and f"{name[:-1]}y" in columns
    ]
    unused = [
        name
        for name in columns
        if name not in KNOWN and not (name[:-2] in parts and name[-2:] in ("_x", "_y"))
    ]
    _check_columns(path, columns)
    reader = _RowReader(path, columns, parts)
    samples, faults = [], []
    named: dict[str, set[str | None]] = defaultdict(set)
    suspects = (
        [] if "split" in columns else [name for name in columns if name in (*unused, "subset", "group")]
    )
    for row in rows:
        for name in suspects:
            named[name].add(PARTS.get(row.cells.get(name, "").casefold()))
        try:
            samples.append(reader.sample(row))
        except DataError as error:
            faults.append(str(error))
    if faults:
        more = [f"and {len(faults) - 20:,} more rows."] * (len(faults) > 20)
        raise DataError("\n".join(faults[:20] + more))
    if not samples:
        raise DataError(f"{path} has a header but no rows.")
    check_spelling(samples)
    merged = _merged(samples)
    notes = [
        f"Read as a manifest with the columns {some((name for name in columns if name not in unused), 12)}."
    ]
    if unused:
        notes.append(f"Columns not used: {some(unused, 12)}.")
    if len(merged) < len(samples) and OBJECT[0] not in columns:
        notes.append(f"Left out {counted(len(samples) - len(merged), 'repeated row')}.")
    name = name_of(path.parent) if path.stem.casefold() == "manifest" else shown(path.stem)
    warnings = tuple(_unheeded(columns, unused, named))
    if any(each.identity == "-1" for each in merged):
        warnings += ("The identity -1 counts as any other. If it marks junk images, remove their rows.",)
    return settle_parts(Dataset(name or path.stem, tuple(merged), notes=tuple(notes), warnings=warnings))


def _check_columns(path: Path, columns: list[str]) -> None:
    # A width and a height alone usually describe the image.
    for names, telling in ((CROP, CROP[:2]), (OBJECT, OBJECT)):
        if set(telling) & set(columns) and (missing := [name for name in names if name not in columns]):
            raise DataError(f"{path} has part of a box, but lacks the column {some(missing)}.")
    if not {"label", "identity", OBJECT[0]} & set(columns):
        raise DataError(f"{path} needs a column label or identity; it has {some(columns, 12)}.")


def _unheeded(columns: list[str], unused: list[str], parts: dict[str, set[str | None]]) -> Iterator[str]:
    """Columns that look as if they were meant as others. `parts` has the parts of a split that each names."""
    absent = [name for name in KNOWN if name not in columns]
    splits = [name for name, found in parts.items() if None not in found and len(found) > 1]
    for name in splits:
        yield f"The column {name} is not taken as the split, which is drawn at random. If it is, rename it to split."
    for name in (name for name in unused if name not in splits):
        if name.endswith(("_x", "_y")):
            yield f"The column {name} is not used: a landmark needs both {name[:-1]}x and {name[:-1]}y."
        elif near := get_close_matches(name.removesuffix("_id"), absent, 1, 0.65):
            yield f"The column {name} is not used. If it is the {near[0]}, rename it to {near[0]}."


class _RowReader:
    def __init__(self, manifest: Path, columns: list[str], parts: list[str]) -> None:
        self.finder = Finder(manifest.parent)
        self.columns = set(columns)
        self.parts = parts

    def sample(self, row: Row) -> Sample:
        cells = row.cells
        if "path" not in cells:
            raise row.error("path", f"it is empty, in a row that holds {some(map(repr, cells.values()))}")
        name, source = self.finder.find(cells["path"])
        box = _box(row, OBJECT)
        # Where there are boxes, a row with neither a box nor a label is a scene without objects.
        scene = OBJECT[0] in self.columns and (box is not None or "label" not in cells)
        if not scene and not cells.keys() & {"label", "identity"}:
            raise row.error("label" if "label" in self.columns else "identity", "it is empty")
        if (
            "identity" in cells
            and not cells.keys() & {"camera", "view"}
            and (asked := self.columns & {"camera", "view"})
        ):
            raise row.error(min(asked), "it is empty")
        label, identity, camera, view, group, subset, sequence = map(row.text, TEXTS)
        return Sample(
            name,
            source,
            label=label,
            identity=identity,
            camera=camera,
            view=view,
            group=group,
            split=self._split(row),
            subset=subset,
            sequence=sequence,
            frame=_whole(row, "frame") if _filled(row, ("frame",)) else None,
            crop=_box(row, CROP) if "x" in self.columns else None,
            landmarks={
                part: (row.real(f"{part}_y"), row.real(f"{part}_x"))
                for part in self.parts
                if _filled(row, (f"{part}_x", f"{part}_y"))
            },
            objects=((box,) if box else ()) if scene else None,
            origin=row.place,
        )

    def _split(self, row: Row) -> str | None:
        if (text := row.cells.get("split")) is None:
            return None
        if text.casefold() not in PARTS:
            raise row.error("split", f"expected train, test, val, query or gallery, got {text!r}")
        return PARTS[text.casefold()]


def _filled(row: Row, columns: tuple[str, ...]) -> bool:
    """Whether any of these numbers is there. R and pandas spell out the ones that are not."""
    return any(
        row.cells.get(name, "na").casefold() not in ("na", "n/a", "#n/a", "nan", "null") for name in columns
    )


def _whole(row: Row, column: str) -> int:
    if (value := row.real(column)) != int(value):
        raise row.error(column, f"expected a whole number, got {row.cells[column]!r}")
    return int(value)


def _box(row: Row, columns: tuple[str, ...]) -> Box | None:
    if not _filled(row, columns):
        return None
    x, y, width, height = map(row.real, columns)
    for column, size in zip(columns[2:], (width, height), strict=True):
        if size <= 1:
            raise row.error(column, f"expected more than 1, in pixels, got {row.cells[column]!r}")
    return round(y), round(x), round(height), round(width)


def _merged(samples: list[Sample]) -> list[Sample]:
    """One sample for each part of a file: the rows of a scene join, and a repeated row counts once."""
    seen: dict[tuple[str, Box | None], Sample] = {}
    for each in samples:
        first = seen.setdefault((each.name, each.crop), each)
        if first is each:
            continue
        for column in (*TEXTS, "split", "frame", "landmarks"):
            if getattr(first, column) != getattr(each, column):
                raise DataError(
                    f"{each.origin}, column {column}: {each.name} has {getattr(each, column)!r} here, "
                    f"but {getattr(first, column)!r} in {first.origin.rpartition(', ')[2]}."
                )
        if each.objects is not None:
            seen[each.name, each.crop] = replace(
                first, objects=tuple({*(first.objects or ()), *each.objects})
            )
    crops = Counter(name for name, _ in seen)
    return [
        replace(each, name=f"{name} at {crop[1]},{crop[0]} {crop[3]}×{crop[2]}")
        if crop and crops[name] > 1
        else each
        for (name, crop), each in seen.items()
    ]
