"""Running the checks, at once or as tests."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal
from unittest import SkipTest

from patchbench.checks.promises import PROMISES, Fault, Subject
from patchbench.checks.rig import Rig
from patchbench.checks.subjects import resolve, rigs


@dataclass(frozen=True)
class Finding:
    plugin: str
    promise: str
    status: Literal["ok", "failed", "unchecked"]
    message: str = ""


@dataclass(frozen=True, eq=False)
class Check:
    """One promise of one plugin. Calling it raises `Fault` if the promise is broken."""

    subject: Subject
    promise: Callable[[Subject], str | None]

    def __call__(self) -> None:
        self.promise(self.subject)

    def __str__(self) -> str:
        return f"{self.subject.rig.title}: {self.promise.__name__}"

    def finding(self) -> Finding:
        names = self.subject.rig.title, self.promise.__name__
        try:
            remark = self.promise(self.subject)
        except Fault as fault:
            return Finding(*names, "failed", str(fault))
        except SkipTest as reason:
            return Finding(*names, "unchecked", str(reason))
        return Finding(*names, "ok", remark or "")


def checks_in(rig: Rig) -> list[Check]:
    subject = Subject(rig)
    return [Check(subject, promise) for promise in PROMISES if promise.__name__ in rig.promises]


def check_plugin(plugin: Any, *, kind: str | None = None, dataset: Any = None) -> list[Finding]:
    """Run every check of a name, a file, a module or an object. Raise `Fault` with all that failed, if any did.

    `kind` is needed for an object that is not decorated. `dataset` replaces the generated data of a model, a
    baseline or a task.
    """
    findings = [check.finding() for check in _checks(plugin, kind, dataset)]
    if failed := [each for each in findings if each.status == "failed"]:
        raise Fault("\n".join(f"The {each.plugin} fails {each.promise}. {each.message}" for each in failed))
    return findings


def parametrize_with_checks(plugins: Iterable[Any], *, kind: str | None = None, dataset: Any = None) -> Any:
    """A pytest mark that makes a test of each check, as ``def test_promises(check): check()``."""
    import pytest

    checks = [check for plugin in plugins for check in _checks(plugin, kind, dataset)]
    return pytest.mark.parametrize("check", checks, ids=str)


def _checks(plugin: Any, kind: str | None, dataset: Any) -> list[Check]:
    choices, catalogue = resolve(plugin, kind)
    return [check for each in choices for rig in rigs(each, catalogue, dataset) for check in checks_in(rig)]
