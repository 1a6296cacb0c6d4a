"""``patchbench data``: list, fetch and check data sets."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from patchbench.errors import DataError, Skip, UsageError
from patchbench.folders import data_folder

if TYPE_CHECKING:
    from patchbench.data import Dataset, Split

app = typer.Typer(help="List, fetch and check data sets.")

Plugins = Annotated[list[Path] | None, typer.Option("--plugin", help="A Python file of plugins.")]


@app.callback(invoke_without_command=True)
def data(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_sets()


@app.command("list")
def list_sets(plugin: Plugins = None) -> None:
    """Show the named data sets, and whether each is here."""
    from patchbench.data.opening import local_sets
    from patchbench.registry.catalogue import Catalogue

    rows = dict.fromkeys(local_sets(), ("present", "A folder of your own."))
    for each in Catalogue(plugin or ()).of_kind("dataset"):
        if (download := each.traits["fetch"]) is None:
            status = "built in"
        else:
            status = "present" if download.present else "to download" if download.automatic else "by hand"
        rows[each.name] = status, each.summary
    width = max(map(len, rows), default=0)
    for name, (status, summary) in sorted(rows.items()):
        _say(f"{name:{width}}  {status:11}  {summary}")
    _say(f"\nData folder (PATCHBENCH_DATA): {data_folder()}")


@app.command()
def fetch(
    names: Annotated[list[str], typer.Argument(help="Named data sets.")],
    source: Annotated[
        str | None, typer.Option("--from", help="A copy of the archive: a file, or a mirror's address.")
    ] = None,
    plugin: Plugins = None,
) -> None:
    """Download named data sets, verify them and unpack them into the data folder."""
    from patchbench.registry.catalogue import Catalogue

    if source is not None and len(names) > 1:
        raise UsageError(f"--from gives the archive of one data set, but {len(names)} are named.")
    catalogue = Catalogue(plugin or ())
    for choice in [catalogue.choose("dataset", name) for name in names]:
        download = choice.trait("fetch")
        outcome = "needs no download" if download is None else f"is in {download.fetch(source)}"
        _say(f"{choice.plugin.name} {outcome}")


@app.command()
def check(
    dataset: Annotated[str, typer.Argument(help="A name, folder or manifest, with any [options].")],
    samples: Annotated[bool, typer.Option("--samples", help="Also list how each image was read.")] = False,
    plugin: Plugins = None,
) -> None:
    """Read every image, and say what was understood and what could mislead."""
    from patchbench.data import open_dataset
    from patchbench.registry.catalogue import Catalogue

    opened = open_dataset(dataset, Catalogue(plugin or ()))
    _say(f"{opened.name} (digest {opened.digest[:12]})")
    _say("\n".join(f"  {line}" for line in (*opened.notes, *(_listing(opened) if samples else ()))))
    for warning in opened.warnings:
        _say(f"Warning: {warning}", "yellow")
    _try_splits(opened)


def _listing(dataset: "Dataset") -> Iterator[str]:
    fields = ("label", "identity", "camera", "view", "group", "split", "subset", "sequence", "frame")
    for each in sorted(dataset.samples, key=lambda each: each.name):
        known = [f"{name}={value!r}" for name in fields if (value := getattr(each, name)) is not None]
        yield " ".join([each.name, "×".join(map(str, each.shape)), *known, *["distractor"] * each.distractor])


def _try_splits(dataset: "Dataset") -> None:
    """Show the size of a default split for each problem. Data that allows none is unusable."""
    import numpy as np

    from patchbench.data import classes, split_class, split_identities

    problems: dict[str, Callable[[np.random.Generator], Split]] = {
        f"Class {label}": partial(split_class, dataset, label) for label in classes(dataset)
    }
    if any(each.identity is not None for each in dataset.samples):
        train = dataset.settings.get("car-identification", {}).get("train", 0.5)
        problems["Identities"] = partial(split_identities, dataset, train=train)
    usable = any(each.landmarks or each.objects for each in dataset.samples)
    lines = []
    for name, divide in problems.items():
        try:
            split = divide(np.random.default_rng(0))
        except Skip as reason:
            lines.append(f"{name}: {reason}.")
        else:
            usable = True
            lines.append(f"{name}: {len(split.train):,} images to train, {len(split.test):,} to test.")
    _say("\n".join(lines))
    if not usable:
        raise DataError(
            f"No task can run on {dataset.name}. It needs enough images of two labels, or of identities."
        )


def _say(text: str, style: str = "") -> None:
    from patchbench.terminal import Terminal

    Terminal().say(text, style)
