import cv2
import numpy as np
import pytest

import patchbench
from patchbench.data import Dataset, Sample, open_dataset
from patchbench_plugins.grid import grid_boxes
from patchbench_plugins.semantic.claims import claims_of_part_3
from patchbench_plugins.views.activations import likeness
from patchbench_plugins.views.baseline import CentredCorrelation
from patchbench_plugins.views.consistency import consistency, with_proximity
from patchbench_plugins.views.motion import track
from patchbench_plugins.views.pairing import match_labels, partners, sweep
from patchbench_plugins.views.task import ViewIdentification


def texture(seed, shape=(48, 72)):
    smooth = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal(shape), (0, 0), 2)
    return (128 + 40 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)


def described(*rows):
    """A data set from rows of identity, view, sequence and frame."""
    names = "identity", "view", "sequence", "frame"
    return Dataset(
        "rows",
        tuple(
            Sample(str(n), texture(n), **dict(zip(names, row, strict=False))) for n, row in enumerate(rows)
        ),
    )


def turning(count, sequences=True):
    """Objects that slide 4 px a frame, so that by the view 45 each fragment is beyond its search radius."""
    samples = (
        Sample(
            f"{identity} {frame}",
            texture(identity)[:, 4 * frame : 4 * frame + 48],
            identity=str(identity),
            view=str(15 * frame),
            sequence=str(identity) if sequences else None,
            frame=frame if sequences else None,
        )
        for identity in range(count)
        for frame in range(4)
    )
    return open_dataset(Dataset("turning", tuple(samples)), options={"duplicates": "exact"})


def test_tracking_follows_a_shift_and_loses_what_leaves_the_image():
    whole = texture(0, (80, 80))
    frames = [whole[n : n + 48, 3 * n : 3 * n + 48] for n in range(5)]
    boxes, followed = track(frames, np.array([[20, 24, 16, 16], [8, 16, 24, 24], [20, 0, 12, 12]]))
    assert boxes[:2].tolist() == [[16, 12, 16, 16], [4, 4, 24, 24]]
    assert followed.tolist() == [True, True, False]
    assert not track([np.zeros((48, 48), np.uint8)] * 2, boxes)[1].any()


def test_consistency_is_a_correlation_from_0_to_1_and_a_constant_pattern_gives_a_half():
    first, second = np.random.default_rng(0).normal(size=(2, 4, 9))
    assert consistency(first, second) == pytest.approx((np.corrcoef(first, second)[:4, 4:] + 1) / 2)
    assert consistency(np.ones((1, 9)), second) == pytest.approx(0.5)


def test_proximity_recovers_a_shift_that_noise_hides_from_consistency_alone():
    corners = grid_boxes((48, 48), 8, 8, 8)[:, :2]
    shifted = (corners[:, None] + [0, 8] == corners).all(axis=2)
    scores = 0.5 + 0.1 * shifted + np.random.default_rng(0).normal(0, 0.1, (6, 36, 36))

    def right(scores):
        return shifted[np.arange(36), scores.argmax(axis=2)][:, shifted.any(axis=1)].mean()

    assert right(scores) < 0.3
    assert right(with_proximity(scores, corners)) > 0.8


def test_patterns_are_compared_by_equal_bits_or_by_correlation():
    queries, gallery = np.random.default_rng(0).normal(size=(2, 3, 20))
    assert likeness(queries, gallery, True) == pytest.approx(
        ((queries[:, None] > 0) == (gallery > 0)).mean(axis=2)
    )
    assert likeness(queries, gallery, False) == pytest.approx(np.corrcoef(queries, gallery)[:3, 3:])


def test_the_baseline_takes_away_what_a_view_adds_to_everyone():
    views = [[texture(n) // 8 + texture(100 + view) // 8 * 7 for n in range(30)] for view in (0, 1)]
    baseline = CentredCorrelation()
    baseline.fit(views[0][:20], views[1][:20])
    assert baseline.compare(views[0][20:], views[1][20:]).diagonal().min() > 0.7


def test_a_match_from_the_same_sequence_counts_only_where_there_is_no_other():
    data = described(
        ("a", "45", "a1"), ("b", "45", "b1"), ("a", "0", "a1"), ("a", "0", "a2"), ("b", "0", "b1")
    )
    assert match_labels(data, np.arange(2), np.arange(2, 5)).tolist() == [[-1, 1, 0], [0, 0, 1]]


def test_partners_share_a_sequence_and_sweeps_run_from_the_gallery_view():
    data = described(
        ("a", "0", "s", 2), ("a", "30", "t", 2), ("a", "30", "s", 0), ("b", "0"), ("a", "15", "s", 1)
    )
    assert partners(data.samples[:4]).tolist() == [2, 0, 0, -1]
    assert sweep(data, np.arange(5), data.samples[0], data.samples[2]).tolist() == [0, 4, 2]
    assert not len(sweep(data, np.arange(5), data.samples[0], data.samples[1]))


def test_the_gallery_is_0_or_front_unless_another_is_named():
    data = described(("a", "front"), ("a", "left"), ("a", "right"))
    assert ViewIdentification().problems(data) == ["left", "right"]
    assert ViewIdentification(gallery="left", views="right").problems(data) == ["right"]
    with pytest.raises(patchbench.UsageError, match="Did you mean 'right'"):
        ViewIdentification(views=("rihgt",)).problems(data)
    with pytest.raises(patchbench.Skip, match=r"gallery=left"):
        ViewIdentification().problems(described(("a", "left"), ("a", "right")))


def test_extended_fragments_identify_what_unextended_ones_cannot(tmp_path):
    results = patchbench.run(
        task="view-identification[views=45]",
        similarity="ncc",
        dataset=turning(30),
        model="unextended,motion,consistency,motion[binary=true],unextended[binary=true]",
        budget="100,all",
        splits=1,
        out=tmp_path,
        quiet=True,
        debug=True,
    )
    table = results.frame.query("metric == 'rank1'")
    assert set(table.target) == {"45"}
    found = table[table.budget == "all"].set_index("model").value
    assert found.drop(["unextended", "unextended[binary=True]"]).min() >= 0.9
    assert found["unextended"] <= 0.4
    board = results.run.leaderboard()
    assert board.entries[board.index("motion 100")].features == 100
    (claims,) = claims_of_part_3(board)
    assert {row[-1] for row in claims.rows if "· all" in row[2]} == {"holds"}
    assert any("binary" in row[2] for row in claims.rows)
    assert {each.exhibit.title for each in board.problems[0].exhibits} == {"Extended fragments across views"}


def test_motion_is_skipped_without_sequences(tmp_path):
    results = patchbench.run(
        task="view-identification[views=15]",
        similarity="ncc",
        dataset=turning(6, sequences=False),
        model="motion",
        budget="all",
        splits=1,
        out=tmp_path,
        quiet=True,
        debug=True,
    )
    entry = results.run.leaderboard().entries[0]
    assert entry.status == "skipped"
    assert "needs sequences" in entry.reason
