"""``patchbench cache``."""

from typing import Annotated

import typer

app = typer.Typer()


@app.callback(invoke_without_command=True)
def cache(context: typer.Context) -> None:
    """Show or prune the cache of computed stages."""
    if context.invoked_subcommand is None:
        show()


@app.command()
def show() -> None:
    """Say where the cache is and how much it holds."""
    from patchbench.folders import cache_folder
    from patchbench.running.cache import GIB, entries, size_limit
    from patchbench.terminal import Terminal

    present = entries(cache_folder())
    size = sum(entry.size for entry in present)
    Terminal().say(
        f"{cache_folder()}\n{len(present):,} entries, {size / GIB:.3f} GiB of {size_limit() / GIB:g} GiB"
    )


@app.command()
def prune(
    to: Annotated[float | None, typer.Option(help="Default: the cap.", metavar="GIB", min=0, max=1e9)] = None,
) -> None:
    """Remove the least recently used entries. What a run in progress uses is kept."""
    from patchbench.folders import cache_folder
    from patchbench.running import cache

    removed = cache.prune(cache_folder(), cache.size_limit() if to is None else int(to * cache.GIB))
    print(f"Removed {len(removed):,} entries, {sum(entry.size for entry in removed) / cache.GIB:.3f} GiB.")
    show()


@app.command()
def clear() -> None:
    """Remove every entry that no run in progress uses."""
    prune(0)
