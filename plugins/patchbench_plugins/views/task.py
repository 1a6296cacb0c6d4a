"""The task ``view-identification``: its parameters, and the graph of its stages."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

import patchbench
from patchbench import Choice, Skip, UsageError
from patchbench.arrays import Ints
from patchbench.contracts import Pipeline, Setup
from patchbench.data import Dataset, Split, some, split_identities, units, working_size
from patchbench.errors import unknown_name
from patchbench.evaluation import Truth
from patchbench.stages import ImageStages, PictureStages, Stage, generator, inline, stage
from patchbench_plugins.grid import Side, grid_boxes
from patchbench_plugins.views import steps
from patchbench_plugins.views.contract import LOST, ViewTraining
from patchbench_plugins.views.pairing import match_labels, partners, sweep, view_of

_AREA = 96 * 96
MOST_PLACES = 400
"""Fragments of one size in one image. Consistency compares them all with one another."""
_MODELS = ("unextended", "motion", "consistency")


@patchbench.task(automatic=False)
@dataclass(frozen=True)
class ViewIdentification:
    """Who is this, seen from another side or in another light? Extended fragments decide (Ullman and Epshtein)."""

    gallery: str | int | None = None
    views: tuple[str | int, ...] | str | int | None = None
    size: tuple[Side, Side] | None = None
    sides: tuple[PositiveInt, ...] | None = None
    step: PositiveInt | None = None
    radius: NonNegativeInt | None = None
    sources: Annotated[int, Field(ge=1, le=200)] = 16
    train: int | float = 2 / 3

    axes: ClassVar[Mapping[str, Sequence[Any]]] = {
        "similarity": ["ncc", "dncc"],
        "model": [*_MODELS, *(f"{name}[binary=true]" for name in _MODELS)],
        "selector": ["max-min"],
        "budget": [200, "all"],
        "baseline": ["centred-correlation"],
    }
    metrics: ClassVar[Sequence[str]] = ("rank1", "map", "auc")

    def problems(self, dataset: Dataset) -> Sequence[str]:
        known, gallery = _views(dataset), self.gallery_view(dataset)
        asked = self.views if isinstance(self.views, tuple) else (self.views,)
        wanted = known if self.views is None else list(dict.fromkeys(map(str, asked)))
        for view in sorted(set(wanted) - set(known)):
            raise unknown_name("view", view, known)
        if others := [view for view in wanted if view != gallery]:
            return others
        raise UsageError(f"views must name a view other than the gallery's, {gallery}; got {self.views!r}.")

    def gallery_view(self, dataset: Dataset) -> str:
        known = _views(dataset)
        if len(known) < 2:
            raise Skip("it needs images with identities, from at least two views")
        if self.gallery is not None:
            if str(self.gallery) not in known:
                raise unknown_name("view", str(self.gallery), known)
            return str(self.gallery)
        for view in known:
            if view.casefold() in ("0", "front"):
                return view
        raise Skip(
            f"none of its views ({some(known, 6)}) is 0 or front, so name the gallery's, "
            f"as in view-identification[gallery={known[0]}]"
        )

    def split(self, dataset: Dataset, problem: str, rng: np.random.Generator) -> Split:
        return split_identities(dataset, rng, self.train)

    def plan(self, dataset: Dataset, problem: str, split: Split, seed: int) -> "ViewPlan":
        return ViewPlan(self, dataset, problem, split, seed)


class ViewPlan:
    """One view against the gallery's, on one split."""

    def __init__(
        self, task: ViewIdentification, dataset: Dataset, view: str, split: Split, seed: int
    ) -> None:
        self.dataset, self.split, self.seed = dataset, split, seed
        front, size = task.gallery_view(dataset), task.size or working_size(dataset, _AREA)
        step = task.step or max(2, round(np.sqrt(size[0] * size[1]) / 24) * 2)
        sides = task.sides or (2 * step, 3 * step, 4 * step)
        self.radius = 3 * step // 2 if task.radius is None else task.radius
        self.images = ImageStages(dataset, size)
        views = np.array([view_of(each) for each in dataset.samples])
        self.queries, self.gallery = (split.test[views[split.test] == each] for each in (view, front))
        self.train = split.train[np.isin(views[split.train], (view, front))]
        self.in_gallery = views[self.train] == front
        samples = [dataset.samples[index] for index in self.train]
        self.identities = np.unique([str(each.identity) for each in samples], return_inverse=True)[1]
        self.partners = partners(samples)
        labels, unit = match_labels(dataset, self.queries, self.gallery), units(dataset)
        seen = len(set(self.identities[self.partners != LOST])), np.count_nonzero((labels == 1).any(axis=1))
        if seen[0] < 3 or not seen[1]:
            raise Skip(
                f"too few identities are seen in both {front} and {view}: {seen[0]} in training, which needs 3, "
                f"and {seen[1]} test queries"
            )
        self.truths = {
            "all": Truth(labels, self.queries, unit[self.queries], self.gallery, unit[self.gallery])
        }
        self.sources, boxes = self._draw_sources(task.sources), _boxes(size, sides, step)
        self.candidates = np.column_stack(
            [self.sources.repeat(len(boxes)), np.tile(boxes, (len(self.sources), 1))]
        )
        worked_out = {"gallery": front, "size": size, "sides": sides, "step": step, "radius": self.radius}
        self.settings = asdict(task) | worked_out
        self.protocol = (
            f"Images were resized to {size[0]}×{size[1]} px. The gallery was the view {front}, and no identity was in "
            f"both training and test. {len(self.candidates):,} fragments of {min(sides)} to {max(sides)} px were cut "
            f"from training images of that view, and each was sought within {self.radius} px of its own place. A match "
            "from the query's own sequence did not count wherever another sequence had one. The budget 'all' is every "
            "extended fragment."
        )
        self._learning, self._extended = cache(self._learn), cache(self._extend)

    def pipeline(self, setup: Setup) -> Pipeline:
        pictures, training = self._learning(setup.similarity)
        shared: dict[str, Any] = {
            "extended": self._extended(setup.similarity, setup.model),
            "training": training,
        }
        chosen = None
        if setup.budget != "all":
            chosen = stage(
                steps.select_extended,
                blame=setup.selector,
                share=1,
                selector=setup.selector,
                budget=setup.budget,
                seed=self.seed,
                **shared,
            )
        patterns = stage(
            steps.activate_fragments,
            blame=setup.model,
            chosen=chosen,
            queries=pictures.take(self.queries),
            gallery=pictures.take(self.gallery),
            matcher=pictures.matcher,
            **shared,
        )
        binary = {**setup.model.plugin.parameters, **setup.model.parameters}.get("binary", False)
        answer = stage(steps.compare_patterns, blame=setup.model, patterns=patterns, binary=binary)
        shown = stage(steps.show_extended, blame=setup.model, chosen=chosen, **shared)
        return Pipeline(answer, {shown: ("similarity", "model", "selector", "budget")})

    def baseline(self, baseline: Choice) -> Pipeline:
        take = self.images.take
        return Pipeline(
            stage(
                steps.identify_by_baseline,
                blame=baseline,
                baseline=baseline,
                training=(take(self.train[~self.in_gallery]), take(self.train[self.in_gallery])),
                queries=take(self.queries),
                gallery=take(self.gallery),
            )
        )

    def _draw_sources(self, count: int) -> Ints:
        """Every identity gives one source before any gives a second."""
        able = generator(self.seed, "sources").permutation(
            np.flatnonzero(self.in_gallery & (self.partners != LOST))
        )
        turns = defaultdict[int, Iterator[int]](itertools.count)
        earlier = [next(turns[identity]) for identity in self.identities[able].tolist()]
        return np.sort(able[np.argsort(earlier, kind="stable")[:count]])

    def _learn(self, similarity: Choice) -> tuple[PictureStages, Any]:
        pictures, sweeps = PictureStages(self.images, similarity, self.train), {}
        for source in self.sources.tolist():
            ends = (self.dataset.samples[self.train[each]] for each in (source, self.partners[source]))
            if len(frames := sweep(self.dataset, self.split.train, *ends)) > 1:
                sweeps[source] = self.images.take(frames)
        return pictures, inline(
            ViewTraining,
            pictures=pictures.take(self.train),
            identities=self.identities,
            in_gallery=self.in_gallery,
            partners=self.partners,
            sweeps=sweeps,
            candidates=self.candidates,
            radius=self.radius,
        )

    def _extend(self, similarity: Choice, model: Choice) -> Stage:
        pictures, training = self._learning(similarity)
        graded = model.plugin.choose(
            **{name: each for name, each in model.parameters.items() if name != "binary"}
        )
        return stage(
            steps.extend_fragments,
            blame=model,
            share=1,
            model=graded,
            training=training,
            matcher=pictures.matcher,
            seed=self.seed,
        )


def _views(dataset: Dataset) -> list[str]:
    """Those of images with an identity. Shorter names come first."""
    found = {view_of(each) for each in dataset.samples if each.identity is not None}
    return sorted((view for view in found if view), key=lambda view: (len(view), view))


def _boxes(size: tuple[int, int], sides: Sequence[int], step: int) -> Ints:
    grids = [grid_boxes(size, side, side, step) for side in dict.fromkeys(sides) if side <= min(size)]
    if not grids:
        raise UsageError(f"Fragments of {min(sides)} px do not fit in a working size of {size[0]}×{size[1]}.")
    if (most := max(map(len, grids))) > MOST_PLACES:
        raise UsageError(
            f"An image would have {most:,} fragments of one size, of at most {MOST_PLACES}. Raise step."
        )
    return np.concatenate(grids)
