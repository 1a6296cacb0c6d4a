"""The notes that say what was understood of a data set."""

from collections import Counter
from collections.abc import Iterator, Sequence

from patchbench.arrays import Ints
from patchbench.data.dataset import BACKGROUND, SPLITS, Dataset, Sample
from patchbench.data.linking import links
from patchbench.data.pairs import query_camera
from patchbench.data.splits import classes
from patchbench.data.wording import counted, some


def notes_on(dataset: Dataset, copies: Ints, crowd: int) -> Iterator[str]:
    """`copies` numbers the distinct pictures, and `crowd` counts the images that are alike but no copies."""
    yield from _images(dataset.samples, copies)
    yield from _classes(dataset)
    yield from _identities(dataset)
    if crowd:
        yield (
            f"{counted(crowd, 'image')} look alike in large numbers, as from a fixed camera, so only the "
            "closest count as copies. If some show one object or moment, give them a group in a manifest."
        )


def _images(samples: Sequence[Sample], copies: Ints) -> Iterator[str]:
    shapes = sorted({each.shape for each in samples}, key=lambda shape: (shape[0] * shape[1], shape))
    smallest, largest = (f"{height}×{width}" for height, width in (shapes[0], shapes[-1]))
    sizes = f"of {smallest}" if len(shapes) == 1 else f"from {smallest} to {largest}"
    yield f"{counted(len(samples), 'image')} {sizes} pixels (height × width)."
    for depth, count in sorted(Counter(each.depth for each in samples if each.depth).items()):
        yield f"{counted(count, 'image')} read as {depth}-bit: {2**depth - 1:,} is white."
    if len(repeats := links(copies)):
        examples = (f"{samples[one].name} = {samples[other].name}" for one, other in repeats)
        yield (
            f"Found {counted(len(repeats), 'duplicate or near-duplicate', 'duplicates or near-duplicates')} "
            f"({some(examples, 2)}). A random split keeps copies on one side."
        )
    if sequences := {each.sequence for each in samples if each.identity is None} - {None}:
        yield f"{counted(len(sequences), 'sequence')}. Unless it is given groups, each stays on one side of a split."
    if given := Counter(each.split for each in samples if each.split):
        yield f"The data gives its split: {', '.join(f'{given[s]:,} {s}' for s in SPLITS if given[s])}."
    if scenes := [each.objects for each in samples if each.objects is not None]:
        yield f"{counted(len(scenes), 'scene')} with {counted(sum(map(len, scenes)), 'object')}."
    if parts := sorted({part for each in samples for part in each.landmarks}):
        yield f"Landmarks: {some(parts, 10)}."


def _classes(dataset: Dataset) -> Iterator[str]:
    labels = Counter(each.label for each in dataset.samples if each.label and each.objects is None)
    if labels:
        yield f"Labels: {some((f'{label} ({labels[label]:,})' for label in sorted(labels)), 12)}."
    if judged := classes(dataset):
        background = [label for label in labels if label.casefold() == BACKGROUND and label not in judged]
        against = BACKGROUND if background else "the rest"
        hint = " To judge one alone, name it with the option positive." if len(judged) == len(labels) else ""
        yield f"Judged against {against}: {some(judged, 12)}.{hint}"


def _identities(dataset: Dataset) -> Iterator[str]:
    known = [each for each in dataset.samples if each.identity is not None and not each.distractor]
    if not known:
        return
    identities = sorted({str(each.identity) for each in known})
    noun = "view" if dataset.cameras and all(each.camera is None for each in known) else "camera"
    cameras = f" from {counted(len(dataset.cameras), noun)} ({some(dataset.cameras, 6)})" * bool(
        dataset.cameras
    )
    distractors = sum(each.distractor for each in dataset.samples)
    extra = f", and {counted(distractors, 'distractor')}" * bool(distractors)
    yield f"{counted(len(identities), 'identity', 'identities')} ({some(identities)}){cameras}{extra}."
    sightings = Counter(identity for identity, _ in {(each.identity, each.viewpoint) for each in known})
    if len(dataset.cameras) > 1 and (alone := [each for each in identities if sightings[each] == 1]):
        yield f"Only one {noun} saw {counted(len(alone), 'identity', 'identities')} ({some(alone)})."
    if any(each.split == "query" for each in known):
        rule = "The data names the queries and the gallery"
    elif (camera := query_camera(dataset)) is not None:
        others = some(each for each in dataset.cameras if each != camera)
        rule = f"Queries come from {camera}, and the gallery from {others}"
    else:
        rule = "Every test image queries all the others"
    ignored = len(dataset.cameras) > 1 and not rule.startswith("Queries")
    yield rule + f"; matches within one {noun} do not count" * ignored + "."
