"""The promises that a plugin makes, each as a function that raises `Fault` if it is broken, and may return a remark."""

import os
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from unittest import SkipTest

import numpy as np

from patchbench.checks.remote import in_worker, replace_worker
from patchbench.checks.rig import Case, Output, Rig, contents
from patchbench.errors import DataError, PatchbenchError, PluginError, Skip, UsageError

_SYMPTOMS = {
    "no_repeated_selection": r"candidate \d+ twice",
    "inputs_unchanged": r"read-?only|changed an array",
    "works_in_a_worker": r"[Pp]ickl",
    "finite_values": r"\b(NaN|nan|inf)\b|infinit|must be finite",
}
"""The harness holds plugins to their contracts in every run. These words tell which promise its error is about."""
_COPY = "Work on a copy: write x = x - mean, not x -= mean."
_PICKLE = "A worker is a new process: keep locks, open files and sessions out of its state, and make them in each call."


class Fault(AssertionError):
    """A broken promise. The message says what happened, and what to change."""


class Subject:
    """A plugin in its rig, and what came of the ordinary case, which most promises start from."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig

    def output(self, case: Case) -> Output:
        with as_in_a_run():
            return self.rig.output(self.rig.inputs(case))

    def ordinary(self, promise: str, advice: str = "") -> Output:
        """Its output. If there is none, the promise at fault fails, and every other is left unchecked."""
        if not isinstance(error := self._outcome, BaseException):
            return error
        fitting = (name for name, words in _SYMPTOMS.items() if re.search(words, str(error)))
        otherwise = "shapes" if isinstance(error, PluginError) and error.__cause__ is None else "runs"
        broken = next((name for name in fitting if name in self.rig.promises), otherwise)
        if broken != promise:
            raise SkipTest(f"not until {broken} passes")
        raise Fault(f"{_told(error)} {advice}".strip()) from error

    @cached_property
    def _outcome(self) -> Output | BaseException:
        try:
            return self.output("ordinary")
        except (Exception, SystemExit) as error:
            return error


def runs(subject: Subject) -> None:
    """It runs on ordinary inputs."""
    subject.ordinary("runs", f"See docs/plugins.md for what a {subject.rig.choice.plugin.kind} is given.")


def shapes(subject: Subject) -> None:
    """It returns the types and shapes of its contract."""
    subject.ordinary("shapes")


def finite_values(subject: Subject) -> None:
    """It returns neither NaN nor infinity."""
    subject.ordinary("finite_values", "Guard each division, root and logarithm.")


def flat_inputs(subject: Subject) -> str | None:
    """It copes with flat images, constant features and ties."""
    subject.ordinary("flat_inputs")
    advice = "Guard each division by a spread, a norm or a sum, as in x / max(x.std(), 1e-6)."
    return _copes(subject, "flat", advice, (Skip,))


def tiny_inputs(subject: Subject) -> str | None:
    """It copes with tiny images and few samples, or declines them with a reason."""
    subject.ordinary("tiny_inputs")
    advice = "Assume no size, or decline by raising patchbench.Skip with the reason."
    return _copes(subject, "tiny", advice, (Skip, UsageError, DataError))


def repeatable(subject: Subject) -> None:
    """The same inputs and seed give the same output."""
    first = subject.ordinary("repeatable")
    with _blamed("On a second run:", "Keep no state outside the instance."):
        gap = _gap(first, subject.output("ordinary"), 1e-6)
    if gap:
        raise Fault(
            f"Two runs with one seed {gap}. It uses unseeded random numbers, or keeps state between runs. "
            + subject.rig.randomness
        )


def inputs_unchanged(subject: Subject) -> None:
    """It leaves the arrays that it is given as they were."""
    subject.ordinary("inputs_unchanged", _COPY)
    inputs = subject.rig.inputs("ordinary")
    before = contents(inputs)
    with _blamed("", _COPY), as_in_a_run():
        subject.rig.hand_over(inputs)
    if contents(inputs) != before:
        raise Fault(f"It changed an array that it was given. {_COPY}")


def independent_samples(subject: Subject) -> None:
    """No test sample's score depends on another test sample."""
    rig, first = subject.rig, subject.ordinary("independent_samples")
    with _blamed("With some test samples replaced:", "It must score any image."):
        gap = _gap(rig.untouched(first), rig.untouched(subject.output("swapped")), 1e-4)
    if gap:
        _needs_repeatable(subject)
        raise Fault(
            f"When half of the test samples are replaced, the scores of the others {gap}. That leaks the test set. "
            "Learn every mean, spread or rank in fit, and carry nothing from one sample to the next."
        )


