"""`FragmentClassifier`: a cell of ``fragment-classification`` that labels images."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from patchbench import DataError, Skip, UsageError
from patchbench.arrays import Floats
from patchbench.contracts import Budget
from patchbench.data import BACKGROUND, Dataset, Split, classes, open_dataset, read_images, sides, some
from patchbench.results import Problem
from patchbench_plugins.classification.task import FragmentClassification
from patchbench_plugins.estimators.cell_estimator import CellEstimator, one_thread
from patchbench_plugins.estimators.class_detector import BaselineDetector, FragmentDetector
from patchbench_plugins.estimators.images import Images, Reader, dataset_of
from patchbench_plugins.strongest import CLASSIFICATION

_BLOCK = 256
"""Images that are held at once while scoring."""


class FragmentClassifier(ClassifierMixin, CellEstimator):  # type: ignore[misc]
    """Learns classes from fragments of their images, which are arrays or paths, of any size.

    The defaults are the pipeline of ``--preset strongest``. An axis takes whatever `patchbench.run` takes, and a
    `baseline` replaces them all. The parameters from `size` to `epsilon` are the task's.

    Of two labels, fragments are cut from `positive`: by default the one that is not ``background``, or else the
    greater. Of more, each is judged against ``background`` where that exists, and otherwise against the rest.
    """

    _TASK = "fragment-classification"
    _SETTINGS = ("size", "sides", "step", "radius", "candidates", "sources", "cap", "epsilon")

    def __init__(
        self,
        similarity: Any = CLASSIFICATION["similarity"],
        model: Any = CLASSIFICATION["model"],
        selector: Any = CLASSIFICATION["selector"],
        classifier: Any = CLASSIFICATION["classifier"],
        budget: Budget = CLASSIFICATION["budget"],
        *,
        baseline: Any = None,
        size: tuple[int, int] | None = None,
        sides: tuple[int, ...] | None = None,
        step: int | None = None,
        radius: int | Literal["everywhere"] | None = None,
        candidates: int = FragmentClassification.candidates,
        sources: int = FragmentClassification.sources,
        cap: int = FragmentClassification.cap,
        epsilon: float = FragmentClassification.epsilon,
        positive: Any = None,
        seed: int = 0,
    ) -> None:
        self.similarity, self.model, self.selector, self.classifier = similarity, model, selector, classifier
        self.budget, self.baseline = budget, baseline
        self.size, self.sides, self.step, self.radius = size, sides, step, radius
        self.candidates, self.sources, self.cap, self.epsilon = candidates, sources, cap, epsilon
        self.positive, self.seed = positive, seed

    def fit(self, X: Images, y: Iterable[Any], groups: Iterable[Any] | None = None) -> Self:
        """Images of one of `groups` are alike, as of one person. `warnings_` has the data check's findings."""
        task = self._task()
        labels = np.asarray(list(y))
        if labels.ndim != 1:
            raise DataError(f"y must hold one label for each image, but has the shape {labels.shape}.")
        unchecked = dataset_of(X, labels=labels, groups=groups)
        if unlabelled := [each.name for each in unchecked.samples if each.label is None]:
            raise DataError(f"Every training image needs a label, and {unlabelled[0]} has none.")
        known, dataset = np.unique(labels), open_dataset(unchecked)
        judged = self._judged(dataset, list(map(str, known)))
        try:
            with one_thread():
                detectors = [self._detector(task, dataset, str(known[k])) for k in judged]
        except Skip as reason:
            raise UsageError(str(reason)) from None
        self.classes_, self.judged_, self.detectors_ = known, judged, detectors
        self.size_, self.warnings_ = task.window(dataset).size, dataset.warnings
        self.reader_ = Reader.of(dataset, self.size_)
        return self

    def score_samples(self, X: Images) -> Floats:
        """The run's scores: of the positive class or, with more than two labels, of each but the background."""
        check_is_fitted(self)
        samples = dataset_of(X).samples
        blocks = (self.reader_(samples[k : k + _BLOCK]) for k in range(0, len(samples), _BLOCK))
        with one_thread():
            scores = np.hstack([[each.scores(block) for each in self.detectors_] for block in blocks])
        return np.asarray(scores[0] if len(self.classes_) == 2 else scores.T)

    def decision_function(self, X: Images) -> Floats:
        """Scores less their learned thresholds: of ``classes_[1]`` or, with more than two labels, of each."""
        margins = self._margins(X)
        return margins[:, 1] - margins[:, 0] if len(self.classes_) == 2 else margins

    def predict(self, X: Images) -> Any:
        best = self._margins(X).argmax(axis=1)
        return self.classes_[best]

    def _margins(self, X: Images) -> Floats:
        """``(images, classes)``, with 0 for the label that the others are judged against."""
        scores = self.score_samples(X).astype(float)
        margins = np.zeros((len(scores), len(self.classes_)))
        margins[:, self.judged_] = scores.reshape(len(scores), -1) - [d.threshold for d in self.detectors_]
        return margins

    def _judged(self, dataset: Dataset, names: list[str]) -> list[int]:
        """Which of the labels get fragments of their own."""
        if len(names) < 2:
            raise DataError(f"Training needs images with two different labels, but all are {names[0]!r}.")
        if self.positive is None:
            judged = sorted(map(names.index, classes(dataset)))
            return judged[-1:] if len(names) == 2 else judged
        if len(names) != 2 or str(self.positive) not in names:
            raise UsageError(
                f"positive={self.positive!r} must be one of two labels, but y has {some(names)}."
            )
        return [names.index(str(self.positive))]

    def _detector(
        self, task: FragmentClassification, dataset: Dataset, label: str
    ) -> FragmentDetector | BaselineDetector:
        members, others = sides(dataset, label)
        if min(counts := (int(members.sum()), int(others.sum()))) < 2:
            raise DataError(
                f"There are {counts[0]} images of {label!r} and {counts[1]} others. Training needs 2 of each."
            )
        train = np.flatnonzero(members | others)
        plan = task.plan(dataset, label, Split(train, train[:0]), self.seed)
        images = read_images([dataset.samples[k] for k in train], plan.window.size)
        if self.baseline is not None:
            return BaselineDetector.fit(plan, images, self._choice("baseline"))
        return FragmentDetector.fit(plan, images, self._setup(len(plan.candidates), "candidates"))

    @staticmethod
    def _implied(problem: Problem, samples: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
        labels = {label.casefold() for label in samples["label"] if label is not None}
        return {"positive": problem.name if len(labels) == 2 and BACKGROUND not in labels else None}
