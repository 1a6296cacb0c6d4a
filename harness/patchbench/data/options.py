"""The options that any data set takes, as in ``photos[positive=defect,search=everywhere]``."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from patchbench.data.dataset import Box, Dataset
from patchbench.data.wording import folded, some
from patchbench.errors import UsageError, unknown_name

OPTIONS = ("positive", "query_camera", "mirror", "crop", "trim", "search", "split", "duplicates")


def apply_options(dataset: Dataset, options: Mapping[str, Any]) -> Dataset:
    """`dataset` as the user asks for it. The option ``duplicates`` is left to the check."""
    if one_of(options, "split", ("given", "random")) == "random":
        samples = tuple(replace(each, split=None) for each in dataset.samples)
        dataset = replace(dataset, samples=samples, notes=(*dataset.notes, "Any given split is ignored."))
    if (wanted := options.get("positive")) is not None:
        labels = {each.label for each in dataset.samples if each.label is not None}
        dataset = replace(dataset, positive=_among("class", wanted, labels))
    if (wanted := options.get("query_camera")) is not None:
        dataset = _with_query_camera(dataset, wanted)
    if (wanted := options.get("crop")) is not None:
        for camera, box in _crops(dataset, wanted).items():
            dataset = _adjusted(dataset, camera, "Cropped", crop=box)
    if one_of(options, "trim", (False, True)):
        dataset = _adjusted(dataset, None, "Trimmed the padding of", trim=True)
    if (wanted := options.get("mirror")) is not None:
        for camera in _among("camera", wanted, dataset.cameras):
            dataset = _adjusted(dataset, camera, "Mirrored", mirror=True)
    if one_of(options, "search", ("near", "everywhere")) == "everywhere":
        task = "fragment-classification"
        settings = {**dataset.settings, task: {**dataset.settings.get(task, {}), "radius": "everywhere"}}
        notes = (*dataset.notes, "Fragments are sought everywhere in each image.")
        dataset = replace(dataset, settings=settings, notes=notes)
    return dataset


def one_of(options: Mapping[str, Any], name: str, allowed: tuple[Any, ...]) -> Any:
    """The value of an option, whose default is the first of those `allowed`."""
    value = options.get(name, allowed[0])
    if value not in allowed:
        spelt = " or ".join(str(each).lower() for each in allowed)
        raise UsageError(f"The data option {name} must be {spelt}, got {value!r}.")
    return value


def _among(what: str, wanted: Any, known: Iterable[str]) -> tuple[str, ...]:
    """One or several known names. Unquoted, ``1`` and ``true`` arrive as a number and a truth value."""
    names = set(known)
    found = []
    for each in wanted if isinstance(wanted, list | tuple) else [wanted]:
        alike = [name for name in names if folded(name) == folded(str(each))]
        if str(each) not in names and len(alike) != 1:
            raise unknown_name(what, str(each), names)
        found.append(str(each) if str(each) in names else alike[0])
    return tuple(sorted(set(found)))


def _with_query_camera(dataset: Dataset, wanted: Any) -> Dataset:
    cameras = _among("camera", wanted, dataset.cameras)
    if len(cameras) != 1 or len(dataset.cameras) < 2:
        raise UsageError(
            f"query_camera names one of several cameras; got {wanted!r}, of {some(dataset.cameras, 6)}."
        )
    samples = tuple(each for each in dataset.samples if each.split != "query" or each.viewpoint == cameras[0])
    notes = dataset.notes + (f"Only the queries from {cameras[0]} are used.",) * (
        len(samples) < len(dataset.samples)
    )
    return replace(dataset, samples=samples, query_camera=cameras[0], notes=notes)


def _crops(dataset: Dataset, wanted: Any) -> dict[str | None, Box]:
    """From ``(x,y,w,h)``, ``(camera,x,y,w,h)``, several of the latter, or a table of cameras."""
    if isinstance(wanted, Mapping):
        entries = [(camera, *box) if isinstance(box, list | tuple) else () for camera, box in wanted.items()]
    elif isinstance(wanted, list | tuple) and all(isinstance(each, list | tuple) for each in wanted):
        entries = list(wanted)
    else:
        entries = [tuple(wanted) if isinstance(wanted, list | tuple) else ()]
    crops: dict[str | None, Box] = {}
    for entry in entries:
        if len(entry) not in (4, 5) or any(type(n) is not int for n in entry[-4:]) or min(entry[-2:]) < 1:
            raise UsageError(
                "The data option crop must be (x,y,width,height) or (camera,x,y,width,height) "
                f"in whole pixels, got {wanted!r}."
            )
        x, y, width, height = entry[-4:]
        camera = _among("camera", [entry[0]], dataset.cameras)[0] if len(entry) == 5 else None
        crops[camera] = y, x, height, width
    return crops


def _adjusted(dataset: Dataset, camera: str | None, verb: str, **change: Any) -> Dataset:
    """Change the images of one camera, or of all. A calibration no longer fits them afterwards."""
    samples = []
    for each in dataset.samples:
        chosen = camera in (None, each.viewpoint)
        if chosen and each.digest and (each.landmarks or each.objects):
            raise UsageError(
                f"{dataset.name} is already open. Give {', '.join(change)} when first opening it."
            )
        if chosen and "crop" in change and each.crop is not None:
            raise UsageError(
                f"The data option crop cannot apply to {each.name}, which has a crop of its own."
            )
        samples.append(replace(each, **change) if chosen else each)
    return replace(
        dataset,
        samples=tuple(samples),
        calibrations={
            name: warp for name, warp in dataset.calibrations.items() if camera not in (None, name)
        },
        notes=(*dataset.notes, f"{verb} {'every image' if camera is None else f'the images of {camera}'}."),
    )
