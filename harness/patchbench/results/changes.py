"""What differs between two runs, other than their results."""

from collections.abc import Iterator, Mapping
from typing import Any

from patchbench.data import counted, some
from patchbench.results.reading import splits_of
from patchbench.results.records import DatasetRecord, Run
from patchbench.results.scrubbing import portable


def differences(earlier: Run, later: Run) -> list[str]:
    """One sentence for each difference in images, labels, splits, plugins, settings, versions or hardware."""
    earlier, later = portable(earlier), portable(later)
    found = []
    before, after = ({each.name: each for each in run.datasets} for run in (earlier, later))
    found += _membership("Data sets", before, after)
    for name in sorted(before.keys() & after.keys()):
        found += sample_differences(before[name], after[name])

    old, new = splits_of(earlier), splits_of(later)
    moved: dict[str, list[str]] = {}
    for key in sorted(old.keys() & new.keys()):
        if (old[key].train.keys(), old[key].test.keys()) != (new[key].train.keys(), new[key].test.keys()):
            moved.setdefault(f"{key.task} on {key.dataset} ({key.name})", []).append(str(key.number))
    found += [f"Splits of {where} hold other samples: {some(numbers)}." for where, numbers in moved.items()]

    found += _membership("Plugins", earlier.plugins, later.plugins)
    both = sorted(earlier.plugins.keys() & later.plugins.keys())
    found += [
        f"The code of the {name} changed." for name in both if earlier.plugins[name] != later.plugins[name]
    ]

    settings = [
        {f"{each.task} on {each.dataset}": each.settings for each in run.problems} for run in (earlier, later)
    ]
    for where in sorted(settings[0].keys() & settings[1].keys()):
        found += _changes(f"In {where}, the setting ", settings[0][where], settings[1][where])
    found += _changes("The setting ", earlier.configuration, later.configuration)
    # A package that only one of the runs used has not changed.
    used = earlier.environment.get("versions", {}).keys() & later.environment.get("versions", {}).keys()
    environments = (
        {**run.environment, "versions": {name: run.environment["versions"][name] for name in sorted(used)}}
        for run in (earlier, later)
    )
    found += _changes("The environment's ", *environments)
    return found


def sample_differences(earlier: DatasetRecord, later: DatasetRecord) -> list[str]:
    before, after = (
        {str(name): index for index, name in enumerate(each.samples["name"])} for each in (earlier, later)
    )
    found = _membership(f"Images of {later.name}", before, after)
    both = sorted(before.keys() & after.keys())
    for column in [each for each in later.samples if each in earlier.samples]:
        old, new = earlier.samples[column], later.samples[column]
        if changed := [name for name in both if old[before[name]] != new[after[name]]]:
            what = "pixels" if column == "digest" else column
            found.append(
                f"The {what} of {counted(len(changed), 'image')} of {later.name} changed: {some(changed)}."
            )
    return found


def _membership(what: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    changes = {"added": after.keys() - before.keys(), "removed": before.keys() - after.keys()}
    return [f"{what} {change}: {some(sorted(names))}." for change, names in changes.items() if names]


def _changes(what: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    for key in dict.fromkeys([*before, *after]):
        old, new = before.get(key), after.get(key)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            yield from _changes(f"{what}{key}.", old, new)
        elif (
            isinstance(old, list)
            and isinstance(new, list)
            and len(old) == len(new)
            and any(isinstance(each, Mapping) for each in old)
        ):
            yield from _changes(
                f"{what}{key}.", *({str(at): item for at, item in enumerate(each)} for each in (old, new))
            )
        elif old != new:
            was, now = ("unset" if each is None else each for each in (old, new))
            yield f"{what}{key} was {was} and is now {now}."
