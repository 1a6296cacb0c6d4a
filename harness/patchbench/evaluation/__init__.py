"""From raw scores to metrics, intervals and comparisons."""

from patchbench.evaluation.outcome import IGNORED, Prediction, Truth

__all__ = ["IGNORED", "Prediction", "Truth"]
