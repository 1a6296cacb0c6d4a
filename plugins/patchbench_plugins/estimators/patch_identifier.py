"""`PatchIdentifier`: a cell of ``car-identification`` that enrols a gallery and answers queries."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from patchbench import DataError, Skip, UsageError, load_plugin
from patchbench.arrays import Floats, Pixels
from patchbench.contracts import Budget, Pairs, Setup
from patchbench.data import Pairing, open_dataset, pair_labels, read_images
from patchbench.results import Combination
from patchbench.stages import generator
from patchbench_plugins.estimators.cells import Where, cell_of
from patchbench_plugins.estimators.explanation import Explanation
from patchbench_plugins.estimators.images import Images, dataset_of
from patchbench_plugins.estimators.pair_scorers import BaselineScorer, Cameras, Lesson, PipelineScorer
from patchbench_plugins.identification.blocks import tiles_of
from patchbench_plugins.identification.enrolling import found_by
from patchbench_plugins.identification.pairs import training_blocks
from patchbench_plugins.strongest import IDENTIFICATION

_TASK = "car-identification"
_GEOMETRY = ("size", "patch", "step", "radius")
_one_thread = partial(ThreadpoolController().limit, limits=1)
"""As in a run's workers. Several threads round otherwise, and learned metrics amplify that."""
Column = Iterable[Any] | str | None


@dataclass(frozen=True)
class Candidate:
    """An enrolled identity, with the score and the place in the gallery of its best image."""

    identity: Any
    score: float
    image: int
    accepted: bool
    """Whether the score passes the threshold."""


