"""What the user asked for: a preset, under a TOML file, under the command line."""

import datetime
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from patchbench.errors import UsageError, unknown_name
from patchbench.registry.names import parse_name, split_list


def _as_list(value: Any) -> list[Any]:
    """One value, a list of them, or names with commas between."""
    values = value if isinstance(value, list | tuple | range) else [value]
    return [item for each in values for item in (split_list(each) if isinstance(each, str) else [each])]


def _as_paths(value: Any) -> list[Any]:
    """Not split at commas, which a path may hold."""
    return list(value) if isinstance(value, list | tuple) else [value]


Names = Annotated[list[Any], BeforeValidator(_as_list), Field(min_length=1)]
Paths = Annotated[list[Any], BeforeValidator(_as_paths)]


class Axes(BaseModel):
    """A list on each axis. An item is a name, a table with a ``name`` and parameters, or a decorated object."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    task: Names | None = None
    dataset: Paths | None = None
    similarity: Names | None = None
    model: Names | None = None
    selector: Names | None = None
    classifier: Names | None = None
    budget: Names | None = None
    baseline: Names | None = None


class Experiment(Axes):
    """Each `grid` takes the axes that it leaves out from here. The run is their union, less `exclude`."""

    grid: list[Axes] = []
    exclude: list[Axes] = []
    metric: Names | None = None
    preset: str | None = None
    plugin: Paths = []
    splits: Annotated[int, Field(ge=1, le=1000)] | None = None
    splits_from: Path | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    jobs: Annotated[int, Field(ge=1, le=1024)] | None = None
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    memory: Annotated[float, Field(gt=0, le=1e9)] | None = None
    cluster: str | None = None
    out: Path | None = None
    photographs: bool = True

    @classmethod
    def of(cls, settings: Mapping[str, Any], where: str = "") -> "Experiment":
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
            if problem["type"] == "extra_forbidden":
                known = (cls if len(problem["loc"]) == 1 else Axes).model_fields
                raise UsageError(f"{where}{unknown_name('key', str(problem['loc'][-1]), known)}") from None
            raise UsageError(f"{where}{place} is {problem['input']!r}. {problem['msg']}.") from None

    def over(self, base: "Experiment") -> "Experiment":
        """`base`, with all that is set here in its place, also within its grids."""
        mine = {name: getattr(self, name) for name in self.model_fields_set}
        cleared = dict.fromkeys(mine.keys() & Axes.model_fields.keys())
        grids = []
        for grid in base.grid:
            if grid.task and self.task:
                tasks = [
                    _merged(own, new) for own in grid.task for new in self.task if _name(own) == _name(new)
                ]
                grids += [grid.model_copy(update=cleared | {"task": tasks})] if tasks else []
            else:
                grids.append(grid.model_copy(update=cleared))
        both = {name: getattr(base, name) + getattr(self, name) for name in ("plugin", "exclude")}
        # Without grids the key stays unset, or it would replace those of the preset below.
        return base.model_copy(update=({"grid": grids} if base.grid else {}) | mine | both)


def read_experiment(file: Path) -> Experiment:
    """Paths in the file are relative to its folder."""
    try:
        settings = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8, which TOML requires. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = (
            " Write a Windows path in 'single quotes'." if "\\" in str(error) or "hex" in str(error) else ""
        )
        raise UsageError(f"{file} is not valid TOML: {error}.{hint}") from None
    _check_values(settings, f"{file}:")
    experiment = Experiment.of(settings, f"{file}: ")
    if not all(isinstance(each, str) for each in experiment.plugin):
        raise UsageError(f"{file}: plugin is {experiment.plugin!r}. It should be a list of file names.")

    def beside(path: str | Path) -> Path:
        return file.parent / os.path.expanduser(str(path).replace("\\", "/"))  # noqa: PTH111 (it never raises)

    def anchored(axes: Axes) -> dict[str, Any]:
        return {"dataset": [dataset(each) for each in axes.dataset]} if axes.dataset else {}

    def dataset(item: Any) -> Any:
        if isinstance(item, Mapping) and "name" in item:
            return {**item, "name": dataset(item["name"])}
        if not isinstance(item, str):
            return item
        bare = item.rpartition("[")[0] if item.endswith("]") and "=" in item else item
        is_path = any(mark in bare for mark in "/\\.")
        return f"{beside(bare)}{item[len(bare) :]}" if is_path or os.path.lexists(beside(bare)) else item

    paths = {name: beside(path) for name in ("out", "splits_from") if (path := getattr(experiment, name))}
    lists = {
        "plugin": [beside(each) for each in experiment.plugin],
        "grid": [grid.model_copy(update=anchored(grid)) for grid in experiment.grid],
    }
    return experiment.model_copy(update=paths | anchored(experiment) | {k: v for k, v in lists.items() if v})


def _check_values(value: Any, place: str) -> None:
    """Refuse what TOML can hold, but no name, path or parameter can."""
    if isinstance(value, dict):
        for key, item in value.items():
            _check_values(item, f"{place} {key}")
    elif isinstance(value, list):
        for item in value:
            _check_values(item, place)
    elif isinstance(value, datetime.date | datetime.time):
        raise UsageError(f"{place} is {value}, which TOML reads as a date or a time. Put it in quotes.")
    elif isinstance(value, str) and "\0" in value:
        raise UsageError(f"{place} is {value!r}, which holds a null character.")


def name_and_parameters(item: Any) -> tuple[Any, dict[str, Any]]:
    """The two parts of an item on an axis. The name may be a decorated object."""
    if isinstance(item, Mapping):
        if "name" not in item:
            raise UsageError(f'The table {dict(item)} needs a name, as in {{name = "dncc", sigma = [1, 2]}}.')
        name, parameters = name_and_parameters(item["name"])
        return name, parameters | {key: value for key, value in item.items() if key != "name"}
    return parse_name(item) if isinstance(item, str) else (item, {})


def _name(item: Any) -> Any:
    return name_and_parameters(item)[0]


def _merged(item: Any, other: Any) -> dict[str, Any]:
    return {"name": _name(item)} | name_and_parameters(item)[1] | name_and_parameters(other)[1]
