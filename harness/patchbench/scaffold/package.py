"""The files of a new plugin's package, from the templates beside this module."""

import importlib.util
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from patchbench.errors import UsageError, unknown_name
from patchbench.registry.catalogue import installed
from patchbench.registry.declare import KINDS

_LONGEST = 60
_SMALL = "--selector cmi --classifier logistic --budget 10"
_OPTIONS = {
    "similarity": f"--similarity {{}},dncc {_SMALL}",
    "model": f"--task fragment-classification --model {{}},holistic --similarity dncc {_SMALL}",
    "selector": "--selector {},cmi --similarity dncc --classifier logistic --budget 10",
    "classifier": "--classifier {},logistic --similarity dncc --selector cmi --budget 10",
    "section": f"--similarity ncc,dncc {_SMALL}",
    "task": "--task {}",
    "preset": "--preset {}",
}


@dataclass(frozen=True)
class Package:
    kind: str
    name: str

    @property
    def stem(self) -> str:
        return self.name.replace("-", "_").lower()

    @property
    def module(self) -> str:
        return f"patchbench_{self.stem}"

    @property
    def command(self) -> str:
        """A short run that uses the plugin."""
        options = _OPTIONS.get(self.kind, f"--{self.kind} {{}} --similarity dncc {_SMALL}")
        return f"patchbench run {options.format(self.name)}"

    def files(self) -> dict[str, str]:
        loader = PackageLoader("patchbench.scaffold")
        templates = Environment(loader=loader, undefined=StrictUndefined, keep_trailing_newline=True)
        sources = {
            "pyproject.toml": "pyproject.toml",
            "README.md": "README.md",
            f"{self.module}.py": f"kinds/{self.kind}.py",
            f"tests/test_{self.stem}.py": "test.py",
            f"tests/test_{self.stem}_benchmark.py": "benchmark.py",
        }
        values = {name: getattr(self, name) for name in ("kind", "name", "module", "command")}
        return {
            path: templates.get_template(f"{source}.jinja").render(values) for path, source in sources.items()
        }


def scaffold(kind: str, name: str, parent: Path) -> Package:
    """Write the package into ``parent / name``, which must not exist."""
    package, folder = Package(kind, name), parent / name
    _check_names(package)
    try:
        folder.mkdir()
    except FileExistsError:
        raise UsageError(f"{folder} exists already, and was left as it is. Choose another name.") from None
    except OSError as error:
        raise UsageError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    try:
        (folder / "tests").mkdir()
        for path, text in package.files().items():
            (folder / path).write_text(text, encoding="utf-8")
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from None
    return package


def _check_names(package: Package) -> None:
    """Once installed, a second plugin or module of one name would stop every run."""
    kind, name = package.kind, package.name
    if kind not in KINDS:
        raise unknown_name("kind of plugin", kind, KINDS)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name) or len(name) > _LONGEST:
        raise UsageError(
            f"A plugin's package cannot be named {name!r}. Start with a letter, and use at most {_LONGEST} letters, "
            "digits and single hyphens or underscores, as in soft-edges."
        )
    if (kind, name) == ("baseline", "none"):
        raise UsageError("A baseline cannot be named 'none', since --baseline none runs none.")
    for other in (each for each in installed().of_kind(kind) if each.name == name):
        raise UsageError(f"{other.source} already has a {kind} named {name!r}. Choose another name.")
    if importlib.util.find_spec(package.module):
        raise UsageError(f"A module named {package.module} is installed already. Choose another name.")
