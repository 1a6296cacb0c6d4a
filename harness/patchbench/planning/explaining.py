"""Why a cell is not in the cache.

A key is a digest, which cannot say what changed. So each run leaves a note of its ingredients, under their names,
for a later dry run to compare with its own.
"""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from patchbench.data import Dataset
from patchbench.planning.code import digest_of
from patchbench.planning.keys import Keys
from patchbench.planning.problems import PlannedCell, PlannedProblem
from patchbench.registry.plugin import Choice
from patchbench.running.cache import writing_to


class Ingredients:
    def __init__(self, folder: Path, keys: Keys, seed: int) -> None:
        self._folder, self._keys, self._seed = folder / "ingredients", keys, seed
        self._of_dataset, self._of_choice = cache(_describe_dataset), cache(self._describe_choice)
        self._of_problem, self._note = cache(self._describe_problem), cache(self._read_note)
        self._changed = cache(self._find_changes)
        self._remembered: dict[Path, dict[str, str]] = {}

    def remember(self, problems: Iterable[PlannedProblem]) -> None:
        for problem in problems:
            note = self._note(problem)
            note.update(self._of_problem(problem))
            for choice in {choice for cell in problem.cells for choice in cell.entry.choices}:
                note.update(self._of_choice(choice))
        with writing_to(self._folder.parent):
            self._folder.mkdir(parents=True, exist_ok=True)
            for path, note in self._remembered.items():
                path.write_text(json.dumps(note))

    def why_missing(self, problem: PlannedProblem, cell: PlannedCell) -> str:
        if not (before := self._note(problem)):
            return f"{problem.task.plugin.name} has not run on {problem.dataset.name}"
        changed = [name for each in (None, *cell.entry.choices) for name in self._changed(problem, each)]
        if changed:
            return f"{' and '.join(list(dict.fromkeys(changed))[:3])} changed"
        new = [f"the {choice}" for choice in cell.entry.choices if f"the code of the {choice}" not in before]
        if self._split_name(problem) not in before:
            new.append(f"split {problem.number}")
        if new:
            return f"{' and '.join(new)} {'is' if len(new) == 1 else 'are'} new"
        return "not finished before, or pruned since"

    def _read_note(self, problem: PlannedProblem) -> dict[str, str]:
        path = self._folder / digest_of(problem.task.plugin.name, problem.dataset.name)
        if path not in self._remembered:
            try:
                self._remembered[path] = dict(json.loads(path.read_bytes()))
            except (OSError, ValueError, TypeError):
                self._remembered[path] = {}
        return self._remembered[path]

    def _find_changes(self, problem: PlannedProblem, choice: Choice | None) -> list[str]:
        """Among the ingredients of `choice`, or without one of the problem itself."""
        before, now = self._note(problem), self._of_choice(choice) if choice else self._of_problem(problem)
        return [name for name, digest in now.items() if before.get(name, digest) != digest]

    def _describe_problem(self, problem: PlannedProblem) -> dict[str, str]:
        found = {
            "patchbench or its libraries": self._keys.reader.harness.digest,
            **self._of_dataset(problem.dataset),
            "the seed": str(self._seed),
            "the task's parameters": repr(problem.plan and dict(problem.plan.settings)),
            self._split_name(problem): self._keys.of(problem.split),
        }
        for choice in [problem.task, *problem.metrics]:
            found |= self._of_choice(choice)
        return found

    def _describe_choice(self, choice: Choice) -> dict[str, str]:
        packages = {f"the package {each.name}": each.digest for each in self._keys.code(choice).packages}
        return packages | {f"the code of the {choice}": self._keys.of(choice)}

    @staticmethod
    def _split_name(problem: PlannedProblem) -> str:
        return f"split {problem.number} of {problem.name}"


def _describe_dataset(dataset: Dataset) -> dict[str, str]:
    labels = sorted(repr((each.name, each.label, each.identity, each.camera)) for each in dataset.samples)
    return {
        "the images": digest_of(*(each.digest for each in dataset.samples)),
        "the labels": digest_of(*labels),
    }
