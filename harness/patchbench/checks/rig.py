"""A rig puts one kind of plugin to work on small inputs, as a run would. The promises are written against it."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, TypeAlias

import cloudpickle
from numpy.typing import NDArray

from patchbench.registry.plugin import Choice

Case: TypeAlias = Literal["ordinary", "flat", "tiny", "swapped"]
"""``swapped`` is ``ordinary`` with every other test sample replaced."""
Output: TypeAlias = list[NDArray[Any]]

ALWAYS = ("runs", "shapes", "repeatable")
NUMERICAL = (*ALWAYS, "finite_values", "flat_inputs", "tiny_inputs", "inputs_unchanged", "works_in_a_worker")


class Rig(ABC):
    """It travels to a worker, so it holds nothing that cannot be pickled but the plugin itself."""

    promises: ClassVar[tuple[str, ...]]
    work: ClassVar[str]
    """What `output` does on the ordinary case, to complete "It takes 5 ms to …"."""
    cases: ClassVar[dict[Case, str]] = {"flat": "flat images", "tiny": "tiny images"}
    randomness: ClassVar[str] = "Draw from np.random.default_rng(0), made anew in each call."
    """How this kind of plugin should get its random numbers."""
    reference: str | None = None
    """The built-in that it is timed beside."""

    def __init__(self, choice: Choice) -> None:
        self.choice = choice

    @property
    def title(self) -> str:
        return str(self.choice)

    @abstractmethod
    def inputs(self, case: Case) -> Any:
        """New ones each time, with the same values."""

    @abstractmethod
    def output(self, inputs: Any) -> Output:
        """All that the plugin makes of `inputs`, through the calls that hold it to its contract."""

    def hand_over(self, inputs: Any) -> None:
        """Call the plugin on `inputs` themselves, where `output` would give it copies."""
        self.output(inputs)

    def untouched(self, output: Output) -> Output:
        """The part that is about the samples which ``swapped`` leaves alone."""
        return [each[1::2] for each in output]

    def own_fault(self, output: Output) -> str | None:
        """How the ordinary output breaks the promise that this kind alone makes, if it does."""
        return None


def contents(value: Any) -> list[bytes]:
    """The bytes of every array in `value`."""
    buffers: list[Any] = []
    cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return [bytes(buffer.raw()) for buffer in buffers]