class PatchIdentifier(BaseEstimator):  # type: ignore[misc]
    """Learns what tells objects of one kind apart, then recognises others of that kind from one image each.

    The defaults are the pipeline of ``--preset strongest``. An axis takes whatever `patchbench.run` takes, and a
    `baseline` replaces them all. `size`, `patch`, `step` and `radius` are the task's, and by default suit the
    training images. `predict` answers `unknown` where no score passes `threshold`, which by default is learned.

    Images are arrays or paths, of any size. `cameras` has a name for each image, or is one name for all.
    """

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

    @classmethod
    def from_run(
        cls,
        run: Where,
        cell: Combination | str | None = None,
        *,
        split: int = 0,
        dataset: str | None = None,
        task: str = _TASK,
    ) -> Self:
        """An unfitted copy of a cell, by default of the best pipeline. `run` is a folder or `patchbench.Results`.

        Fitted to the training images of that split, it gives the scores that the run gave.
        """
        found = cell_of(run, task, cell, split, dataset)
        settings = found.problem.settings
        if settings.get("rectify"):
            raise UsageError(
                f"The run has rectify={settings['rectify']}, which needs landmarks or calibrations that a list of "
                "images lacks. Rectify the images first, and run on those."
            )
        geometry = {name: settings[name] for name in _GEOMETRY}
        geometry["size"] = tuple(geometry["size"])
        samples = next(each.samples for each in found.run.datasets if each.name == found.problem.dataset)
        cameras, asking = samples["camera"], found.problem.truths["all"].rows
        asked = {cameras[k] for k in asking}
        camera = asked.pop() if len(asked) == 1 and len(set(cameras)) > 1 else None
        return cls(**found.choices, **geometry, query_camera=camera, seed=found.seed)

    def fit(self, images: Images, identities: Iterable[Any], cameras: Iterable[Any] | None = None) -> Self:
        """Learn from several images of each of some identities, which need not be those to recognise later."""
        task = (
            load_plugin("task", _TASK)
            .plugin.choose(**{name: getattr(self, name) for name in _GEOMETRY})
            .build()
        )
        options = {"duplicates": "exact"} | ({"query_camera": self.query_camera} if self.query_camera else {})
        dataset = open_dataset(dataset_of(images, identities=identities, cameras=cameras), options=options)
        samples = dataset.samples
        if nameless := [each.name for each in samples if each.identity is None]:
            raise DataError(f"Every training image needs an identity, and {nameless[0]} has none.")
        try:
            blocks = training_blocks(dataset, np.arange(len(samples)), generator(self.seed, "pairs"))
        except Skip as reason:
            raise DataError(f"There are {reason}. Give at least two identities, each seen twice.") from None
        layout, geometry = task.layout(dataset)
        lesson = Lesson(
            read_images(samples, layout["size"]),
            np.unique([str(each.identity) for each in samples], return_inverse=True)[1],
            [each.camera for each in samples],
            blocks,
            [pair_labels(dataset, block.queries, block.gallery) for block in blocks],
            self.seed,
        )
        with _one_thread():
            self.scorer_: BaselineScorer | PipelineScorer = (
                PipelineScorer(self._setup(), self._budget(len(geometry.boxes)), geometry, lesson)
                if self.baseline is None
                else BaselineScorer(load_plugin("baseline", self.baseline, _TASK), lesson)
            )
        self.size_, self.cameras_ = layout["size"], tuple(sorted(set(lesson.cameras) - {None}, key=str))
        return self.forget()

    def enrol(self, images: Images, identities: Iterable[Any], cameras: Column = None) -> Self:
        """Add images to the gallery. An identity may have several, now or later."""
        pixels, seen_by = self._read(images, cameras)
        names = [identities] if isinstance(identities, str) else list(identities)
        if len(names) != len(pixels):
            raise DataError(f"There are {len(pixels)} images to enrol, but {len(names)} identities.")
        if self.unknown in names:
            raise DataError(
                f"{self.unknown!r} is the answer for a stranger, so it cannot be enrolled. Set unknown=."
            )
        with _one_thread():
            self.gallery_ += self.scorer_.enrol(pixels, seen_by)
        self.identities_ += names
        return self

    def forget(self, identities: Iterable[Any] | None = None) -> Self:
        """Take these identities out of the gallery, or all of them."""
        check_is_fitted(self, "scorer_")
        kept = []
        if identities is not None:
            gone = {identities} if isinstance(identities, str) else set(identities)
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
            with _one_thread():
                scores[rows, columns] = self.scorer_.scores(
                    pixels[rows], seen_by[rows], self.gallery_[columns]
                )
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

    def rank(self, image: Any, camera: str | None = None) -> list[Candidate]:
        """Every enrolled identity for one query, best first."""
        scores, threshold = self.decision_function([image], camera and [camera])[0].tolist(), self.threshold_
        best: dict[Any, Candidate] = {}
        for k in np.argsort(np.negative(scores), kind="stable").tolist():
            best.setdefault(
                self.identities_[k], Candidate(self.identities_[k], scores[k], k, scores[k] > threshold)
            )
        return list(best.values())

    def explain(self, image: Any, identity: Any = None, camera: str | None = None) -> Explanation:
        """The patches that decided for or against an identity, by default the first in rank."""
        ranked, scorer = self.rank(image, camera), self.scorer_
        if not isinstance(scorer, PipelineScorer):
            raise UsageError(
                f"The baseline {self.baseline} compares whole images, so it has no patches to show."
            )
        candidate = next((each for each in ranked if identity is None or each.identity == identity), None)
        if candidate is None:
            raise UsageError(f"{identity!r} is not enrolled.")
        pairs = Pairs(
            scorer.encode(*self._read([image], camera and [camera])), [self.gallery_[candidate.image]]
        )
        weighed = scorer.weigh(pairs)
        votes, others = np.split(weighed.evidence.votes[0], [scorer.budget])
        order, boxes = np.argsort(-np.abs(votes), kind="stable"), scorer.matcher.boxes[weighed.patches[0]]
        offsets = found_by(scorer.model, pairs, weighed.patches, scorer.matcher).offsets[0, 0]
        found = boxes + np.pad(offsets, ((0, 0), (0, 2)))
        pixels = pairs.queries[0].pixels, pairs.gallery[0].pixels
        return Explanation(
            candidate.identity, candidate.score, *pixels, boxes[order], found[order], votes[order], others
        )

    def _read(self, images: Images, cameras: Column) -> tuple[list[Pixels], Cameras]:
        check_is_fitted(self, "scorer_")
        each_own = not isinstance(cameras, str)
        samples = dataset_of(images, cameras=cameras if each_own else None).samples
        return read_images(samples, self.size_), [
            each.camera if each_own else str(cameras) for each in samples
        ]

    def _setup(self) -> Setup:
        kinds = ("similarity", "model", "selector", "classifier")
        similarity, model, selector, classifier = (
            load_plugin(kind, getattr(self, kind), _TASK) for kind in kinds
        )
        return Setup(similarity, model, selector, classifier, self.budget)

    def _budget(self, patches: int) -> int:
        if self.budget == "all":
            return patches
        if not isinstance(self.budget, int | np.integer) or not 1 <= self.budget <= patches:
            raise UsageError(
                f"budget is 'all', or from 1 to the {patches} patches of a query, not {self.budget!r}."
            )
        return int(self.budget)
