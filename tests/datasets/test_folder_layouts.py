import shlex
import unicodedata
from collections import Counter

import numpy as np
import pytest

import patchbench
from patchbench import DataError, PatchbenchError, UsageError
from patchbench.data import (
    Dataset,
    classes,
    open_dataset,
    pair_labels,
    pairing,
    read_images,
    split_identities,
)
from patchbench.data.opening import local_sets

SHOTS = [(car, camera) for car in range(1, 17) for camera in (1, 2)]


def column(dataset, field):
    return Counter(getattr(each, field) for each in dataset.samples)


def problem(dataset):
    """All that a task sees of an identification set."""
    split = split_identities(dataset, np.random.default_rng(0))
    found = pairing(dataset, split.test)
    labels = pair_labels(dataset, found.queries, found.gallery)
    return (
        [each.digest for each in dataset.samples],
        split.train.tolist(),
        found.queries.tolist(),
        labels.tolist(),
    )


@pytest.mark.parametrize(
    ("template", "options"),
    [
        ("cam{1}/{0:03}_45.bmp", ""),
        ("export/all/Camera {1}/{0}.PNG", ""),
        ("cam_{1}/car{0}/frame.tif", ""),
        ("{0}/cam{1}/a.webp", ""),
        ("{0:04}_c{1}s1_000451_03.png", ""),
        ("gate {1}/{0}.png", "[layout=cameras]"),
        ("車{1}-{0} (copy).ppm", "[pattern='車{camera}-{identity} *']"),
        ("{0}_gate{1}.png", "[pattern={identity}_{camera}*]"),
        ("{1}/2026_03_{0}.png", "[pattern={camera}/*_{identity}]"),
        ("x/{1}/IMG_{0}.png", "[pattern='{camera}/IMG_{identity}.png']"),
        ("{1}{0}.png", r"[pattern='(?P<camera>.)(?P<identity>[0-9]+)']"),
    ],
)
def test_every_layout_gives_the_same_problem(write, cars, template, options):
    folder = write(template.format(*shot) for shot in SHOTS)
    expected = open_dataset(Dataset.from_arrays(cars, None, *zip(*SHOTS, strict=True)))
    assert problem(open_dataset(f"{folder}{options}")) == problem(expected)


def test_one_folder_for_each_identity(write):
    dataset = open_dataset(write(f"{'Zoë' * car}/{camera}.png" for car, camera in SHOTS))
    assert set(column(dataset, "identity").values()) == {2} and dataset.cameras == ()


def test_class_folders_among_clutter(write):
    folder = write(
        [
            f"{label}/{i}.{suffix}"
            for label in ("cars", "background/city")
            for i, suffix in enumerate(["JPG", "png"] * 4)
        ],
        "cars [2026]",
    )
    for name in (
        "cars/._0.JPG",
        ".DS_Store",
        "cars/Thumbs.db",
        "__MACOSX/cars/1.png",
        "cars/.cache/1.png",
        "notes.txt",
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"\0\5\26\7")
    (folder / "cars" / "loop").symlink_to(folder)
    for wanted in ("cars [2026]", "cars [2026]/", "cars [2026][positive=cars]", folder):
        dataset = open_dataset(wanted)
        assert (dataset.name, column(dataset, "label")) == ("cars [2026]", {"cars": 8, "background": 8})
        assert "Left out 1 other file (.txt)." in dataset.notes


@pytest.mark.parametrize("template", ["{part}/{label}/{i}.png", "{label}/{part}/{i}.png"])
def test_class_folders_with_a_split(write, template):
    names = (
        template.format(part=part, label=label, i=i)
        for part in ("Train", "val", "test")
        for label in ("cat", "dog")
        for i in range(5)
    )
    dataset = open_dataset(folder := write(names))
    assert column(dataset, "split") == {"train": 10, "test": 10}
    assert classes(dataset) == ["cat", "dog"] and "Left out 10 validation images." in dataset.notes
    assert column(open_dataset(f"{folder}[split=random]"), "split") == {None: 20}


@pytest.mark.parametrize(
    "parts", [("Training", "Test Set"), ("seg_train", "seg_test"), ("train2017", "val2017")]
)
def test_parts_may_have_longer_names(write, parts):
    dataset = open_dataset(
        write(f"{part}/{label}/{i}.png" for part in parts for label in ("cat", "dog") for i in range(4))
    )
    assert column(dataset, "split") == {"train": 8, "test": 8} and classes(dataset) == ["cat", "dog"]


