"""The classifier ``kernel-ridge``."""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveFloat, PositiveInt

import patchbench
from patchbench.arrays import Floats, Ints


@patchbench.classifier(name="kernel-ridge")
@dataclass
class KernelRidge:
    """Least squares under a Gaussian kernel of standardised scores, with the classes weighed equally.

    The kernel is exp(−`gamma` × mean squared difference), so one `gamma` suits any budget. It is exact up to
    `landmarks` samples. Beyond that it is Nyström's approximation, whose cost is linear in the samples.
    """

    gamma: PositiveFloat = 0.4
    alpha: PositiveFloat = 0.03
    landmarks: PositiveInt = 1000

    def fit(self, X: Floats, y: Ints) -> "KernelRidge":
        from sklearn.kernel_approximation import Nystroem
        from sklearn.linear_model import RidgeClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        samples, features = X.shape
        self.pipeline = make_pipeline(
            StandardScaler(),
            Nystroem(gamma=self.gamma / features, n_components=min(self.landmarks, samples), random_state=0),
            RidgeClassifier(self.alpha, class_weight="balanced"),
        ).fit(X, y)
        return self

    def decision_function(self, X: Floats) -> Floats:
        return np.asarray(self.pipeline.decision_function(X))
