"""A hierarchy of fragments. Trees are immutable, so what was computed for an unchanged branch stays valid."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from patchbench.matching import Fragment

Path: TypeAlias = tuple[int, ...]
"""The index of the child to take at each level. The root's is empty."""


@dataclass(frozen=True, eq=False)
class Node:
    """A fragment, which is either atomic and matched, or responds through its children (Eq. 5 and 6)."""

    fragments: tuple[Fragment, ...]
    """How it looks. An atomic node responds with the best of them, so they may be an equivalence set."""
    place: tuple[int, int]
    """``(top, left)`` in the window when no node has moved. A node moves with its parent."""
    reach: tuple[int, int]
    """Its region of interest: how many pixels it may move from there, up or down and left or right."""
    children: tuple["Node", ...] = ()
    weights: tuple[float, ...] = ()
    """One for each child. None is negative, so the best place for a child is also the best for its parent."""
    bias: float = 0.0

    @property
    def size(self) -> tuple[int, int]:
        return self.fragments[0].box[2:]

    @property
    def depth(self) -> int:
        """The number of levels below it."""
        return max((child.depth + 1 for child in self.children), default=0)

    def walk(self, path: Path = ()) -> Iterator[tuple[Path, "Node"]]:
        """Every node, each before its children."""
        yield path, self
        for index, child in enumerate(self.children):
            yield from child.walk((*path, index))

    def atoms(self) -> list["Node"]:
        return [node for _, node in self.walk() if not node.children]

    def level(self, depth: int) -> list[Path]:
        return [path for path, _ in self.walk() if len(path) == depth]

    def at(self, path: Path) -> "Node":
        return self.children[path[0]].at(path[1:]) if path else self

    def grafted(self, path: Path, node: "Node") -> "Node":
        """This tree with `node` at `path`."""
        if not path:
            return node
        children = list(self.children)
        children[path[0]] = children[path[0]].grafted(path[1:], node)
        return replace(self, children=tuple(children))

    def with_atoms(self, change: Callable[["Node"], "Node"]) -> "Node":
        if not self.children:
            return change(self)
        return replace(self, children=tuple(child.with_atoms(change) for child in self.children))
