"""From raw scores to metrics, intervals and comparisons."""

from patchbench.evaluation.choosing import pairs, quotable, tied_with_best
from patchbench.evaluation.curves import GRIDS, cmc_curve, precision_recall_curve, roc_curve
from patchbench.evaluation.intervals import ALPHA, Design, Interval, paired_interval
from patchbench.evaluation.jackknife import FOLDS
from patchbench.evaluation.measuring import Measurement, MetricInfo, check_prediction, measure, metric_info
from patchbench.evaluation.outcome import IGNORED, Prediction, Truth
from patchbench.evaluation.ranks import Ranks
from patchbench.evaluation.roc import Roc
from patchbench.evaluation.student import log_quantiles

__all__ = [
    "ALPHA",
    "FOLDS",
    "GRIDS",
    "IGNORED",
    "Design",
    "Interval",
    "Measurement",
    "MetricInfo",
    "Prediction",
    "Ranks",
    "Roc",
    "Truth",
    "check_prediction",
    "cmc_curve",
    "log_quantiles",
    "measure",
    "metric_info",
    "paired_interval",
    "pairs",
    "precision_recall_curve",
    "quotable",
    "roc_curve",
    "tied_with_best",
]
