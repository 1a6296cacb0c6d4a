import time

import cv2
import pytest
from threadpoolctl import threadpool_limits

RATIOS = pytest.StashKey[list]()


@pytest.fixture
def beside(benchmark, request, monkeypatch):
    """Times patchbench and a peer, one thread each, and returns both answers.

    `share` is the part of the work that a slow peer was given; its time is scaled to the whole.
    """
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)

    def run(ours, theirs, share=1.0, rounds=3):
        times = {ours: [], theirs: []}

        def timed(function):
            start = time.perf_counter()
            answer = function()
            times[function].append(time.perf_counter() - start)
            return answer

        ours()  # Compiles.
        our_answer = benchmark.pedantic(timed, (ours,), rounds=rounds)
        for _ in range(rounds):
            their_answer = timed(theirs)
        own, peer = min(times[ours]), min(times[theirs]) / share
        benchmark.extra_info.update(peer_seconds=peer, ratio=peer / own)
        request.config.stash.setdefault(RATIOS, []).append((request.node.name, own, peer))
        return our_answer, their_answer

    with threadpool_limits(1):
        yield run
    cv2.setNumThreads(threads)


def pytest_terminal_summary(terminalreporter, config):
    if rows := config.stash.get(RATIOS, []):
        terminalreporter.section("time: patchbench, its peer, and the ratio")
        for name, own, peer in rows:
            terminalreporter.line(f"{name:<50}{own * 1e3:>12.3f} ms{peer * 1e3:>14.3f} ms{peer / own:>9.2f}×")
