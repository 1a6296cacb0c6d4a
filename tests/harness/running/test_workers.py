"""Single jobs in a real worker."""

import os
import pickle
import sys
import uuid
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

from patchbench.running.jobs import Job, Session
from patchbench.running.sources import Source, file_digest, harness_digest
from patchbench.running.store import Store
from patchbench.running.worker import Workers
from patchbench.stages import inline

INSTALLED = Path(pytest.__file__).parent
"""It stands for an installed package of plugins."""
MODULES = {
    "slow": "import time; time.sleep(2.5)",
    "filters": "import numpy as np; DRAWN = np.random.rand()",
}


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    """Run an expression as a script's plugin would, and return its value and the files that it read."""
    folder, workers = tmp_path_factory.mktemp("worker"), Workers()
    store = Store(folder / "cache" / "stages")
    sources = {name: Source(str(folder / f"{name}.py"), text.encode()) for name, text in MODULES.items()}
    sources["pytest"] = Source(pytest.__file__, Path(pytest.__file__).read_bytes())
    (folder / "session").write_bytes(pickle.dumps(Session(store, sources, (), harness_digest())))

    def function(expression):
        return eval(f"lambda value=None: ({expression})", {"__name__": "__main__", "np": np})

    def run(expression, value="None", status="ok", **limits):
        pickled = cloudpickle.dumps(inline(function(expression), value=inline(function(value))))
        job = Job(uuid.uuid4().hex, pickled, {"__main__": frozenset()}, session=str(folder / "session"))
        outcome = workers.run(job._replace(**limits))
        assert outcome.status == status, outcome
        return (store.read(job.key), outcome.provenance) if status == "ok" else outcome.cause

    yield run
    workers.stop()


def test_a_slow_import_counts_towards_neither_the_timeout_nor_the_cost(call):
    _, provenance = call("__import__('importlib').import_module('slow').__name__", timeout=2)
    assert sum(provenance.seconds.values()) < 2


def test_draws_from_the_global_generator_are_the_same_on_import_and_on_construction(call):
    drawn = call("np.random.rand()")[0]
    assert call("(value, np.random.rand())", value="np.random.rand()")[0] == (drawn, drawn)
    assert call("(__import__('filters').DRAWN, np.random.rand())")[0] == (drawn, drawn)


def test_what_a_job_sets_does_not_reach_the_next(call):
    call("np.seterr(all='raise'), __import__('os').chdir('/')")
    assert call("np.geterr()['divide'], __import__('os').getcwd()")[0] == ("warn", str(Path.cwd()))


def test_a_filter_of_warnings_does_not_reach_the_next_job(call):
    call("__import__('warnings').simplefilter('error')")
    call("__import__('warnings').warn('Only a warning.')")


def test_a_worker_with_another_patchbench_computes_nothing(call, tmp_path):
    (tmp_path / "session").write_bytes(pickle.dumps(Session(Store(tmp_path), {}, (), "another")))
    assert "differs from the one" in call("1", status="fatal", session=str(tmp_path / "session"))


def test_a_file_that_joins_a_listed_folder_is_noticed(call, tmp_path):
    files = call(f"list(__import__('pathlib').Path({str(tmp_path)!r}).glob('*.npy'))")[1].files
    assert file_digest(f"{tmp_path}/") == files[f"{tmp_path}/"]
    (tmp_path / "new.npy").touch()
    assert file_digest(f"{tmp_path}/") != files[f"{tmp_path}/"]


def test_a_relative_name_is_noted_as_one(call):
    assert "weights.npy" in call("__import__('dbm').whichdb('weights.npy')")[1].files


def test_an_installed_plugin_s_own_data_is_noted_and_a_library_s_is_not(call):
    noted = call(
        f"open({str(INSTALLED / 'py.typed')!r}).close(), open({os.path.relpath(np.__file__)!r}).close()"
    )
    assert str(INSTALLED / "py.typed") in noted[1].files
    assert not [path for path in noted[1].files if "numpy" in path]


def test_compiling_a_kernel_ties_no_result_to_the_files_beside_it(call, tmp_path):
    (tmp_path / "compiling.py").write_text(
        "from patchbench.matching import compiled\none = compiled(lambda: 1)"
    )
    (tmp_path / "other.py").touch()
    value, provenance = call(
        f"__import__('sys').path.append({str(tmp_path)!r}) or __import__('compiling').one()"
    )
    assert value == 1
    assert [path for path in provenance.files if str(tmp_path) in path] == [str(tmp_path / "compiling.py")]


def test_numba_s_own_cache_is_kept_apart_for_each_state_of_the_sources(call):
    assert Path(call("__import__('numba').config.CACHE_DIR")[0]).parent.name == "numba"


def test_a_job_is_not_blamed_for_memory_that_an_earlier_one_kept(call):
    used = call("__import__('psutil').Process().memory_info().rss")[0]
    call("setattr(np, 'hoard', np.ones(1 << 25))")
    assert call("__import__('time').sleep(0.3) or hasattr(np, 'hoard')", memory=used)[0] is False


def test_the_memory_of_a_job_s_own_processes_counts(call):
    used = call("__import__('psutil').Process().memory_info().rss")[0]
    command = [sys.executable, "-c", f"import time; hoard = b'x' * {used}; time.sleep(100)"]
    assert "out of memory" in call(f"__import__('subprocess').call({command})", status="failed", memory=used)
