"""Rigs for the plugins that take no input: data sets and presets."""

from collections.abc import Mapping

import numpy as np

from patchbench.checks.rig import ALWAYS, Case, Output, Rig
from patchbench.data import open_dataset
from patchbench.errors import DataError, PluginError, Skip, UsageError
from patchbench.planning.experiment import Experiment
from patchbench.planning.grids import Resolver
from patchbench.registry.catalogue import Catalogue
from patchbench.registry.plugin import Choice


class _DeclarationRig(Rig):
    def __init__(self, choice: Choice, catalogue: Catalogue) -> None:
        super().__init__(choice)
        self._catalogue = catalogue

    def inputs(self, case: Case) -> None:
        return None


class DatasetRig(_DeclarationRig):
    promises = (*ALWAYS, "finite_values", "suits_a_task")
    work = "load and check it"
    randomness = "Take a parameter seed with a default, and draw from np.random.default_rng(seed)."
    reference = "lfw-faces"

    def output(self, inputs: None) -> Output:
        self._dataset = open_dataset(self.choice, self._catalogue)
        return [np.array([self._dataset.digest, *(each.name for each in self._dataset.samples)])]

    def own_fault(self, output: Output) -> str | None:
        refusals = []
        for plugin in self._catalogue.of_kind("task"):
            try:
                task = plugin.choose(**self._dataset.settings.get(plugin.name, {})).build()
                task.split(self._dataset, task.problems(self._dataset)[0], np.random.default_rng(0))
            except (Skip, DataError) as refusal:
                refusals += [f"{plugin.name}: {refusal}"] * plugin.traits["automatic"]
            else:
                return None
        return f"No task can run on it ({'; '.join(refusals)}). Give it labels or identities, and enough of each."


class PresetRig(_DeclarationRig):
    promises = ALWAYS
    work = "resolve its names"
    randomness = "Return fixed settings, with a seed among them if you like."

    def output(self, inputs: None) -> Output:
        settings = self.choice.build()()
        if not isinstance(settings, Mapping):
            raise PluginError(f"It returned {settings!r:.80}, not a dictionary with the keys of a TOML file.")
        try:
            resolver = Resolver(Experiment.of(settings), self._catalogue)
            for grid in resolver.grids():
                resolver.metrics(grid.task)
        except UsageError as error:
            raise PluginError(str(error)) from None
        return [np.array(repr(settings))]
