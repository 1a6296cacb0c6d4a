"""Writing a new plugin as a package of its own."""

from patchbench.scaffold.package import Package, scaffold

__all__ = ["Package", "scaffold"]
