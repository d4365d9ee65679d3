"""Keep a partition's arrays in a file in the worker's scratch folder, mapped only while a task reads them.

The system caches what fits in memory, and a worker's own memory holds one partition at a time.
"""

import os
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dask
import numpy as np
from distributed import get_worker

_KEPT_IN_MEMORY = 2**20


class Spilled:
    def __init__(self, arrays: Sequence[np.ndarray]) -> None:
        self.kept: list[np.ndarray] | None = None
        self.n_bytes = sum(array.nbytes for array in arrays)
        if self.n_bytes <= _KEPT_IN_MEMORY:
            self.kept = [array.copy() for array in arrays]
            return
        descriptor, name = tempfile.mkstemp(prefix="plaintree-", dir=_scratch_folder())
        self.path, self.places = Path(name), []
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        with os.fdopen(descriptor, "wb") as file:
            for array in arrays:
                self.places.append((array.shape, array.dtype, file.tell()))
                file.write(np.ascontiguousarray(array).data)
                file.write(bytes(-array.nbytes % 64))

    def arrays(self) -> list[np.ndarray]:
        if self.kept is not None:
            return self.kept
        mapped = np.memmap(self.path, mode="c")  # Writable in name, so that kernels keep one signature.
        return [np.ndarray(shape, dtype, mapped, offset) for shape, dtype, offset in self.places]

    def __sizeof__(self) -> int:
        """Dask reads this both as memory held and as the cost of a move. At an eighth of the truth, it neither
        spills what is already on disk nor moves more of it in one message than a worker can hold."""
        return self.n_bytes // 8 if self.kept is None else self.n_bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return Spilled, (self.arrays(),)


def _scratch_folder() -> str | None:
    try:
        return get_worker().local_directory
    except ValueError:
        return dask.config.get("temporary-directory", None)
