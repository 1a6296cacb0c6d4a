from types import SimpleNamespace

import numpy as np
import pytest

import patchbench
from patchbench.contracts import PairMatcher, Pairs
from patchbench.data import read_images
from patchbench.matching import Matcher
from patchbench_datasets.cars import generated_cars
from patchbench_plugins.grid import grid_boxes
from patchbench_plugins.identification import steps


@pytest.fixture(scope="session")
def cars():
    """Generated cars, of which 40 train and 20 test. `matcher` has a table of all pairs, and `bare` has none."""
    size = 32, 64
    engine = Matcher(patchbench.load_plugin("similarity", "oriented"))
    images = read_images(generated_cars(identities=60, seed=3).samples, size)
    pictures = [engine.encode(image, index) for index, image in enumerate(images)]
    queries, gallery = pictures[::2], pictures[1::2]
    bare = PairMatcher(engine, grid_boxes(size, 8, 8, 4)[::2], 6)
    matcher = PairMatcher(engine, bare.boxes, bare.radius, [steps.match_pairs(Pairs(queries, gallery), bare)])
    training, labels, fitted = [Pairs(queries[:40], gallery[:40])], [np.eye(40, dtype=np.int8)], {}

    def fit(model):
        if model not in fitted:
            fitted[model] = steps.fit_model(
                patchbench.load_plugin("model", model), training, labels, matcher, 0
            )
        return fitted[model]

    def weigh(model, pairs, budget=None, selector="cmi", by=matcher):
        budget = budget or len(bare.boxes)
        return steps.weigh_afresh(
            fit(model), patchbench.load_plugin("selector", selector), budget, pairs, by, 0
        )

    test = Pairs(queries[40:], gallery[40:])
    return SimpleNamespace(
        training=training, labels=labels, test=test, matcher=matcher, bare=bare, fit=fit, weigh=weigh
    )
