"""How kernels are compiled, and the few machine operations that Numba lacks.

Kernels are serial, release the GIL and allocate nothing: callers pass in all scratch space. Without
reference counts they pass arrays to one another for free, which takes a quarter off growing a small table in full.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

from plaintree.runtime.cache import KernelCache
from plaintree.runtime.linking import KernelCompiler, RoutineCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

#: One element of a structured array, as a kernel sees it.
Record = Any

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_ROUTINE_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": RoutineCompiler}
_intrinsic: Any = intrinsic

#: A cast for an index that cannot be negative, which spares the test for that.
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
#: A cast for kernels. It also keeps a constant argument from compiling its callee a second time.
as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]
#: The zero bits above a word's highest set bit, and below its lowest.
leading_zeros: Any = numbers.leading_zeros
trailing_zeros: Any = numbers.trailing_zeros


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk where that is possible."""
    dispatcher: Any = numba.njit(**_OPTIONS, pipeline_class=KernelCompiler)(function)
    with suppress(RuntimeError):  # No folder is writable.
        dispatcher._cache = KernelCache(function, _OPTIONS)
    return dispatcher


def routine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return numba.njit(**_ROUTINE_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A routine whose code is copied into its callers. It is for one that is called often, with many arrays."""
    return numba.njit(**_ROUTINE_OPTIONS, forceinline=True)(function)


def in_python(compiled: Function) -> Function:
    """The function behind a routine that calls no other, for Python to call."""
    return inspect.unwrap(compiled)


def as_record(records: np.ndarray) -> Record:
    """The first of some records, with its fields as attributes, for a function from `in_python`."""
    return SimpleNamespace(**dict(zip(records.dtype.names or (), records.item(0), strict=True)))


def on_first_compile(announce: Callable[[bool], None]) -> None:
    """Call `announce` once, if and when a kernel has to be compiled, with whether it can be kept on disk."""
    pending = [announce]

    class Listener(event.Listener):
        def on_start(self, started: event.Event) -> None:
            if pending:
                cache = started.data["dispatcher"]._cache
                pending.pop()(isinstance(cache, KernelCache) and cache.has_room())

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Listener())


@_intrinsic
def peek(_: Any, address: Any, scalar: Any, index: Any) -> Any:
    """`peek(address, np.float32, i)`: entry `i` of the values stored from an address on. No bounds check covers it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = context.get_data_type(signature.return_type)
        pointer = builder.gep(builder.inttoptr(arguments[0], stored.as_pointer()), [arguments[2]], source_etype=stored)
        return builder.load(pointer, align=1, typ=stored)

    return scalar.instance_type(types.int64, scalar, types.int64), generate


@_intrinsic
def add_four(_: Any, table: Any, row: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """`table[row] += (a, b, c, d)` as one vector instruction, for a table whose rows are four float64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        four = ir.VectorType(ir.DoubleType(), 4)
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, arguments[1], builder.extract_value(array.shape, 0))
        place = builder.gep(builder.bitcast(array.data, four.as_pointer()), [arguments[1]], source_etype=four)
        addend = ir.Constant(four, ir.Undefined)
        for lane, value in enumerate(arguments[2:]):
            addend = builder.insert_element(addend, value, ir.Constant(ir.IntType(32), lane))
        builder.store(builder.fadd(builder.load(place, align=8, typ=four), addend), place, align=8)

    return types.void(table, types.int64, *[types.float64] * 4), generate


@_intrinsic
def add_unordered(_: Any, a: Any, b: Any) -> Any:
    """`a + b`, where the compiler may reorder a loop's additions, and so vectorise them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=("reassoc", "nsz"))

    return types.float64(types.float64, types.float64), generate


@_intrinsic
def lesser(_: Any, a: Any, b: Any) -> Any:
    """`min(a, b)` for floats that are not NaN, in a form that vectorises."""
    return _llvm_function("llvm.minnum")


@_intrinsic
def greater(_: Any, a: Any, b: Any) -> Any:
    """`max(a, b)` for floats that are not NaN, in a form that vectorises."""
    return _llvm_function("llvm.maxnum")


def _llvm_function(name: str) -> Any:
    """The signature and the code of a call to one of LLVM's functions of two floats, neither of which may be NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        function = builder.module.declare_intrinsic(name, [double], ir.FunctionType(double, [double, double]))
        return builder.call(function, arguments, fastmath=("nnan", "nsz"))

    return types.float64(types.float64, types.float64), generate
