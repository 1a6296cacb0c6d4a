"""Reading a file on demand without holding it open, which on Windows would stop its folder being written again."""

import io
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any


class Unheld(io.RawIOBase):
    """The file that is now at `path`, opened anew for each read. If it moves, it is sought among `elsewhere()`."""

    def __init__(self, path: Path, elsewhere: Callable[[], Iterable[Path]] = tuple) -> None:
        self._path, self._elsewhere, self._position = path.absolute(), elsewhere, 0
        self._stamp = _stamp(path.stat())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._stamp[0])[whence]
        if position < 0:
            raise OSError("it is too short")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        with self._located().open("rb") as file:
            file.seek(self._position)
            count = file.readinto(buffer)
        self._position += count
        return count

    def _located(self) -> Path:
        """Failing all else, whatever has taken its place: the reader has checksums to tell if that will do."""
        if not self._is_at(self._path):
            self._path = next(filter(self._is_at, self._elsewhere()), self._path)
        return self._path

    def _is_at(self, path: Path) -> bool:
        try:
            return _stamp(path.stat()) == self._stamp
        except FileNotFoundError:
            return False


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ino
