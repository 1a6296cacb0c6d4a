"""The errors that reach users as one message, never as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class PatchbenchError(Exception):
    """Something that the user can put right. The command line prints it and exits with status 2."""


class UsageError(PatchbenchError, ValueError):
    """A wrong call: an unknown name, a bad parameter, an unusable configuration."""


class DataError(PatchbenchError, ValueError):
    """Unusable data. The message names the file and the cause."""


class PluginError(PatchbenchError):
    """A plugin that cannot be loaded, or that broke its contract.

    Give `culprit` where the plugin at fault is not the one that the running stage belongs to.
    """

    def __init__(self, message: str, culprit: object = None) -> None:
        super().__init__(message)
        self.culprit = None if culprit is None else str(culprit)


class Skip(PatchbenchError):
    """Raised by a plugin to decline a cell that cannot exist. The message is the reason listed."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is not among the `known` ones, with the nearest of them."""
    names = sorted(set(known))
    nearest = get_close_matches(name.lower(), names, n=2)
    hint = f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
    return UsageError(f"Unknown {what} {name!r}.{hint} Known: {', '.join(names) or 'none'}.")
