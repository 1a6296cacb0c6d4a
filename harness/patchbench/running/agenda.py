"""The order in which stages start."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from heapq import heappop, heappush


class Agenda:
    """Of the stages whose `needs` are met, the earliest in `kinds` goes first.

    That finishes cells one after another, so an interrupted run has whole cells to show. But the first stage of each
    kind goes as soon as it can, and alone while there is other work: it may compile kernels, which the rest of its
    kind then find on disk. A plugin's error also shows early that way.
    """

    def __init__(self, kinds: Mapping[str, Hashable], needs: Mapping[str, Iterable[str]]) -> None:
        """In `kinds`, a stage comes after those that it needs."""
        unmet = {key: kinds.keys() & set(needs[key]) for key in kinds}
        early = set({kinds[key]: key for key in reversed(list(kinds))}.values())
        self._dependants = defaultdict(list)
        for key in reversed(unmet):
            if key in early:
                early |= unmet[key]
            for need in unmet[key]:
                self._dependants[need].append(key)
        order = sorted(kinds, key=lambda key: key not in early)
        self._kinds = kinds
        self._places = {key: (place, key) for place, key in enumerate(order)}
        self._unmet = {key: len(unmet[key]) for key in kinds}
        self._ready = [self._places[key] for key in order if not unmet[key]]
        self._tried: set[Hashable] = set()
        self._held: dict[Hashable, list[tuple[int, str]]] = {}

    def take(self, idle: bool) -> str | None:
        """The next stage to start, if any. One that is held back goes too if a worker would be `idle`."""
        while self._ready:
            place = heappop(self._ready)
            kind = self._kinds[place[1]]
            if kind not in self._held:
                if kind not in self._tried:
                    self._held[kind] = []
                return place[1]
            heappush(self._held[kind], place)
        held = min(filter(None, self._held.values()), default=None) if idle else None
        return heappop(held)[1] if held else None

    def complete(self, key: str) -> None:
        self._release(self._kinds[key])
        for dependant in self._dependants.pop(key, ()):
            self._unmet[dependant] -= 1
            if not self._unmet[dependant]:
                heappush(self._ready, self._places[dependant])

    def abandon(self, key: str) -> Iterator[str]:
        """The stages that the failure of `key` newly rules out."""
        self._release(self._kinds[key])
        pending = self._dependants.pop(key, [])
        while pending:
            if self._unmet[dependant := pending.pop()] > 0:
                self._unmet[dependant] = -1
                pending += self._dependants.pop(dependant, ())
                yield dependant

    def _release(self, kind: Hashable) -> None:
        self._tried.add(kind)
        for place in self._held.pop(kind, ()):
            heappush(self._ready, place)
