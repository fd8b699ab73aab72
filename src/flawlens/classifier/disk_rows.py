"""An array for each image, kept in a temporary file so that training needs little memory however many there are."""

import tempfile
import threading
import weakref

import numpy as np
from numpy.typing import DTypeLike

from flawlens.errors import reading
from flawlens.runtime.arrays import Array


class DiskRows:
    """Rows of one shape, which threads may write and read. The file goes when this does."""

    def __init__(self, count: int, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.count = count
        self.shape = shape
        self._dtype = np.dtype(dtype)
        self._row_bytes = int(np.prod(shape)) * self._dtype.itemsize
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it stays open as long as a result may draw on it
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self.count

    def __setitem__(self, row: int, values: Array) -> None:
        data = np.broadcast_to(values, self.shape).astype(self._dtype).tobytes()
        with self._lock, reading(f"The temporary folder {tempfile.gettempdir()} (TMPDIR names another)"):
            self._file.seek(row * self._row_bytes)
            self._file.write(data)

    def __getitem__(self, row: int) -> Array:
        return np.asarray(self.read(range(row, row + 1))[0])

    def read(self, rows: range) -> Array:
        """Rows that follow one another."""
        with self._lock:
            self._file.seek(rows.start * self._row_bytes)
            data = self._file.read(len(rows) * self._row_bytes)
        return np.frombuffer(data, self._dtype).reshape(len(rows), *self.shape)
