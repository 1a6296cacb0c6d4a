"""A zip file of JSON, NumPy arrays and images. Reading one builds plain data and never runs any of it.

An entry costs more than a small array does, so arrays of one shape and type are stacked. The JSON points to one as
``[entry, row]``. In format 1 each had an entry of its own, and is pointed to by its name alone.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import lru_cache
from hashlib import sha256
from itertools import count
from math import isfinite
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from patchbench import exhibits
from patchbench.data import Split
from patchbench.errors import DataError, PluginError
from patchbench.evaluation import MetricInfo, Truth
from patchbench.results.records import Combination, Shown
from patchbench.results.unheld import Unheld

TIMINGS = "costs.json"
SIGNATURE = b"patchbench run"

_RECORDS: dict[str, Any] = {
    each.__name__: each
    for each in (
        *(exhibits.Table, exhibits.Series, exhibits.Curves, exhibits.Heatmap),
        *(exhibits.Mark, exhibits.Panel, exhibits.Panels),
        *(Combination, MetricInfo, Shown, Split, Truth),
    )
}
_FIELDS = {kind: [each.name for each in fields(kind)] for kind in _RECORDS.values()}
_EXACT, _NUMBERS = {type(None), bool, int, str}, {int, float, np.float64}
_STACK_BYTES = 1 << 19
_Kind: TypeAlias = tuple[np.dtype[Any], tuple[int, ...]]


def fingerprint(file: zipfile.ZipFile) -> str:
    """A digest of everything but the timings, which differ between any two runs."""
    entries = sorted((each.filename, each.CRC, each.file_size) for each in file.infolist())
    return sha256(repr([each for each in entries if each[0] != TIMINGS]).encode()).hexdigest()


class Writer:
    """Call `flush` after the last array."""

    def __init__(self, file: zipfile.ZipFile) -> None:
        self.file, self._numbers = file, count()
        self._stacks: dict[_Kind, tuple[str, list[bytes]]] = {}
        file.comment = SIGNATURE

    def put(self, name: str, content: bytes, compress: bool = False) -> str:
        method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        self.file.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
        return name

    def put_json(self, name: str, value: Any) -> str:
        text = json.dumps(value, allow_nan=False, check_circular=False, separators=(",", ":"))
        return self.put(name, text.encode(), True)

    def put_array(self, array: NDArray[Any]) -> tuple[str, int]:
        if array.dtype.hasobject:
            raise PluginError(f"A run folder holds arrays of numbers or text, not of objects: {array!r:.80}")
        kind = array.dtype, array.shape
        if kind not in self._stacks:
            self._stacks[kind] = f"arrays/{next(self._numbers)}.npy", []
        name, stack = self._stacks[kind]
        stack.append(array.tobytes())
        if len(stack) * array.nbytes >= _STACK_BYTES:
            self._put_stack(kind)
        return name, len(stack) - 1

    def flush(self) -> None:
        for kind in list(self._stacks):
            self._put_stack(kind)

    def _put_stack(self, kind: _Kind) -> None:
        (dtype, shape), (name, stack), header = kind, self._stacks.pop(kind), io.BytesIO()
        facts = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": (len(stack), *shape)}
        npy.write_array_header_1_0(header, facts)
        self.put(name, b"".join([header.getvalue(), *stack]), compress=dtype.kind != "f")

    def encode(self, value: Any) -> Any:
        """`value` as JSON, with its arrays stored. Each object has one key, which is its type."""
        if isinstance(value, list | tuple):
            return self._sequence(value)
        if names := _FIELDS.get(type(value)):
            return {type(value).__name__: {name: self.encode(getattr(value, name)) for name in names}}
        if isinstance(value, np.ndarray):
            return {"array": self.put_array(value)}
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, Mapping):
            return {"mapping": self.encode(list(value.items()))}
        raise PluginError(f"A run folder cannot hold a {type(value).__name__}: {value!r:.80}")

    def _sequence(self, values: Sequence[Any]) -> Any:
        """Records of one type, such as the marks on an image, go as a column for each field."""
        kinds = set(map(type, values))
        if kinds <= _EXACT or (kinds <= _NUMBERS and all(map(isfinite, values))):
            return values
        if len(kinds) == 1 and (names := _FIELDS.get(kind := kinds.pop())):
            columns = zip(*map(attrgetter(*names), values), strict=True)
            return {"columns": [kind.__name__, dict(zip(names, map(self._sequence, columns), strict=True))]}
        return list(map(self.encode, values))


class Reader:
    """Scores that are read later are this run's, even if its archive has moved to one of `elsewhere()`."""

    def __init__(self, path: Path, elsewhere: Callable[[], Iterable[Path]] = tuple) -> None:
        self.path = path
        with intact(path):
            self.file = zipfile.ZipFile(io.BufferedReader(Unheld(path, elsewhere), 1 << 16))
        self._stack = lru_cache(maxsize=4)(self._read_array)

    def get(self, name: str) -> bytes:
        with intact(self.path):
            return self.file.read(name)

    def get_array(self, place: str | tuple[str, int]) -> NDArray[Any]:
        with intact(self.path):
            if isinstance(place, str):
                return self._read_array(place)
            name, row = place
            if self.file.getinfo(name).file_size > 3 * _STACK_BYTES:  # One large array, not worth keeping.
                return self._read_array(name)[row, ...]
            return np.array(self._stack(name)[row])

    def _read_array(self, name: str) -> NDArray[Any]:
        return npy.read_array(io.BytesIO(self.file.read(name)), allow_pickle=False)

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.decode, value) if {list, dict} & set(map(type, value)) else value)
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
            case "columns":
                record, columns = _RECORDS[content[0]], content[1]
                return tuple(map(record, *(self.decode(columns[name]) for name in _FIELDS[record])))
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