@pytest.mark.parametrize("labels", [["train_station", "test_tube"], ["train", "gallery", *"abcdefgh"]])
def test_classes_are_not_taken_for_parts(write, labels):
    folder = write(f"{label}/{label}{i}.png" for label in labels for i in range(3))
    assert classes(open_dataset(f"{folder}[layout=classes]")) == sorted(labels)


def test_a_class_spelt_two_ways_is_refused(write):
    folder = write(
        f"{place}/{i}.png" for place in ("train/cat", "train/dog", "test/Cat", "test/Dog") for i in "ab"
    )
    with pytest.raises(DataError, match=r"train/cat/a\.png, its \w+: 'cat' differs from 'Cat'"):
        open_dataset(folder)


def test_subfolders_of_a_class_can_be_groups(write):
    folder = write(
        f"{label}/{label}{video}/{i}.png" for label in ("ok", "bad") for video in "ab" for i in "xy"
    )
    assert any("{label}/{group}/*" in note for note in open_dataset(folder).notes)
    assert set(column(open_dataset(f"{folder}[pattern={{label}}/{{group}}/*]"), "group").values()) == {2}


def test_a_name_that_a_pattern_reads_two_ways_is_refused(write):
    folder = write(["car_01_cam1.png"])
    with pytest.raises(DataError, match="does not fit"):
        open_dataset(f"{folder}[pattern={{identity}}_{{camera}}]")
    assert open_dataset(f"{folder}[pattern={{identity}}_cam{{camera}}]").samples[0].identity == "car_01"


def test_the_cache_is_no_data_set_where_windows_keeps_it(write, monkeypatch, tmp_path):
    write(["mine/a.png", "Cache/a.png"], "data folder")
    monkeypatch.setenv("PATCHBENCH_CACHE", str(tmp_path / "data folder" / "Cache"))
    assert local_sets() == ["mine"]


def test_a_class_may_be_called_train(write):
    dataset = open_dataset(write(f"{label}/{label}{i}.png" for label in ("train", "bus") for i in range(6)))
    assert classes(dataset) == ["bus", "train"] and column(dataset, "split") == {None: 12}


@pytest.mark.parametrize(
    ("names", "readings"),
    [
        ([f"{side}/{i}.png" for side in ("north", "south") for i in range(8)], ["classes", "cameras"]),
        ([f"{n}/{n}-{i}.png" for n in range(5) for i in range(6)], ["classes", "identities"]),
        ([f"{kind}/{i}_c1_0.png" for kind in ("bus", "van") for i in range(4)], ["market", "classes"]),
    ],
)
def test_two_readings_are_never_guessed_between(write, names, readings):
    folder = write(names, "Zoë's $HOME")
    with pytest.raises(DataError, match="2 ways") as caught:
        open_dataset(folder)
    offered = [shlex.split(line.partition("  if ")[0])[1] for line in str(caught.value).splitlines()[1:]]
    for wanted, reading in zip(offered, readings, strict=True):
        assert open_dataset(wanted).notes[0].startswith(f"Read as layout={reading}")


def test_market_rules(write):
    names = [
        "bounding_box_train/0002_c1s1_000451_03.jpg",
        "query/0001_c1s1_001051_00.jpg",
        "gt_bbox/0001_c1s1_1_00.jpg",
    ]
    gallery = {"0001_c1s1": -1, "0001_c2s1": 1, "0003_c2s1": 0, "0000_c3s1": 0, "-1_c1s1": None}
    dataset = open_dataset(write(names + [f"bounding_box_test/{each}_000001_01.jpg" for each in gallery]))
    found = pairing(dataset, [i for i, each in enumerate(dataset.samples) if each.split != "train"])
    (labels,) = pair_labels(dataset, found.queries, found.gallery)
    assert {
        dataset.samples[i].name[18:27]: label for i, label in zip(found.gallery, labels, strict=True)
    } == {name: label for name, label in gallery.items() if label is not None}
    assert column(dataset, "distractor")[True] == 1


def test_veri_queries_are_also_in_its_gallery(write):
    folder = write(
        [
            "image_train/0001_c001_00016450_0.jpg",
            "image_query/0002_c002_00030600_0.jpg",
            "image_test/0002_c003_00084280_0.jpg",
        ]
    )
    (folder / "image_test/0002_c002_00030600_0.jpg").hardlink_to(
        folder / "image_query/0002_c002_00030600_0.jpg"
    )
    dataset = open_dataset(folder)
    assert column(dataset, "split") == {"train": 1, "query": 1, "gallery": 2} and not dataset.warnings


