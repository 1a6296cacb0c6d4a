"""The spelling of a plugin with parameters: ``dncc[sigma=2,ratio=1.6]``."""

import ast
import re
from collections.abc import Collection, Mapping
from typing import Any

from patchbench.errors import UsageError

_WORDS = {"true": True, "false": False, "none": None}


def format_name(name: str, parameters: Mapping[str, Any], exact: Collection[str] = ()) -> str:
    """2.0 is written 2, except for the parameters in `exact`, to which the two may mean different things."""
    settings = ",".join(f"{key}={_format_value(value, key in exact)}" for key, value in parameters.items())
    return f"{name}[{settings}]" if settings else name


def parse_name(text: str) -> tuple[str, dict[str, Any]]:
    """The inverse of `format_name`."""
    match = re.fullmatch(r"([^\[\]]+)(?:\[(.*)\])?", text.strip(), re.DOTALL)
    settings = [setting.partition("=") for setting in split_list(match[2] or "")] if match else []
    if not match or not all(equals for _, equals, _ in settings):
        raise UsageError(f"Cannot read {text!r}. Write a name, or one with parameters: dncc[sigma=2].")
    parameters = {key.strip(): _parse_value(value.strip()) for key, _, value in settings}
    if len(parameters) < len(settings):
        raise UsageError(
            f"{text!r} sets a parameter twice. To try several values, list them: dncc[sigma=[1,2]]."
        )
    return match[1].strip(), parameters


def split_list(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    items, depth = [""], 0
    for token in re.findall(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|.""", text, re.DOTALL):
        depth += (token in ("[", "(", "{")) - (token in ("]", ")", "}"))
        if token == "," and depth == 0:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items if item.strip()]


def _format_value(value: Any, exact: bool) -> str:
    if isinstance(value, list | tuple):
        return f"({','.join(_format_value(item, exact) for item in value)})"
    if isinstance(value, str):
        bare = re.fullmatch(r"[\w./+-]+", value) and _parse_value(value) == value
        return value if bare else repr(value)
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)  # Its repr holds an address, which differs from run to run.
    return str(value) if exact else str(value).removesuffix(".0")


def _parse_value(text: str) -> Any:
    if text[:1] + text[-1:] in ("()", "[]"):
        return tuple(map(_parse_value, split_list(text[1:-1])))
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text
