import os
import resource
from pathlib import Path

import numpy as np
import pytest

from patchbench.running.cache import CacheError, entries, lease, prune
from patchbench.running.jobs import Job, failure
from patchbench.running.store import Provenance, Store, allow_many_maps

PROVENANCE = Provenance({"key": 1.5}, {})


@pytest.mark.parametrize("size", [0, 3, 100_000])
def test_arrays_come_back_equal_aligned_and_beyond_alteration(tmp_path, size):
    store, array = Store(tmp_path), np.arange(size * 2.0).reshape(-1, 2)
    store.write("key", {"rows": array, "columns": array.T}, PROVENANCE)
    found = store.read("key")
    assert store.verified("key") == PROVENANCE
    np.testing.assert_array_equal(found["columns"], array.T)
    assert found["rows"].flags.aligned
    with pytest.raises(ValueError, match="WRITEABLE"):
        found["rows"].setflags(write=True)


@pytest.mark.parametrize("dtype", ["?", "u1", ">i4", "f2", "c8", "U2", "O", "M8[s]"])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_an_array_keeps_its_type_and_shape(tmp_path, dtype, shape):
    store, array = Store(tmp_path), np.ones(shape, int).astype(dtype)
    store.write("key", array, PROVENANCE)
    np.testing.assert_array_equal(store.read("key"), array, strict=True)


def test_any_damaged_byte_is_noticed(tmp_path):
    store = Store(tmp_path)
    store.write("key", np.arange(5), PROVENANCE)
    whole = Path(store.path("key")).read_bytes()
    for place in range(len(whole)):
        Path(store.path("key")).write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        assert store.verified("key") is None


def test_an_entry_under_another_key_is_not_taken(tmp_path):
    store = Store(tmp_path)
    store.write("key", 1, PROVENANCE)
    Path(store.path("key")).rename(store.path("keys"))
    assert store.verified("keys") is None


def test_an_entry_that_windows_will_not_replace_serves_if_it_is_the_same_result(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    store = Store(tmp_path)
    store.write("key", 1, PROVENANCE)
    monkeypatch.setattr(os, "replace", refuse)
    store.write("key", 1, PROVENANCE)
    with pytest.raises(CacheError, match="Cannot write to the cache"):
        store.write("key", 2, Provenance({}, {"weights": "changed"}))
    assert len(entries(tmp_path)) == 1


def test_an_entry_that_vanishes_during_a_run_is_the_cache_s_fault(tmp_path):
    with pytest.raises(CacheError, match="The same command finishes") as raised:
        Store(tmp_path).read("key")
    assert failure(raised.value, Job(of_plugin=True)).status == "fatal"


def test_more_entries_can_be_held_than_macos_allows_at_first(tmp_path):
    store, limits = Store(tmp_path), resource.getrlimit(resource.RLIMIT_NOFILE)
    store.write("key", np.ones(10_000), PROVENANCE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        allow_many_maps()
        assert np.sum([store.read("key") for _ in range(300)]) == 3e6
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_pruning_takes_the_least_recently_used_and_spares_a_run_in_progress(tmp_path):
    store = Store(tmp_path / "stages")
    for age, key in enumerate(["aa", "bb", "cc", "dd"]):
        store.write(key, 1, PROVENANCE)
        os.utime(store.path(key), (age, age))

    def left():
        return sorted(entry.path[-2:] for entry in entries(tmp_path))

    with lease(tmp_path):
        store.verified("aa")
        prune(tmp_path, 3 * entries(tmp_path)[0].size)
        assert left() == ["aa", "cc", "dd"]
        prune(tmp_path, 0)
        assert left() == ["aa"]
    prune(tmp_path, 0)
    assert left() == []
