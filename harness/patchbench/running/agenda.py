"""The order in which stages start."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from heapq import heappop, heappush


class Agenda:
    """Of the stages whose `needs` are met, the earliest in `kinds` goes first.

    That finishes cells one after another, so an interrupted run has whole cells to show. But the first stage of a
    kind goes alone while there is other work: it may compile kernels, which the rest then find on disk.
    """

    def __init__(self, kinds: Mapping[str, Hashable], needs: Mapping[str, Iterable[str]]) -> None:
        self._kinds = kinds
        self._places = {key: (place, key) for place, key in enumerate(kinds)}
        self._dependants = defaultdict(list)
        self._unmet: dict[str, int] = {}
        for key in kinds:
            unmet = kinds.keys() & set(needs[key])
            self._unmet[key] = len(unmet)
            for need in unmet:
                self._dependants[need].append(key)
        self._ready = [self._places[key] for key, count in self._unmet.items() if not count]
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
