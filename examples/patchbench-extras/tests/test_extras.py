import numpy as np
import patchbench_extras
from patchbench_extras.spread import spread
from patchbench_extras.ssd import Ssd
from patchbench_extras.whitened import Whitened

from patchbench.checks import parametrize_with_checks
from patchbench.contracts import Responses


@parametrize_with_checks([patchbench_extras])
def test_keeps_its_promise(check):
    check()


def test_whitened_training_colours_are_uncorrelated():
    rng = np.random.default_rng(0)
    image = 0.8 * rng.random((64, 64, 1)) + 0.2 * rng.random((64, 64, 3))
    similarity = Whitened(floor=1e-9, stride=1)
    similarity.fit([image])
    assert np.allclose(np.cov(similarity.encode(image).reshape(-1, 3).T), np.eye(3), atol=1e-3)


def test_ssd_heeds_brightness():
    template = np.random.default_rng(0).random((8, 8, 1), np.float32) / 2
    assert np.allclose(Ssd().score_map(template, template + 0.25), 0.75, atol=1e-4)


def test_spread_prefers_a_weak_far_candidate_to_a_strong_near_one():
    labels = np.arange(20) % 2
    weak = np.where(np.arange(20) < 4, 1 - labels, labels)
    boxes = np.array([[0, 0, 16, 16], [0, 2, 16, 16], [40, 40, 16, 16]])
    information = Responses(boxes, np.column_stack([labels, labels, weak]), labels)
    assert [index for index, _ in spread(information)] == [0, 2, 1]
