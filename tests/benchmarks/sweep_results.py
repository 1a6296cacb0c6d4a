"""Times everything that reads or writes a run folder, on a usual run and on one ten times as large in one way.

    python tests/benchmarks/sweep_results.py [CASE or JOB ...]

Each job is a process of its own, so its figures include starting Python and opening the folder.
"""

import os
import runpy
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

CASES = {
    "combinations": (1_000, 10_000),
    "splits": (10, 100),
    "targets": (10, 100),
    "samples": (1_000, 10_000),
    "pairs": (1_000_000, 10_000_000),
}
PYTHON = [sys.executable, "-c"]
COMMAND = [*PYTHON, "from patchbench.cli.main import main; main()"]
OPENED = "from patchbench.results import read_run, write_run; run = read_run('a'); "
JOBS = {
    "statistics": [
        *PYTHON,
        OPENED + "[b.ranking(m.name).verdict for b in run.leaderboards for m in b.metrics]",
    ],
    "folder": [*PYTHON, OPENED + "write_run(run, 'copy')"],
    "report": [*COMMAND, "report", "a"],
    "compare": [*COMMAND, "compare", "a", "b"],
    "export": [*COMMAND, "export", "a", "tables", "predictions", "splits"],
    "figures": [*COMMAND, "export", "a", "figures"],
    "import-scores": [*COMMAND, "import-scores", "a", "theirs.csv", "--name", "theirs", "--out", "both"],
    "python": [*PYTHON, "from patchbench import Results; r = Results('a'); r.frame, r.verdict, repr(r)"],
}


def prepare(case, size):
    """Write the runs `a` and `b`, in which every pipeline's results differ, and `theirs.csv`."""
    from patchbench.results import prediction_lines, write_run

    runs = runpy.run_path(str(Path(__file__).parents[1] / "reports" / "made_up.py"))
    budgets, classifiers, settings = {
        "combinations": (range(1, 26), size // 100, {"splits": 3}),
        "splits": ((10,), 25, {"splits": size}),
        "targets": ((10,), 25, {"splits": 3, "paired": False, "units": 2000}),
        "samples": ((10,), 25, {"splits": 3, "paired": False, "units": 2 * size}),
        "pairs": ((10,), 1, {"splits": 1, "units": 2 * round((size / 10) ** 0.5), "shots": 10}),
    }[case]
    run = runs["made_up"](runs["grid"](classifiers=["first"], budgets=budgets), **settings)
    if case == "targets":
        classes = (replace(each, name=f"class-{number}") for number in range(size) for each in run.problems)
        run = replace(run, problems=tuple(classes))
    for seed, name in enumerate("ab"):
        write_run(runs["multiplied"](run, classifiers, seed), name)
    with Path("theirs.csv").open("w", encoding="utf-8") as file:
        for number, board in enumerate(run.leaderboards):
            lines = prediction_lines(run, board, ["direct"])
            header = next(lines)
            file.write("" if number else header)
            file.writelines(lines)


def measure(command, folder):
    """CPU seconds and peak MiB."""
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {command}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def sweep(words):
    os.environ["OMP_NUM_THREADS"] = "1"
    print(f"{'case':<13} {'size':>10}  {'job':<14} {'CPU s':>6} {'MiB':>6}")
    for case in [each for each in CASES if each in words] or CASES:
        for size in CASES[case]:
            with tempfile.TemporaryDirectory() as folder:
                measure([sys.executable, Path(__file__).absolute(), "--prepare", case, str(size)], folder)
                for job in [each for each in JOBS if each in words] or JOBS:
                    seconds, memory = measure(JOBS[job], folder)
                    print(f"{case:<13} {size:>10,}  {job:<14} {seconds:>6.2f} {memory:>6.0f}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--prepare"]:
        prepare(sys.argv[2], int(sys.argv[3]))
    elif unknown := set(sys.argv[1:]) - {*CASES, *JOBS}:
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from: {', '.join([*CASES, *JOBS])}.")
    else:
        sweep(sys.argv[1:])