def no_repeated_selection(subject: Subject) -> None:
    """It chooses no candidate twice."""
    subject.ordinary(
        "no_repeated_selection", "Rule each out once it is chosen, as with gains[best] = -np.inf."
    )


def works_in_a_worker(subject: Subject) -> None:
    """It can be sent to a worker process, and gives the same output there."""
    rig, here = subject.rig, subject.ordinary("works_in_a_worker", _PICKLE)

    def remote_gap() -> str | None:
        return _gap(here, in_worker(rig.output, inputs=rig.inputs("ordinary")), 1e-4)

    with _blamed("In a worker:", _PICKLE):
        with suppress(PluginError):
            if not remote_gap():
                return
        replace_worker()  # It may hold the plugin's module as it was before an edit.
        gap = remote_gap()
    if gap:
        _needs_repeatable(subject)
        raise Fault(
            f"Its outputs in a worker and in this process {gap}. A worker imports the plugin afresh: "
            "make a parameter of whatever else was set here."
        )


def right_way_up(subject: Subject) -> None:
    """Better means higher, unless it says otherwise."""
    _own(subject, "right_way_up")


def disjoint_splits(subject: Subject) -> None:
    """No image, identity or group both trains and tests."""
    _own(subject, "disjoint_splits")


def suits_a_task(subject: Subject) -> None:
    """Some task can split it."""
    _own(subject, "suits_a_task")


PROMISES: tuple[Callable[[Subject], str | None], ...] = (
    *(runs, shapes, finite_values, no_repeated_selection, right_way_up, disjoint_splits, suits_a_task),
    *(flat_inputs, tiny_inputs, repeatable, inputs_unchanged, independent_samples, works_in_a_worker),
)


@contextmanager
def as_in_a_run() -> Iterator[None]:
    """One thread, as in a worker. Warnings are left out: what they warn of is found by the checks."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        yield


def _copes(subject: Subject, case: Case, advice: str, refusals: tuple[type[Exception], ...]) -> str | None:
    with _blamed(f"On {subject.rig.cases[case]}:", advice):
        try:
            subject.output(case)
        except refusals as refusal:
            return f"It declines: {refusal}"
    return None


def _own(subject: Subject, promise: str) -> None:
    output = subject.ordinary(promise)
    with _blamed("", ""):
        fault = subject.rig.own_fault(output)
    if fault:
        raise Fault(fault)


def _needs_repeatable(subject: Subject) -> None:
    try:
        repeatable(subject)
    except Fault:
        raise SkipTest("not until repeatable passes") from None


@contextmanager
def _blamed(where: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise Fault(f"{where} {_told(error)} {advice}".strip()) from error


def _told(error: BaseException) -> str:
    """The error as a sentence, with the last line that it passed outside the harness and the libraries."""
    harness = f"{Path(__file__).parents[1]}{os.sep}"
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    outside = [each for each in frames if not each.filename.startswith((harness, "<frozen"))]
    own = [each for each in outside if not each.filename.startswith((sys.prefix, sys.base_prefix))]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    kind = "" if isinstance(error, PatchbenchError) else f"It raised {type(error).__name__}: "
    return f"{kind}{str(error).strip().removesuffix('.')}{place}."


def _gap(first: Output, second: Output, tolerance: float) -> str | None:
    """How two outputs differ, if by more than `tolerance` of their size."""
    for one, other in zip(first, second, strict=True):
        if one.shape != other.shape:
            return f"differ in shape: {one.shape} and {other.shape}"
        if one.dtype.kind != "f":
            if (one != other).any():
                return "differ"
        elif not np.allclose(
            one, other, 0, tolerance * np.abs(np.nan_to_num(one)).max(initial=0), equal_nan=True
        ):
            return f"differ by up to {np.nanmax(np.abs(one - other)):.2g}"
    return None
