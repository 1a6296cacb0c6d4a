"""Dynamic programming against exhaustive search, and back-propagation against finite differences."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression

import patchbench
from patchbench.matching import Matcher
from patchbench_plugins.classification.scanning import window_maxima
from patchbench_plugins.hierarchy.maps import Map, Recent
from patchbench_plugins.hierarchy.responses import STILL, Responses
from patchbench_plugins.hierarchy.tree import Node
from patchbench_plugins.hierarchy.weights import Network

SHAPE = (20, 24)


def noise(similarity, count, seed):
    matcher = Matcher(patchbench.load_plugin("similarity", similarity))
    images = np.random.default_rng(seed).integers(0, 256, (count, *SHAPE), np.uint8)
    return matcher, [matcher.encode(image, index) for index, image in enumerate(images)]


def small_tree(matcher, source, rng):
    """A root over an atomic node and a node of two, one of which is a set. Some regions leave the image."""
    cell = matcher.stride

    def node(top, left, side, reach, children=(), looks=1):
        fragments = tuple(matcher.cut(source, (top + 2 * k, left, side, side)) for k in range(looks))
        weights = tuple(rng.uniform(0.5, 4, len(children)).tolist())
        return Node(
            fragments, (top, left), (reach[0] * cell, reach[1] * cell), children, weights, rng.normal()
        )

    inner = node(0, 12, 10, (1, 0), (node(0, 12, 4, (0, 1), looks=2), node(6, 20, 4, (1, 1))))
    return node(2, 8, 16, (1, 1), (node(12, 6, 6, (0, 1)), inner))


def response_of(tree, positions, score, path=()):
    """Eq. 5 and 6, as written."""
    node = tree.at(path)
    if not node.children:
        return max(score(fragment, positions[path]) for fragment in node.fragments)
    r = node.bias
    for index, (weight, child) in enumerate(zip(node.weights, node.children, strict=True)):
        below = response_of(tree, positions, score, (*path, index))
        r += weight * (2 / (1 + np.exp(-below)) - 1 if child.children else below)
    return r


def arrangements(tree, cell):
    paths, nodes = zip(*tree.walk(), strict=True)
    moves = [list(product(*(range(-reach, reach + 1, cell) for reach in node.reach))) for node in nodes]
    for chosen in product(*moves):
        positions, moved = {}, {}
        for path, node, move in zip(paths, nodes, chosen, strict=True):
            before = moved[path[:-1]] if path else (0, 0)
            positions[path] = tuple(
                min(max(node.place[k] + before[k] + move[k], 0), SHAPE[k] - node.size[k]) for k in (0, 1)
            )
            moved[path] = [positions[path][k] - node.place[k] for k in (0, 1)]
        yield positions


@pytest.mark.parametrize(("similarity", "seed"), [("ncc", 0), ("ncc", 1), ("oriented", 2), ("sift", 3)])
def test_dynamic_programming_agrees_with_exhaustive_search(similarity, seed):
    matcher, (source, *pictures) = noise(similarity, 3, seed)
    tree = small_tree(matcher, source, np.random.default_rng(seed))
    responses = Responses(pictures, matcher)
    best, placed, every = (
        responses.best(tree),
        responses.place(tree),
        list(arrangements(tree, matcher.stride)),
    )
    fragments = [fragment for atom in tree.atoms() for fragment in atom.fragments]
    maps = dict(zip(fragments, matcher.score_maps(fragments, pictures), strict=True))
    cell = matcher.stride
    for row in range(len(pictures)):

        def score(fragment, position, row=row):
            return float(maps[fragment].scores[row, position[0] // cell, position[1] // cell])

        exhaustive = max(response_of(tree, positions, score) for positions in every)
        found = {path: tuple(each.positions[row].tolist()) for path, each in placed.items()}
        assert found in every
        assert response_of(tree, found, score) == pytest.approx(exhaustive, abs=1e-4)
        assert [best[row], placed[()].responses[row]] == pytest.approx([exhaustive] * 2, abs=1e-4)


def test_kept_maps_never_serve_a_changed_tree():
    matcher, (source, *pictures) = noise("ncc", 4, 4)
    tree = small_tree(matcher, source, np.random.default_rng(0))
    responses, alive = Responses(pictures, matcher), [tree]
    responses.best(tree)
    for path, change in [((), {"reach": (5, 5)}), ((1,), {"weights": (3, 0.1)}), ((1, 0), {"place": (3, 9)})]:
        alive.append(alive[-1].grafted(path, replace(alive[-1].at(path), **change)))
        assert responses.best(alive[-1]) == pytest.approx(
            Responses(pictures, matcher).best(alive[-1]), abs=1e-4
        )


@pytest.mark.parametrize("room", [0, 5000])
def test_a_tree_too_large_to_keep_responds_the_same(room, monkeypatch):
    matcher, (source, *pictures) = noise("ncc", 4, 4)
    tree = small_tree(matcher, source, np.random.default_rng(0))
    expected = Responses(pictures, matcher).place(tree)
    monkeypatch.setattr("patchbench_plugins.hierarchy.responses._ROOM", room)
    for path, placed in Responses(pictures, matcher).place(tree).items():
        assert placed.responses == pytest.approx(expected[path].responses, abs=1e-4)
        assert (placed.positions == expected[path].positions).all()


def test_the_maps_used_last_are_kept_within_their_room():
    recent, owners = Recent(250), [Node((), (0, 0), (0, 0)) for _ in range(3)]
    for owner in owners:
        recent.get(owners[0], "own", STILL)
        recent.keep(owner, "own", Map(np.zeros((25, 1, 1), np.float32), STILL))
    assert [recent.get(owner, "own", STILL) is not None for owner in owners] == [True, False, True]


def test_a_fragment_is_not_flattered_by_its_own_source():
    matcher, pictures = noise("ncc", 9, 5)
    atom = Node((matcher.cut(pictures[0], (4, 4, 8, 8)),), (4, 4), (2, 2))
    plain, fair = (Responses(pictures, matcher, labels).best(atom) for labels in (None, np.ones(9, int)))
    assert plain[0] == pytest.approx(1, abs=1e-4)
    assert fair == pytest.approx([np.median(plain), *plain[1:]])


@pytest.mark.parametrize("window", [(1, 1), (3, 4), (7, 2), (7, 9)])
def test_window_maxima_keep_the_images_apart(window):
    maps = np.random.default_rng(0).normal(size=(3, 7, 9)).astype(np.float32) - 5
    expected = np.lib.stride_tricks.sliding_window_view(maps, window, (1, 2)).max(axis=(3, 4))
    assert np.array_equal(window_maxima(maps, *window), expected)


def network(seed, penalty=0.02):
    rng = np.random.default_rng(seed)
    matcher, (source,) = noise("ncc", 1, seed)
    tree = small_tree(matcher, source, rng)
    tree = tree.grafted((1, 0), tree)
    labels = np.repeat([1, 0], [25, 35])
    scores = {path: rng.normal(0.3 + 0.15 * labels, 0.2) for path, _ in tree.walk()}
    return Network(tree, scores, labels, penalty), scores


@pytest.mark.parametrize("seed", range(3))
def test_gradients_agree_with_finite_differences(seed):
    net, _ = network(seed)
    at = np.random.default_rng(seed).normal(size=len(net.parameters()))
    numerical = approx_fprime(at, lambda parameters: net.loss(parameters)[0], 1e-7)
    assert net.loss(at)[1] == pytest.approx(numerical, abs=1e-6)


def test_the_network_is_the_tree_that_it_returns():
    net, scores = network(0, penalty=0)
    at = np.random.default_rng(0).random(len(net.parameters()))
    tree, paths = net.with_parameters(at), {path: path for path in scores}
    first = {atom.fragments[0] for atom in tree.atoms()}
    r = np.array(
        [
            response_of(tree, paths, lambda look, path, i=i: scores[path][i] if look in first else -np.inf)
            for i in range(len(net.labels))
        ]
    )
    entropy = np.logaddexp(0, np.where(net.labels, -r, r))
    assert net.loss(at)[0] == pytest.approx((entropy[:25].mean() + entropy[25:].mean()) / 2)


def test_one_level_is_logistic_regression():
    deep, scores = network(1)
    tree = deep.tree.grafted((1,), deep.tree.children[0])
    columns = np.column_stack([scores[0,], scores[1,]])
    reference = LogisticRegression(C=1 / (0.02 * 60), class_weight="balanced", tol=1e-8)
    reference.fit((columns - columns.mean(0)) / columns.std(0), deep.labels)
    fitted = Network(tree, scores, deep.labels, 0.02).fitted()
    assert fitted.weights == pytest.approx(reference.coef_[0] / columns.std(0), rel=0.02)
