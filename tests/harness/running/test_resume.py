"""Interruptions, rivals and clusters, with real processes. All must end in the same metrics."""

import re
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil
import pytest

GATED = """
    import ctypes, os, subprocess
    from pathlib import Path
    import numpy as np
    import patchbench

    @patchbench.selector
    def gated(information):
        gate = Path(__file__).with_name("gate")
        if gate.exists():
            subprocess.Popen(["sleep", "1000"])
            gate.with_name(f"waiting-{os.getpid()}").touch()
            ctypes.PyDLL(None).sleep(1000)
        return np.random.permutation(len(information.boxes))
"""
GRID = {
    "plugin": "gated.py",
    "selector": "random,gated",
    "classifier": "likelihood-ratio,logistic",
    "splits": 2,
}


@pytest.fixture(scope="module")
def undisturbed(make_project):
    project = make_project()
    project.write("gated.py", GATED)
    project.run(**GRID)
    assert len(set(project.values().values())) > 4
    return project.values()


@pytest.fixture
def gated(project):
    project.write("gated.py", GATED)
    return project


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def start_until_gate(project, **options):
    """A run, and its worker that is stuck at the gate, which is open to any that come later."""
    (project.folder / "gate").touch()
    # A test run in the background would pass on its deafness to Ctrl-C.
    hearing = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    run = project.start(*project.arguments(**GRID | options), preexec_fn=hearing)
    waiting = wait_for(lambda: list(project.folder.glob("waiting-*")) or run.poll() is not None)
    assert run.poll() is None, run.communicate()[0]
    (project.folder / "gate").unlink()
    return run, psutil.Process(int(waiting[0].name.partition("-")[2]))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stages_to_compute(output):
    return int(re.search(r"(\d+) stages? to compute", output)[1])


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_leaves_no_worker_and_finishes_only_what_is_missing(
    gated, undisturbed, how, status
):
    run, worker = start_until_gate(gated)
    (grandchild,) = worker.children()
    run.send_signal(how)
    output = run.communicate(timeout=60)[0]
    assert run.returncode == status
    assert "Traceback" not in output
    wait_for(lambda: has_ended(worker) and has_ended(grandchild))
    assert 0 < stages_to_compute(gated.run(**GRID)) < stages_to_compute(output)
    assert gated.values() == undisturbed


def test_a_full_disk_is_one_message_and_the_run_resumes(gated, undisturbed):
    gated.run()

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 12, 1 << 12))

    output = gated.command(*gated.arguments(**GRID), status=2, preexec_fn=fill_disk)
    assert "Free some space" in output
    assert "Traceback" not in output
    gated.run(**GRID)
    assert gated.values() == undisturbed


def test_two_runs_share_a_cache_whose_cap_is_zero(gated, undisturbed):
    gated.environment["PATCHBENCH_CACHE_LIMIT"] = "0"
    run, worker = start_until_gate(gated, out="slow")
    gated.run(**GRID, jobs=2)
    gated.command("cache", "clear")
    worker.kill()  # From outside, so its job is given to a new worker.
    output = run.communicate(timeout=240)[0]
    assert run.returncode == 0, output
    assert gated.values() == gated.values("slow") == undisturbed
    assert "0.000 GiB" in gated.command("cache")
    assert not list((gated.cache / "stages").glob("*/*"))


def test_an_edit_during_a_run_does_not_reach_it(gated, undisturbed):
    run, worker = start_until_gate(gated)
    gated.edit("gated.py", "np.random.permutation", "np.arange")
    worker.kill()
    output = run.communicate(timeout=240)[0]
    assert run.returncode == 0, output
    assert gated.values() == undisturbed


@pytest.fixture
def cluster(gated):
    """The address of a real scheduler on loopback, with two workers."""
    from distributed import Client

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [
        ["scheduler", "--port", str(port)],
        *[["worker", address, "--nthreads", "1", "--no-nanny"]] * 2,
    ]
    with ExitStack() as stack:
        for command in commands:
            process = subprocess.Popen(
                [Path(sys.executable).with_name("dask"), *command, *local], stderr=subprocess.DEVNULL
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
        with Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield address


def test_a_cluster_survives_a_lost_worker_and_refuses_an_unfit_one(gated, undisturbed, cluster):
    run, worker = start_until_gate(gated, cluster=cluster, splits=1)
    worker.parent().kill()
    output = run.communicate(timeout=240)[0]
    assert run.returncode == 0, output
    wait_for(lambda: has_ended(worker))
    gated.run(**GRID, cluster=cluster)
    assert gated.values() == undisturbed

    # A package that this machine has and the workers lack.
    site = gated.folder / "site"
    (site / "rare-1.0.dist-info").mkdir(parents=True)
    gated.write("site/rare.py", "")
    gated.write("site/rare-1.0.dist-info/METADATA", "Name: rare\nVersion: 1.0\n")
    gated.write("site/rare-1.0.dist-info/RECORD", "rare.py,,\n")
    gated.edit("gated.py", "import ctypes", "import rare, ctypes")
    gated.environment["PYTHONPATH"] = str(site)
    assert "lacks rare 1.0" in gated.run(**GRID, cluster=cluster, status=2)


def test_a_cluster_whose_file_system_shares_no_locks_is_told_so(tmp_path):
    from patchbench.running.cluster import run_here
    from patchbench.running.jobs import Job

    outcome = run_here(Job(session=str(tmp_path / "session")))
    assert outcome.status == "fatal" and "locks hold across machines" in outcome.cause
