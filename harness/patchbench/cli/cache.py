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

    present = entries(cache_folder())
    size = sum(entry.size for entry in present)
    print(f"{cache_folder()}\n{len(present):,} entries, {size / GIB:.3f} GiB of {size_limit() / GIB:g} GiB")


@app.command()
def prune(
    to: Annotated[float | None, typer.Option(help="Default: the cap.", metavar="GIB", min=0, max=1e9)] = None,
) -> None:
    """Remove the least recently used entries. What a run in progress uses is kept."""
    from patchbench.errors import UsageError
    from patchbench.folders import cache_folder
    from patchbench.running import cache

    try:
        removed = cache.prune(cache_folder(), cache.size_limit() if to is None else int(to * cache.GIB))
    except OSError as error:
        raise UsageError(f"Cannot prune the cache {cache_folder()}: {error.strerror}.") from None
    print(f"Removed {len(removed):,} entries, {sum(entry.size for entry in removed) / cache.GIB:.3f} GiB.")
    show()


@app.command()
def clear() -> None:
    """Remove every entry that no run in progress uses."""
    prune(0)
