"""Metrics of each query's ranked gallery. Queries without a match in it are left out."""

import patchbench
from patchbench.arrays import Floats
from patchbench.evaluation import Ranks


@patchbench.metric(title="Rank-1", reads="ranks", chance="tied")
def rank1(ranks: Ranks) -> Floats:
    """The share of queries whose best-scored gallery image is a match."""
    return ranks.within(1)


@patchbench.metric(title="Rank-5", reads="ranks", chance="tied")
def rank5(ranks: Ranks) -> Floats:
    """The share of queries with a match among their five best-scored gallery images."""
    return ranks.within(5)


@patchbench.metric(name="map", title="Mean average precision", reads="ranks", chance="tied")
def mean_average_precision(ranks: Ranks) -> Floats:
    """Each query's average precision (the step sum) over its gallery, averaged over the queries."""
    return ranks.mean_average_precision()
