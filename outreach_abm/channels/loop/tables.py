"""Tables of records, as compiled code sees them: an address and a count.

An array would do, but Numba checks each index for a sign, which takes a fifth of the loop's time,
and looks over every array at each call from Python.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from typing import Any, Protocol, cast, get_args

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from outreach_abm.core.arrays import Ints

type Key = np.uint64 | int  # Of a stream of draws.


class Table[Row](Protocol):
    """To Python, a NumPy array of records."""

    def __getitem__(self, number: int, /) -> Row: ...

    def __len__(self) -> int: ...

    def view(self, kind: type, /) -> Any: ...


def _layout(row: type) -> np.dtype[Any]:
    formats: dict[object, str] = {float: "f8", Key: "u8"}
    return np.dtype([(each.name, formats.get(each.type, "i8")) for each in fields(row)], align=True)


# The records for a dataclass of numbers.
layout: Callable[[type], np.dtype[Any]] = cache(_layout)


def directory(tables: Sequence[Table[object]]) -> Ints:
    """Each table's address and count. An `opener` takes the address of the result."""
    return np.array([(each.view(np.ndarray).ctypes.data, len(each)) for each in tables], np.int64)


def opener[Tables](bundle: type[Tables]) -> Callable[[int], Tables]:
    """For compiled code: a named tuple of tables, from the address of their directory."""
    rows = (get_args(hint)[0] for hint in bundle.__annotations__.values())
    kind = numba.types.NamedTuple([_Table(numba.from_dtype(layout(row))) for row in rows], bundle)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(
            builder.inttoptr(arguments[0], context.get_value_type(kind).as_pointer())
        )

    def open_tables(context: Any, address: Any) -> Any:
        return kind(numba.int64), lower

    return cast(Callable[[int], Tables], intrinsic(open_tables))


class _Table(numba.types.Type):
    def __init__(self, row: Any) -> None:
        self.row = row
        super().__init__(f"Table({row})")


class _Model(models.StructModel):
    def __init__(self, manager: Any, table: _Table) -> None:
        members = [("address", numba.int64), ("count", numba.int64)]
        super().__init__(manager, table, members)  # type: ignore[no-untyped-call]


def _type_row(context: Any) -> Any:
    return lambda table, number: table.row if isinstance(table, _Table) else None


def _type_count(context: Any) -> Any:
    return lambda table: numba.int64 if isinstance(table, _Table) else None


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (table, number), row = arguments, signature.return_type
    number = context.cast(builder, number, signature.args[1], numba.int64)
    first = builder.inttoptr(builder.extract_value(table, 0), cgutils.voidptr_t)
    found = builder.gep(first, [builder.mul(number, number.type(row.size))])
    return builder.bitcast(found, context.get_value_type(row))


def _count(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


register_model(_Table)(_Model)
type_callable(operator.getitem)(_type_row)
type_callable(len)(_type_count)
lower_builtin(operator.getitem, _Table, numba.types.Integer)(_row)
lower_builtin(len, _Table)(_count)


def _address_of(context: Any, row: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], cgutils.intp_t)

    return numba.int64(row), lower


# Of a row, which is not read, and so need not exist.
address_of = cast(Callable[[object], int], intrinsic(_address_of))
