import subprocess
import sys

SCRIPT = """
import gc, time
from patchbench.stages import clock

clock.stop_clocks_while_loading(lambda loading: None)
gc.disable()
now = [0]
time.perf_counter = lambda: now[0]

class Slow:
    def __del__(self):
        now[0] += 100

with clock.Stopwatch() as watch:
    cycle = Slow()
    cycle.self = cycle
    del cycle
    gc.collect()
    now[0] += 1
print(now[0], round(watch.seconds))
"""


def test_a_collection_of_garbage_is_off_the_clock():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split() == ["101", "1"]
