"""Keep compiled kernels on disk, under a digest of everything that went into them.

Numba's own cache watches only the kernel's file, so it would miss an edit to a callee or a constant elsewhere.
"""

import hashlib
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any, get_args

import numpy as np
from numba.core import config
from numba.core.caching import FunctionCache, IndexDataCacheFile

#: Of the functions and classes described so far. Numba loads kernels under one lock, which guards this too.
_digests: dict[Any, str] = {}
#: About the size of the largest compiled kernel.
_KERNEL_BYTES = 2**20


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
            # The public method first imports all that Numba can compile, which adds a fifth of a second to every run.
            return self._load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)

    def has_room(self) -> bool:
        """Numba has checked only that an empty file can be made, which a full disk may allow."""
        try:
            with tempfile.TemporaryFile(dir=self.cache_path) as probe:
                probe.write(bytes(_KERNEL_BYTES))
        except OSError:
            return False
        return True


def digest(function: Callable[..., Any], options: dict[str, Any]) -> str:
    """Changes with the code of a function and its callees, and with the constants and records that they use."""
    checks_bounds = bool(config.BOUNDSCHECK)  # type: ignore[attr-defined]
    return _hashed([sys.version, repr(options), repr(checks_bounds), function.__module__, _described(function)])


def _hashed(parts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:20]


def _described(value: Any) -> str:
    """Text for one thing that compiled code refers to, which covers all that it refers to in turn."""
    if callable(value):
        return _described_callable(getattr(value, "__wrapped__", value))
    if isinstance(value, ModuleType):
        return value.__name__
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)


def _described_callable(function: Any) -> str:
    if function in _digests:
        return _digests[function]
    _digests[function] = "itself"  # In case it leads back here.
    parts = [getattr(function, "__name__", ""), *getattr(function, "_fields", ())]
    if hasattr(function, "__code__"):
        parts += _described_code(function.__code__, function.__globals__)
    for annotation in getattr(function, "__annotations__", {}).values():
        # The fields of a named tuple are compiled to places.
        parts += [_described(kind) for kind in (annotation, *get_args(annotation)) if hasattr(kind, "_fields")]
    _digests[function] = _hashed(parts)
    return _digests[function]


def _described_code(code: CodeType, namespace: dict[str, Any]) -> Iterator[str]:
    yield f"{code.co_code.hex()} {code.co_names}"
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _described_code(constant, namespace)
        else:
            yield repr(constant)
    used = [namespace[name] for name in code.co_names if name in namespace]
    package = namespace["__name__"].partition(".")[0]
    for module in [value for value in used if isinstance(value, ModuleType) and value.__name__.startswith(package)]:
        used += [vars(module)[name] for name in code.co_names if name in vars(module)]
    yield from map(_described, used)
