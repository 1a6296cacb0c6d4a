"""Semantic fragments: the same part, however it looks (§3.1 and §3.2 of Ullman and Epshtein)."""

from patchbench_plugins.semantic.function import equivalent_parts

__all__ = ["equivalent_parts"]
