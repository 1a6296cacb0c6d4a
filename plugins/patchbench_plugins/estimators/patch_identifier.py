"""`PatchIdentifier`: a cell of ``car-identification`` that enrols a gallery and answers queries."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from patchbench import DataError, Skip, UsageError
from patchbench.arrays import Floats, Pixels
from patchbench.contracts import Budget
from patchbench.data import Pairing, open_dataset, read_images
from patchbench.results import Problem
from patchbench_plugins.estimators.cell_estimator import CellEstimator, one_thread
from patchbench_plugins.estimators.explanation import Explanation
from patchbench_plugins.estimators.images import Images, Reader, dataset_of
from patchbench_plugins.estimators.pair_scorers import BaselineScorer, Cameras, PipelineScorer
from patchbench_plugins.identification.blocks import tiles_of
from patchbench_plugins.identification.pairs import Lesson
from patchbench_plugins.strongest import IDENTIFICATION

Column = Iterable[Any] | str | int | None


@dataclass(frozen=True)
class Candidate:
    """An enrolled identity, with the score and the place in the gallery of its best image."""

    identity: Any
    score: float
    image: int
    accepted: bool
    """Whether the score passes the threshold."""


class PatchIdentifier(CellEstimator):
    """Learns what tells objects of one kind apart, then recognises others of that kind from one image each.

    The defaults are the pipeline of ``--preset strongest``. An axis takes whatever `patchbench.run` takes, and a
    `baseline` replaces them all. `size`, `patch`, `step` and `radius` are the task's, and by default suit the
    training images. `predict` answers `unknown` where no score passes `threshold`, which by default is learned.

    Images are arrays or paths, of any size. `cameras` has a name for each image, or is one name for all.
    """

    _TASK = "car-identification"
    _SETTINGS = ("size", "patch", "step", "radius")

    def __init__(
        self,
        similarity: Any = IDENTIFICATION["similarity"],
        model: Any = IDENTIFICATION["model"],
        selector: Any = IDENTIFICATION["selector"],
        classifier: Any = IDENTIFICATION["classifier"],
        budget: Budget = "all",
        *,
        baseline: Any = None,
        size: tuple[int, int] | None = None,
        patch: int | None = None,
        step: int | None = None,
        radius: int | None = None,
        query_camera: str | None = None,
        threshold: float | None = None,
        unknown: Any = "unknown",
        seed: int = 0,
    ) -> None:
        self.similarity, self.model, self.selector, self.classifier = similarity, model, selector, classifier
        self.budget, self.baseline = budget, baseline
        self.size, self.patch, self.step, self.radius = size, patch, step, radius
        self.query_camera, self.threshold, self.unknown, self.seed = query_camera, threshold, unknown, seed

    def fit(self, images: Images, identities: Iterable[Any], cameras: Iterable[Any] | None = None) -> Self:
        """Learn from several images of each of some identities, which need not be those to recognise later."""
        task, options = self._task(), {"duplicates": "exact"}
        if self.query_camera is not None:
            options["query_camera"] = str(self.query_camera)
        dataset = open_dataset(dataset_of(images, identities=identities, cameras=cameras), options=options)
        samples = dataset.samples
        if nameless := [each.name for each in samples if each.identity is None]:
            raise DataError(f"Every training image needs an identity, and {nameless[0]} has none.")
        try:
            lesson = Lesson.of(dataset, np.arange(len(samples)), self.seed)
        except Skip as reason:
            raise DataError(f"There are {reason}. Give at least two identities, each seen twice.") from None
        layout, geometry = task.layout(dataset)
        pixels = read_images(samples, layout["size"])
        with one_thread():
            if self.baseline is None:
                setup = self._setup(len(geometry.boxes), "patches of a query")
                self.scorer_: PipelineScorer | BaselineScorer = PipelineScorer(
                    setup, geometry, pixels, lesson
                )
            else:
                self.scorer_ = BaselineScorer(self._choice("baseline"), pixels, lesson)
        self.size_, self.cameras_ = layout["size"], dataset.cameras
        self.reader_ = Reader.of(dataset, self.size_)
        return self.forget()

    def enrol(self, images: Images, identities: Column, cameras: Column = None) -> Self:
        """Add images to the gallery. An identity may have several, now or later."""
        pixels, seen_by = self._read(images, cameras)
        names = _listed(identities)
        if len(names) != len(pixels):
            raise DataError(f"There are {len(pixels)} images to enrol, but {len(names)} identities.")
        if self.unknown in names:
            raise DataError(
                f"{self.unknown!r} is the answer for a stranger, so it cannot be enrolled. Set unknown=."
            )
        with one_thread():
            self.gallery_ += self.scorer_.enrol(pixels, seen_by)
        self.identities_ += names
        return self

    def forget(self, identities: Column = None) -> Self:
        """Take these identities out of the gallery, or all of them."""
        check_is_fitted(self, "scorer_")
        kept = []
        if identities is not None:
            gone = set(_listed(identities))
            if strangers := gone - set(self.identities_):
                raise UsageError(f"{strangers.pop()!r} is not enrolled.")
            kept = [each for each in zip(self.gallery_, self.identities_, strict=True) if each[1] not in gone]
        self.gallery_: list[Any] = [image for image, _ in kept]
        self.identities_: list[Any] = [name for _, name in kept]
        return self

    @property
    def threshold_(self) -> float:
        """What a best score must exceed. The learned one rises with the size of the gallery."""
        check_is_fitted(self, "scorer_")
        if self.threshold is not None:
            return self.threshold
        return self.scorer_.unknown.threshold(max(len(self.gallery_), 1))

    def decision_function(self, images: Images, cameras: Column = None) -> Floats:
        """``(queries, enrolled images)`` scores. Each depends on its own two images alone."""
        pixels, seen_by = self._read(images, cameras)
        if not self.gallery_:
            raise UsageError("The gallery is empty. Call enrol(images, identities) first.")
        scores = np.empty((len(pixels), len(self.gallery_)), np.float32)
        for tile in tiles_of(Pairing(*map(np.arange, scores.shape)), self.scorer_.budget):
            rows, columns = tile.slices
            with one_thread():
                block = self.scorer_.scores(pixels[rows], seen_by[rows], self.gallery_[columns])
            scores[rows, columns] = block
        return scores

    def predict(self, images: Images, cameras: Column = None) -> Any:
        """Each query's identity, or `unknown`, in an array of objects."""
        scores, threshold = self.decision_function(images, cameras), self.threshold_
        answers = (
            self.identities_[row.argmax()] if float(row.max()) > threshold else self.unknown for row in scores
        )
        return np.fromiter(answers, object, len(scores))

    def score(self, images: Images, identities: Iterable[Any], cameras: Column = None) -> float:
        """The share of right answers. For an identity that is not enrolled, that is `unknown`."""
        answers, enrolled = self.predict(images, cameras), set(self.identities_)
        truths = [each if each in enrolled else self.unknown for each in identities]
        if len(truths) != len(answers):
            raise DataError(f"There are {len(answers)} queries, but {len(truths)} identities.")
        return float(np.mean([answer == truth for answer, truth in zip(answers, truths, strict=True)]))

    def rank(self, image: Any, camera: str | int | None = None) -> list[Candidate]:
        """Every enrolled identity for one query, best first."""
        scores, threshold = self.decision_function([image], [camera])[0].tolist(), self.threshold_
        best: dict[Any, Candidate] = {}
        for k in np.argsort(np.negative(scores), kind="stable").tolist():
            name = self.identities_[k]
            best.setdefault(name, Candidate(name, scores[k], k, scores[k] > threshold))
        return list(best.values())

    def explain(self, image: Any, identity: Any = None, camera: str | int | None = None) -> Explanation:
        """The patches that decided for or against an identity, by default the first in rank."""
        ranked, scorer = self.rank(image, camera), self.scorer_
        if not isinstance(scorer, PipelineScorer):
            raise UsageError(
                f"The baseline {self.baseline} compares whole images, so it has no patches to show."
            )
        candidate = next((each for each in ranked if identity is None or each.identity == identity), None)
        if candidate is None:
            raise UsageError(f"{identity!r} is not enrolled.")
        (pixels,), (seen_by,) = self._read([image], [camera])
        return scorer.explain(
            pixels, seen_by, self.gallery_[candidate.image], candidate.identity, candidate.score
        )

    def _read(self, images: Images, cameras: Column) -> tuple[list[Pixels], Cameras]:
        check_is_fitted(self, "scorer_")
        if _is_one(cameras):
            pixels = self.reader_(dataset_of(images).samples)
            return pixels, [None if cameras is None else str(cameras)] * len(pixels)
        samples = dataset_of(images, cameras=cameras).samples
        return self.reader_(samples), [each.camera for each in samples]

    @staticmethod
    def _implied(problem: Problem, samples: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
        if how := problem.settings.get("rectify"):
            raise UsageError(
                f"The run has rectify={how}, which needs landmarks or calibrations that a list of images lacks. "
                "Rectify the images first, and run on those."
            )
        cameras = samples["camera"]
        asked = {cameras[k] for k in problem.truths["all"].rows}
        return {"query_camera": asked.pop() if len(asked) == 1 and len(set(cameras)) > 1 else None}


def _is_one(names: Any) -> bool:
    return isinstance(names, str) or not np.iterable(names)


def _listed(names: Any) -> list[Any]:
    return [names] if _is_one(names) else list(names)
