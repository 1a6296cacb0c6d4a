import functools
import traceback

import pytest

from patchbench.registry.adopting import adopt
from patchbench.running.blame import reason
from patchbench.running.jobs import Outcome
from patchbench.running.scheduler import Failure
from patchbench.stages import stage


def logged(function):
    @functools.wraps(function)
    def wrapper():
        return function()

    return wrapper


@logged
def innocent():
    return 1


@logged
def decorated():
    return 1 / 0


class Base:
    def __init__(self):
        raise ZeroDivisionError


class Inheriting(Base):
    pass


def blamed(call, suspects, **arguments):
    with pytest.raises(ZeroDivisionError) as raised:
        call()
    outcome = Outcome("failed", traceback="".join(traceback.format_exception(raised.value)))
    failure = Failure(stage(call, blame=adopt("model", innocent), **arguments), outcome)
    return reason(failure, suspects).partition(" failed")[0]


@pytest.mark.parametrize("target", [decorated, Inheriting])
def test_a_plugin_is_found_under_its_decorator_and_in_its_base_class(target):
    suspects = [adopt("similarity", innocent), adopt("selector", target)]
    assert blamed(target, suspects, given=suspects) == f"The {suspects[1]}"


def test_a_classifier_is_not_blamed_when_a_model_uses_the_same_class():
    assert blamed(Base, [adopt("classifier", Base)]) == "The model innocent"
