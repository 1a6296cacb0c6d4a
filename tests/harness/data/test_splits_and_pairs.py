from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from patchbench import Skip, UsageError
from patchbench.data import (
    Dataset,
    Sample,
    classes,
    pair_labels,
    pairing,
    split_class,
    split_identities,
    units,
)


def dataset(rows, **fields):
    return Dataset(
        "test", tuple(Sample(str(i), None, digest=str(i), **row) for i, row in enumerate(rows)), **fields
    )


def labelled(**counts):
    return dataset({"label": label} for label, count in counts.items() for _ in range(count))


def seen(identities, cameras="ab", each=1, **fields):
    return dataset(
        ({"identity": str(i), "camera": c} for i in range(identities) for c in cameras for _ in range(each)),
        **fields,
    )


def tally(data, indices, field="label"):
    return Counter(getattr(data.samples[i], field) for i in indices)


def rng(seed=0):
    return np.random.default_rng(seed)


def test_which_classes_are_judged():
    assert classes(labelled(b=1, a=1, Background=1)) == ["a", "b"]
    assert classes(labelled(ok=1, defect=1)) == ["defect", "ok"]
    assert classes(replace(labelled(ok=1, defect=1), positive=("defect",))) == ["defect"]
    assert classes(dataset([{"label": "a"}, {"label": "scene", "objects": ()}])) == []


def test_half_trains_up_to_a_cap_with_as_many_of_the_background():
    data = labelled(face=400, car=61, background=500)
    split = split_class(data, "face", rng())
    assert tally(data, split.train) == {"face": 150, "background": 150}
    assert tally(data, split.test) == {"face": 250, "background": 350}
    assert tally(data, split_class(data, "car", rng()).train) == {"car": 30, "background": 30}


def test_the_rest_is_drawn_in_strata_and_never_used_up():
    data = labelled(a=40, b=150, c=50)
    assert tally(data, split_class(data, "a", rng()).train) == {"a": 20, "b": 15, "c": 5}
    data = labelled(ok=190, defect=10)
    assert tally(data, split_class(data, "ok", rng()).test) == {"ok": 95, "defect": 5}


@pytest.mark.parametrize("seed", range(20))
def test_groups_stay_whole_whatever_they_hold(seed):
    random = rng(seed)
    count = random.choice([4, 12, 80])
    data = dataset(
        {"label": random.choice(list("aab")), "group": str(random.integers(count))} for _ in range(400)
    )
    split = split_class(data, "a", random, most=40)
    assert not tally(data, split.train, "group").keys() & tally(data, split.test, "group").keys()
    assert 20 <= tally(data, split.train)["a"] <= 40 and tally(data, split.train)["b"] <= 40


def test_a_given_split_is_used_whole():
    data = dataset({"label": "ab"[i % 2], "split": "train" if i < 400 else "test"} for i in range(410))
    split = split_class(data, "a", rng())
    assert split.train.tolist() == list(range(400)) and split.test.tolist() == list(range(400, 410))


def test_too_few_gives_a_reason():
    with pytest.raises(Skip, match="1 of 'a'"):
        split_class(labelled(a=3, b=30), "a", rng())
    with pytest.raises(Skip, match="up to 9 images"):
        split_class(dataset({"label": label, "group": label} for label in "ab" * 9), "a", rng())
    with pytest.raises(Skip, match="test set would hold 0 seen by two cameras, of 20"):
        split_identities(seen(20), rng(), 130)
    with pytest.raises(Skip, match="0 seen twice"):
        split_identities(seen(20, "a"), rng())
    with pytest.raises(UsageError, match=r"got 2\.5"):
        split_identities(seen(20), rng(), 2.5)


@pytest.mark.parametrize("seed", range(5))
def test_identities_are_disjoint_exact_in_number_and_stratified(seed):
    rows = [
        {"identity": str(i), "camera": c, "subset": "hard" if i < 32 else None}
        for i in range(217)
        for c in "ab"
    ]
    data = dataset([*rows, {"identity": "0", "camera": "b", "distractor": True}])
    split = split_identities(data, rng(seed), 130)
    assert len(split.train) == 260 and len(split.test) == 175 and split.test[-1] == 434
    assert not set(units(data)[split.train]) & set(units(data)[split.test])
    assert tally(data, split.test, "subset")["hard"] in (24, 26)


def test_units_join_identities_through_groups():
    rows = [("x", None), ("y", "g"), ("z", None), ("x", "g"), (None, None), (None, None)]
    assert units(dataset({"identity": i, "group": g} for i, g in rows)).tolist() == [0, 0, 1, 0, 2, 3]


@pytest.mark.parametrize(
    ("data", "queries", "gallery"),
    [
        (seen(2, "ba"), [1, 3], [0, 2]),
        (seen(2, "abc"), range(6), range(6)),
        (seen(2, "abc", query_camera="c"), [2, 5], [0, 1, 3, 4]),
        (seen(2, [None], each=2), range(4), range(4)),
        (dataset({"identity": "x", "view": view} for view in ("front", "side")), [0], [1]),
        (dataset({"identity": "x", "camera": "a", "split": s} for s in ("gallery", "query")), [1], [0]),
    ],
)
def test_who_queries_whom(data, queries, gallery):
    found = pairing(data, range(len(data.samples)))
    assert (found.queries.tolist(), found.gallery.tolist()) == (list(queries), list(gallery))


def test_distractors_are_only_in_the_test_gallery():
    data = dataset({"identity": "x", "camera": c, "distractor": c == "c"} for c in "abc")
    assert pairing(data, range(3)).queries.tolist() == [0, 1]
    assert pairing(data, range(3)).gallery.tolist() == [0, 1, 2]
    assert pairing(data, range(3), training=True).gallery.tolist() == [0, 1]


@pytest.mark.parametrize("cameras", ["a", "abc"])
def test_pair_labels_follow_the_rules(cameras):
    random = rng()
    data = dataset(
        {"identity": str(random.integers(6)), "camera": random.choice(list(cameras)), "distractor": i > 34}
        for i in range(40)
    )

    def expected(query, other):
        if other.distractor or query.identity != other.identity:
            return 0
        return -1 if query is other or (len(cameras) > 1 and query.camera == other.camera) else 1

    found = pairing(data, range(40))
    labels = pair_labels(data, found.queries, found.gallery)
    assert labels.dtype == np.int8
    assert labels.tolist() == [
        [expected(data.samples[q], data.samples[g]) for g in found.gallery] for q in found.queries
    ]
