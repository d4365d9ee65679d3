"""Keep compiled kernels on disk, under a digest of everything that went into them.

Numba's own cache watches only the kernel's file, so it would miss an edit to a callee or a constant elsewhere.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any, get_args

import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile


class KernelCache(FunctionCache):
    """A cache that is damaged or cannot be written costs a compilation, and nothing more."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function)
        self.function, self.options = function, options

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Only now, and not on import, are all the kernel's callees defined.
        stamp = digest(self.function, self.options)
        self._cache_file = IndexDataCacheFile(self.cache_path, f"{self.function.__name__}-{stamp}", stamp)
        try:
            # The public method first imports all that Numba can compile, which a finished kernel does not need.
            return self._load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def digest(function: Callable[..., Any], options: dict[str, Any]) -> str:
    """Changes with the code of a function and its callees, and with the constants and records that they use."""
    parts = [sys.version, repr(options), function.__module__, *_described(function, set())]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:20]


def _described(value: Any, seen: set[int]) -> Iterator[str]:
    """Text for one thing that compiled code refers to, and for all that it refers to in turn."""
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, np.ndarray):
        yield repr(value.tolist())
    elif not callable(value):
        yield value.__name__ if isinstance(value, ModuleType) else repr(value)
    elif id(value) not in seen:
        seen.add(id(value))
        yield f"{getattr(value, '__name__', '')} {getattr(value, '_fields', '')}"
        if hasattr(value, "__code__"):
            yield from _described_code(value.__code__, value.__globals__, seen)
        for annotation in getattr(value, "__annotations__", {}).values():
            for kind in (annotation, *get_args(annotation)):
                if hasattr(kind, "_fields"):  # A named tuple, whose fields are compiled to places.
                    yield from _described(kind, seen)


def _described_code(code: CodeType, namespace: dict[str, Any], seen: set[int]) -> Iterator[str]:
    yield f"{code.co_code.hex()} {code.co_names}"
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _described_code(constant, namespace, seen)
        else:
            yield repr(constant)
    used = [namespace[name] for name in code.co_names if name in namespace]
    package = namespace["__name__"].partition(".")[0]
    for module in [value for value in used if isinstance(value, ModuleType) and value.__name__.startswith(package)]:
        used += [vars(module)[name] for name in code.co_names if name in vars(module)]
    for value in used:
        yield from _described(value, seen)
