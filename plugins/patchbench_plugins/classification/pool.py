"""The stages that choose fragments: matching the candidates, selecting among them, and refining the chosen."""

from collections.abc import Callable
from functools import cache
from typing import Any

from patchbench import Choice, load_plugin
from patchbench.contracts import Budget, Setup
from patchbench.stages import Stage, inline, stage
from patchbench_plugins.classification import steps
from patchbench_plugins.classification.holistic import Holistic
from patchbench_plugins.classification.parameters import FragmentParameters

SHOWN_BY = "similarity", "model", "selector", "budget"
"""The axes that a refined model's exhibits depend on."""


class Pool:
    """The fragments chosen from one set of candidates.

    For a similarity, `inputs` gives the stage arguments `training` and `matcher`.
    """

    def __init__(
        self, task: FragmentParameters, seed: int, inputs: Callable[[Choice], dict[str, Any]]
    ) -> None:
        self._task, self._seed, self.inputs = task, seed, cache(inputs)
        # Cells that ask with the same choices get the same stage, whose key is then worked out once.
        self._fitted, self._refined = cache(self._fit), cache(self._refine)

    def refined(self, setup: Setup, budget: Budget | None = None) -> Stage:
        """The stage that returns `steps.Refined`, at the cell's own budget unless given another."""
        return self._refined(setup.similarity, setup.model, setup.selector, budget or setup.budget)

    def _fit(self, similarity: Choice, model: Choice) -> Stage:
        fitting = load_plugin("model", Holistic) if fits_as_holistic(model) else model
        return self._learning(steps.match_candidates, similarity, model, model=fitting)

    def _refine(self, similarity: Choice, model: Choice, selector: Choice, budget: Budget) -> Stage:
        fitted = self._fitted(similarity, model)
        selection = stage(
            steps.select_fragments,
            blame=selector,
            share=1,
            selector=selector,
            fitted=fitted,
            budget=budget,
            cap=self._task.cap,
            epsilon=self._task.epsilon,
            seed=self._seed,
        )
        own = inline(steps.with_model, fitted=fitted, model=model) if fits_as_holistic(model) else fitted
        return self._learning(steps.refine_fragments, similarity, model, fitted=own, selection=selection)

    def _learning(
        self, step: Callable[..., Any], similarity: Choice, blame: Choice, **arguments: Any
    ) -> Stage:
        return stage(step, blame=blame, share=1, seed=self._seed, **self.inputs(similarity), **arguments)


def fits_as_holistic(model: Choice) -> bool:
    """Such a fit keeps nothing in the model, so all these models share one matching and one selection."""
    return getattr(model.plugin.target, "fit", None) is Holistic.fit
