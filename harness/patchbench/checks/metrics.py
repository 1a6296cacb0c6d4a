"""The rig for metrics of the scores of images, or of pairs."""

from collections.abc import Sequence
from itertools import product
from typing import ClassVar

import numpy as np

from patchbench.arrays import Floats
from patchbench.checks.rig import NUMERICAL, Case, Output, Rig
from patchbench.errors import Skip
from patchbench.evaluation import Prediction, Truth, measure, metric_info

_Outcomes = Sequence[tuple[Truth, Prediction]]


class _AnyExtras(dict[str, Floats]):
    """A metric may read what only some classifier adds to a prediction. Whatever it asks for is 1 for each sample."""

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> Floats:
        return self["ones"]


class MetricRig(Rig):
    promises = (*NUMERICAL, "right_way_up")
    work = "measure 240 images and 40×40 pairs, twice each, with intervals"
    cases: ClassVar[dict[Case, str]] = {
        "flat": "flat images, whose scores all tie",
        "tiny": "a tiny test set, with two positives",
    }
    reference = "auc"

    def inputs(self, case: Case) -> _Outcomes:
        """Good scores and then bad ones, for images and then for pairs."""
        images, queries = (np.arange(count) for count in ((4, 2) if case == "tiny" else (240, 40)))
        truths = (
            Truth(images % 2, images, images),
            Truth(np.eye(len(queries), dtype=int), queries, queries, queries + len(queries), queries),
        )
        rng, outcomes = np.random.default_rng(0), []
        for truth, sign in product(truths, (4, -4)):
            scores = (rng.normal(size=truth.labels.shape) + sign * (truth.labels - 0.5)) * (case != "flat")
            outcomes.append((truth, Prediction(scores, 0.0, _AnyExtras(ones=np.ones(scores.shape)))))
        return outcomes

    def output(self, inputs: _Outcomes) -> Output:
        label = metric_info(self.choice).name
        found = [measure(truth, prediction, [self.choice]) for truth, prediction in inputs]
        if not any(each.values for each in found):
            raise Skip(found[0].unmeasurable[label])
        return [np.array([each.values.get(label, np.nan) for each in found])]

    def hand_over(self, inputs: _Outcomes) -> None:
        self.output(inputs)
        truth, prediction = inputs[0]
        if self.choice.trait("reads") == "samples" and measure(truth, prediction, [self.choice]).values:
            self.choice.build()(truth.labels, prediction.scores)

    def own_fault(self, output: Output) -> str | None:
        higher = bool(self.choice.trait("higher_is_better"))
        for good, bad in output[0].reshape(2, 2):
            if bad > good if higher else bad < good:
                return (
                    f"It gives {good:.3g} to good scores and {bad:.3g} to bad ones, so it would rank the worst "
                    f"first. Declare higher_is_better={not higher}."
                )
        return None
