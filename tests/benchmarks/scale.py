"""One pipeline with 10 patches against a large gallery, and against one with a tenth of the pairs.

Run as a script. It prints the processor time for each pair, and the peak memory of all the run's processes.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from os import environ
from pathlib import Path

import psutil

PIPELINE = (
    "--similarity sift --selector cmi --classifier likelihood-ratio --budget 10 --baseline none --splits 1"
)
PATCHBENCH = Path(sys.executable).with_name("patchbench")
TRAIN = 130


def measure(queries, gallery, folder):
    dataset = f"generated-cars[identities={queries + TRAIN},train={TRAIN},distractors={gallery - queries}]"
    environment = environ | {"PATCHBENCH_CACHE": folder}
    subprocess.run(
        [PATCHBENCH, "data", "check", dataset], env=environment, check=True, stdout=subprocess.DEVNULL
    )
    command = [PATCHBENCH, "run", "--dataset", dataset, *PIPELINE.split(), "--out", f"{folder}/{queries}"]
    run, started, peak, spent = psutil.Popen(command, env=environment), time.monotonic(), 0, {}
    while run.poll() is None:
        with suppress(psutil.Error):
            family = [run, *run.children()]
            peak = max(peak, sum(each.memory_info().rss for each in family))
            spent |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
        time.sleep(0.05)
    assert run.returncode == 0
    seconds = sum(spent.values())
    return (
        f"{queries:,} × {gallery:,}: {time.monotonic() - started:.0f} s, {seconds:.0f} s of processor time, "
        f"{1e6 * seconds / queries / gallery:.1f} µs a pair, {peak / 2**30:.2f} GiB"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure(20, 200, folder)  # Compiles.
        print(measure(316, 3162, folder), measure(1000, 10_000, folder), sep="\n")