def test_options_adjust_one_camera(write, cars):
    folder = write(f"cam{camera}/{car}.png" for car, camera in SHOTS)
    dataset = open_dataset(
        f"{folder}[mirror=cam2,query_camera=cam2]", options={"crop": {"cam2": [4, 2, 40, 20]}}
    )
    images = dict(
        zip((each.name for each in dataset.samples), read_images(dataset.samples, None), strict=True)
    )
    np.testing.assert_array_equal(images["cam1/1.png"], cars[0])
    np.testing.assert_array_equal(images["cam2/1.png"], cars[1][2:22, 4:44][:, ::-1])
    assert {dataset.samples[i].camera for i in pairing(dataset, range(32)).queries} == {"cam2"}


def test_names_are_composed_and_numbers_may_be_labels(write):
    folder = write(
        f"{label}/{label}{i}.png" for label in (unicodedata.normalize("NFD", "café"), "1") for i in range(4)
    )
    for form in ("NFC", "NFD"):
        assert classes(open_dataset(folder, options={"positive": unicodedata.normalize(form, "café")})) == [
            "café"
        ]
    dataset = open_dataset(f"{folder}[positive=1,search=everywhere]")
    assert classes(dataset) == ["1"] and dataset.settings["fragment-classification"]["radius"] == "everywhere"


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("vehicle", "Did you mean 'vehicles'"),
        ("absent/photos[layout=classes]", "no folder or manifest at absent/photos"),
        ("photos[layot=classes]", "Did you mean 'layout'"),
        ("photos[layout=camera]", "Did you mean 'cameras'"),
        ("photos[query_camera=cam3]", "Known: cam1, cam2"),
        ("photos[crop=(1,2,3)]", r"got \(1, 2, 3\)"),
        ("photos[search=yes]", "near or everywhere, got 'yes'"),
        ("photos[pattern='{id}']", "Unknown field"),
        ("photos[pattern='x{identity}']", "does not fit 32 images"),
        ("photos[pattern='{camera}{identity}']", "where one field ends"),
        ("photos/cam1", "Nothing tells the images"),
        ("photos/cam1/1.png", "neither a folder"),
        ("generated-cars[perspective=9]", "got 9"),
        ("", "Unknown data set"),
    ],
)
def test_a_wrong_call_says_what_to_fix(write, wanted, message):
    write(f"cam{camera}/{car}.png" for car, camera in SHOTS)
    with pytest.raises((UsageError, DataError), match=message):
        open_dataset(wanted)


def test_a_folder_in_the_data_folder_and_a_function_open_by_name(write, cars):
    write((f"cam{camera}/{car}.png" for car, camera in SHOTS), "data folder/mine")

    @patchbench.dataset
    def theirs(count: int = 2):
        return Dataset.from_arrays(cars[:count])

    assert open_dataset("mine[query_camera=cam2]").name == "mine"
    assert open_dataset(theirs, options={"count": 3}).name == "theirs[count=3]"


def test_fuzzed_names_give_a_data_set_or_a_clear_error(write):
    words = [
        "train",
        "test",
        "query",
        "cam1",
        "cam2",
        "007",
        "_",
        "-1_c1s1_1",
        "0000_c2s1_1",
        "[a]",
        "é",
        "猫 ",
        "\udcff",
        "a\nb",
        "{x}",
        "*",
        "a.png",
        "background",
    ]
    outcomes = Counter()
    for seed in range(80):
        rng = np.random.default_rng(seed)
        levels = [rng.choice(words, rng.integers(1, 4)) for _ in range(rng.integers(0, 4))]
        names = {
            "/".join(
                [
                    *(rng.choice(level) for level in levels if rng.random() < 0.95),
                    f"{rng.choice(words)}_{i}.png",
                ]
            )
            for i in range(6)
        }
        option = rng.choice(
            [
                "",
                "",
                "[layout=classes]",
                "[layout=cameras]",
                "[layout=identities]",
                "[layout=market]",
                "[pattern='{label}_{frame}']",
            ]
        )
        try:
            dataset = open_dataset(f"{write(sorted(names), str(seed))}{option}")
        except PatchbenchError as error:
            outcomes["error"] += bool(str(error).encode())
        else:
            outcomes["read"] += bool("".join(dataset.notes).encode())
    assert outcomes["read"] > 20 and outcomes.total() == 80
