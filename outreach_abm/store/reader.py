"""A view of a results file as a data frame."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outreach_abm.core.errors import InputError, suggest
from outreach_abm.store.stream import CHUNK_ROWS, snapshot
from outreach_abm.store.views import RUN_COLUMNS, VIEWS, quote


def read_view(path: Path, view: str, **equal_to: str | int) -> pd.DataFrame:
    """The rows of a public view whose columns have the given values, such as `study=1`."""
    if view not in VIEWS:
        raise InputError(f'there is no view "{view}"; {suggest(view, VIEWS)}')
    with snapshot(path) as connection:
        names = [row[1] for row in connection.execute(f"PRAGMA table_info({view})")]
        for name in equal_to:
            if name not in names:
                raise InputError(f'{view} has no column "{name}"; {suggest(name, names)}')
        # SQLite would take a NumPy number for bytes, and so match nothing.
        given = [v.item() if isinstance(v, np.generic) else v for v in equal_to.values()]
        conditions = " AND ".join(f"{quote(name)} = ?" for name in equal_to)
        source = f"FROM {view} WHERE {conditions or 'true'}"
        if (first := connection.execute(f"SELECT * {source} LIMIT 1", given).fetchone()) is None:
            return pd.DataFrame(columns=names)
        # Each cell costs a Python object, so the name of a chosen run is read only once.
        parts: dict[str, list[pd.Series[Any]]] = {
            name: [] for name in names if not (name in equal_to and name in RUN_COLUMNS)
        }
        cursor = connection.execute(f"SELECT {', '.join(map(quote, parts))} {source}", given)
        while rows := cursor.fetchmany(CHUNK_ROWS):
            for part, cells in zip(parts.values(), np.array(rows, object).T, strict=True):
                part.append(_typed(cells))
    columns = {
        name: _joined(parts.pop(name)) if name in parts else value
        for name, value in zip(names, first, strict=True)
    }
    return pd.DataFrame(columns, copy=False)


def _typed(cells: Any) -> pd.Series[Any]:
    return pd.Series(cells, dtype=object, copy=True).infer_objects()


def _joined(parts: list[pd.Series[Any]]) -> pd.Series[Any]:
    """Chunks differ in type where one holds only NULL, or only whole numbers."""
    if len({part.dtype for part in parts}) == 1:
        return pd.concat(parts, ignore_index=True)
    null: Any = None  # The stubs allow no None here.
    return _typed(np.concatenate([part.to_numpy(object, na_value=null) for part in parts]))
