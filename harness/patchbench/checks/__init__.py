"""The contracts of plugins, as checks that can be run: by ``patchbench check-plugin``, from Python, or in pytest."""

from patchbench.checks.checking import Check, Finding, check_plugin, parametrize_with_checks
from patchbench.checks.promises import Fault
from patchbench.checks.timing import workloads

__all__ = ["Check", "Fault", "Finding", "check_plugin", "parametrize_with_checks", "workloads"]
