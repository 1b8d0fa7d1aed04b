"""How hot loops are compiled, and how they reach Python's columns and functions."""

import sys
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, register_jitable

# Without its runtime, Numba counts no references, which would take longer than the work.
_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
_INLINE: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
_PACKAGE = Path(__file__).parents[1]
_SOURCES = sorted(
    path for part in ("core", "patients", "channels/loop") for path in _PACKAGE.glob(f"{part}/*.py")
)
_DIGEST = blake2b(b"".join(map(Path.read_bytes, _SOURCES)), digest_size=6).hexdigest()


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """For a function that only compiled code calls. It is inlined, as passing tables is slow."""
    return cast(Function, numba.njit(**_INLINE, **_OPTIONS)(function))


def entry[Function: Callable[..., Any]](function: Function) -> Function:
    """For a function that Python calls. It is compiled once, and kept on disk."""
    # Numba's cache watches only the function's own file, and not those of its callees.
    function.__qualname__ += f"_{_DIGEST}"
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # With no folder to write to, each process compiles for itself.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def specialized[Function: Callable[..., Any]](function: Function, *examples: object) -> Function:
    """An entry for arguments of these types alone, which it then need not work out at each call."""
    dispatcher: Any = function
    return cast(Function, dispatcher.compile(tuple(map(numba.typeof, examples))))


def share(*functions: Callable[..., Any]) -> None:
    """Let compiled code call, for one patient, functions that NumPy runs for many."""
    for function in functions:
        register_jitable(forceinline=True, **_OPTIONS)(function)


def constant(number: int) -> int:
    """Numba would compile a function anew for each literal or enumeration that it is passed."""
    return cast(int, np.int64(number))


def _column_of(kind: Any) -> Callable[[int], Any]:
    def column_at(context: Any, address: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return numba.types.CPointer(kind)(numba.int64), lower

    return cast(Callable[[int], Any], intrinsic(column_at))


# Each takes the address of an array's first item, and can then be indexed as one flat column.
floats, ints, flags = map(_column_of, (numba.float64, numba.int64, numba.int8))


lowest_bit = cast(Callable[[int], int], trailing_zeros)


def _prefetch(context: Any, column: Any, row: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells = builder.inttoptr(arguments[0], cgutils.intp_t.as_pointer())
        cell = builder.bitcast(builder.gep(cells, arguments[1:]), cgutils.voidptr_t)
        to_read_soon = [cell, *map(cgutils.int32_t, (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in to_read_soon])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [cell.type], kind), to_read_soon
        )
        return context.get_dummy_value()

    return numba.types.none(numba.int64, numba.int64), lower


# Starts to bring a row of a column of 8-byte items into the processor's cache. No address is wrong.
prefetch = cast(Callable[[int, int], None], intrinsic(_prefetch))


def _call_back(returns: Any) -> Callable[[int, int, int, int], float]:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        numbers = [python.long_from_longlong(number) for number in arguments[1:]]
        answer = python.call_function_objargs(builder.inttoptr(arguments[0], python.pyobj), numbers)
        for number in numbers:
            python.decref(number)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, answer)):
            context.call_conv.return_exc(builder)
        is_wanted = returns is numba.float64
        result = python.float_as_double(answer) if is_wanted else context.get_dummy_value()
        python.decref(answer)
        return result

    def call(context: Any, function: Any, first: Any, second: Any, third: Any) -> Any:
        return returns(*[numba.int64] * 4), lower

    return cast(Callable[[int, int, int, int], float], intrinsic(call))


# Each takes the `id` of a Python function and three whole numbers for it, and passes on what it
# raises. Numba's own `objmode` would be compiled in every process, and is far slower.
ask, tell = _call_back(numba.float64), _call_back(numba.types.none)


class _Notice(event.Listener):
    """Explains the wait on the first run after an install."""

    is_given = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.is_given and compiling.data["dispatcher"].__module__.startswith(_PACKAGE.name):
            self.is_given = True
            print("Compiling the engine; this happens once.", file=sys.stderr)

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
