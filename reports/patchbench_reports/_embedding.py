"""Data inside a page: JSON that cannot end its script, with arrays as base64 for ``data.js`` to unpack."""

import json
from base64 import b64encode
from dataclasses import is_dataclass

import numpy as np
from markupsafe import Markup


def embedded(value: object) -> Markup:
    text = json.dumps(value, default=_plain, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    return Markup(f'<script type="application/json">{text}</script>')


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        content = value.astype(value.dtype.newbyteorder("<"), copy=False).tobytes()
        return {"$array": value.dtype.str[1:], "bytes": b64encode(content).decode()}
    if isinstance(value, np.generic):
        return value.item()
    if is_dataclass(value):
        return {name: each for name, each in vars(value).items() if each is not None}
    raise TypeError(f"A page cannot hold the {type(value).__name__} {value!r:.80}.")
