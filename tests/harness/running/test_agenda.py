import random

from patchbench.running.agenda import Agenda


def test_the_first_of_a_kind_goes_alone_unless_a_worker_would_idle():
    kinds = {"a1": "a", "a2": "a", "a3": "a", "b1": "b", "b2": "b"}
    agenda = Agenda(kinds, dict.fromkeys(kinds, ()))
    assert [agenda.take(idle=False) for _ in range(3)] == ["a1", "b1", None]
    assert agenda.take(idle=True) == "a2"
    agenda.complete("b1")
    assert [agenda.take(idle=False) for _ in range(2)] == ["b2", None]


def test_what_the_first_of_a_kind_needs_goes_early():
    agenda = Agenda(
        {"a1": "a", "a2": "a", "a3": "a", "b1": "b"}, {"a1": [], "a2": [], "a3": [], "b1": ["a3"]}
    )
    order = []
    while key := agenda.take(idle=True):
        order.append(key)
        agenda.complete(key)
    assert order == ["a1", "a3", "b1", "a2"]


def test_every_stage_runs_once_after_its_needs_or_is_abandoned_once():
    for seed in range(200):
        rng, keys = random.Random(seed), [str(number) for number in range(30)]
        needs = {
            key: rng.sample(["cached", *keys[:n]], min(n, rng.randrange(3))) for n, key in enumerate(keys)
        }
        failing = set(rng.sample(keys, 3))
        agenda = Agenda({key: rng.randrange(4) for key in keys}, needs)
        done, ended, running = {"cached"}, [], []
        while True:
            while len(running) < 4 and (key := agenda.take(idle=len(running) < 2)):
                assert done.issuperset(needs[key])
                running.append(key)
            if not running:
                break
            ended.append(key := running.pop(rng.randrange(len(running))))
            if key in failing:
                ended += agenda.abandon(key)
            else:
                done.add(key)
                agenda.complete(key)
        assert sorted(ended) == sorted(keys)
        assert all((key in done) == (key not in failing and done.issuperset(needs[key])) for key in keys)
