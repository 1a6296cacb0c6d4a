"""Tasks and presets run in the calling process, where no worker stands between their errors and the user."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from patchbench.errors import PatchbenchError, PluginError
from patchbench.registry.plugin import Choice


@contextmanager
def blaming(choice: Choice) -> Iterator[None]:
    """Turn an unexpected error into one message, with the plugin and the line."""
    try:
        yield
    except PatchbenchError:
        raise
    except (Exception, SystemExit) as error:
        frames = list(traceback.walk_tb(error.__traceback__))
        own = [
            each for each in frames if each[0].f_globals.get("__name__") == choice.plugin.target.__module__
        ]
        place = f" ({Path(own[-1][0].f_code.co_filename).name}, line {own[-1][1]})" if own else ""
        raise PluginError(f"The {choice} failed. {type(error).__name__}: {error}{place}") from error
