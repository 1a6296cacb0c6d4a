"""A zip file of JSON, NumPy arrays and images. Reading one builds plain data and never runs any of it."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from patchbench import exhibits
from patchbench.data import Split
from patchbench.errors import DataError, PluginError
from patchbench.evaluation import MetricInfo, Truth
from patchbench.results.records import Combination, Shown

COSTS = "costs.json"
SIGNATURE = b"patchbench run"

_RECORDS: dict[str, Any] = {
    each.__name__: each
    for each in (
        *(exhibits.Table, exhibits.Series, exhibits.Curves, exhibits.Heatmap),
        *(exhibits.Mark, exhibits.Panel, exhibits.Panels),
        *(Combination, MetricInfo, Shown, Split, Truth),
    )
}


def fingerprint(file: zipfile.ZipFile) -> str:
    """A digest of everything but the timings, which differ between any two runs."""
    entries = sorted((each.filename, each.CRC, each.file_size) for each in file.infolist())
    return sha256(repr([each for each in entries if each[0] != COSTS]).encode()).hexdigest()


class Writer:
    def __init__(self, file: zipfile.ZipFile) -> None:
        self.file = file
        file.comment = SIGNATURE

    def put(self, name: str, content: bytes, compress: bool = False) -> str:
        method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        self.file.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
        return name

    def put_json(self, name: str, value: Any) -> str:
        return self.put(name, json.dumps(value, allow_nan=False, separators=(",", ":")).encode(), True)

    def put_array(self, name: str, array: NDArray[Any]) -> str:
        if array.dtype.hasobject:
            raise PluginError(
                f"A run folder holds arrays of numbers or text, but {name} holds Python objects."
            )
        content = io.BytesIO()
        np.lib.format.write_array(content, array, allow_pickle=False)
        return self.put(f"{name}.npy", content.getvalue(), compress=array.dtype.kind != "f")

    def encode(self, name: str, value: Any) -> Any:
        """`value` as JSON, with its arrays stored under `name`. Each object has one key, which is its type."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not np.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray):
            return {"array": self.put_array(name, value)}
        if isinstance(value, list | tuple):
            return [self.encode(f"{name}/{index}", each) for index, each in enumerate(value)]
        if isinstance(value, Mapping):
            return {"mapping": self.encode(name, list(value.items()))}
        if _RECORDS.get(type(value).__name__) is not type(value):
            raise PluginError(f"A run folder cannot hold the {type(value).__name__} at {name}: {value!r:.80}")
        parts = {
            each.name: self.encode(f"{name}/{each.name}", getattr(value, each.name)) for each in fields(value)
        }
        return {type(value).__name__: parts}


class Reader:
    """Keeps the file open, so that scores read later are this run's even if the folder is written again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with intact(path):
            self.file = zipfile.ZipFile(path)

    def get(self, name: str) -> bytes:
        with intact(self.path):
            return self.file.read(name)

    def get_array(self, name: str) -> NDArray[Any]:
        with intact(self.path):
            return np.lib.format.read_array(io.BytesIO(self.file.read(name)), allow_pickle=False)

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        match kind:
            case "float":
                return float(content)
            case "array":
                return self.get_array(content)
            case "mapping":
                return dict(self.decode(content))
        return _RECORDS[kind](**{name: self.decode(each) for name, each in content.items()})


@contextmanager
def intact(path: Path) -> Iterator[None]:
    """Turn whatever a damaged file provokes into one error that names it."""
    try:
        yield
    except DataError:
        raise
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, MemoryError, RuntimeError),
        *(AttributeError, LookupError, TypeError, ValueError),
    ) as error:
        raise DataError(f"{path} is damaged ({type(error).__name__}: {error}).") from error
