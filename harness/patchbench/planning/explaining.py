"""Why a cell is not in the cache.

A key is a digest, which cannot say what changed. So each run leaves a note of its ingredients, under their names,
for a later dry run to compare with its own.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from patchbench.planning.code import digest_of
from patchbench.planning.keys import Keys
from patchbench.planning.problems import PlannedCell, PlannedProblem
from patchbench.registry.plugin import Choice


class Ingredients:
    def __init__(self, cache: Path, keys: Keys, seed: int) -> None:
        self._folder, self._keys, self._seed = cache / "ingredients", keys, seed
        self._of_problem: dict[PlannedProblem, dict[str, str]] = {}
        self._of_choice: dict[Choice, dict[str, str]] = {}
        self._remembered: dict[Path, dict[str, str]] = {}

    def remember(self, problems: Iterable[PlannedProblem]) -> None:
        for problem in problems:
            note = self._note(problem)
            for cell in problem.cells:
                note.update(self._of(problem, cell))
        self._folder.mkdir(parents=True, exist_ok=True)
        for path, note in self._remembered.items():
            path.write_text(json.dumps(note))

    def why_missing(self, problem: PlannedProblem, cell: PlannedCell) -> str:
        before, now = self._note(problem), self._of(problem, cell)
        if not before:
            return f"{problem.task.plugin.name} has not run on {problem.dataset.name}"
        changed = [name for name, digest in now.items() if before.get(name, digest) != digest]
        if changed:
            return f"{' and '.join(changed[:3])} changed"
        new = [f"the {choice}" for choice in cell.entry.choices if f"the code of the {choice}" not in before]
        if self._split_name(problem) not in before:
            new.append(f"split {problem.number}")
        if new:
            return f"{' and '.join(new)} {'is' if len(new) == 1 else 'are'} new"
        return "not finished before, or pruned since"

    def _note(self, problem: PlannedProblem) -> dict[str, str]:
        path = self._folder / digest_of(problem.task.plugin.name, problem.dataset.name)
        if path not in self._remembered:
            try:
                self._remembered[path] = dict(json.loads(path.read_bytes()))
            except (OSError, ValueError, TypeError):
                self._remembered[path] = {}
        return self._remembered[path]

    def _of(self, problem: PlannedProblem, cell: PlannedCell) -> dict[str, str]:
        if problem not in self._of_problem:
            samples = problem.dataset.samples
            labels = sorted(repr((each.name, each.label, each.identity, each.camera)) for each in samples)
            self._of_problem[problem] = {
                "patchbench or its libraries": self._keys.reader.harness.digest,
                "the images": digest_of(*(each.digest for each in samples)),
                "the labels": digest_of(*labels),
                "the seed": str(self._seed),
                "the task's parameters": repr(problem.plan and dict(problem.plan.settings)),
                self._split_name(problem): self._keys.of(problem.split),
            }
        found = dict(self._of_problem[problem])
        for choice in [problem.task, *problem.metrics, *cell.entry.choices]:
            if choice not in self._of_choice:
                packages = self._keys.code(choice).packages
                self._of_choice[choice] = {f"the package {each.name}": each.digest for each in packages}
                self._of_choice[choice][f"the code of the {choice}"] = self._keys.of(choice)
            found |= self._of_choice[choice]
        return found

    @staticmethod
    def _split_name(problem: PlannedProblem) -> str:
        return f"split {problem.number} of {problem.name}"
