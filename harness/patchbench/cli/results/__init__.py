"""The commands that read run folders."""

from patchbench.cli.results.comparing import compare
from patchbench.cli.results.exporting import export
from patchbench.cli.results.importing import import_scores
from patchbench.cli.results.reporting import report

__all__ = ["compare", "export", "import_scores", "report"]
