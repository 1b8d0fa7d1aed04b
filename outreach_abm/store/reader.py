"""Reading a results file."""

import sqlite3
from pathlib import Path

import pandas as pd
from sqlalchemy import NullPool, column, select, table, text
from sqlmodel import create_engine

from outreach_abm.core.errors import InputError, suggest
from outreach_abm.store.database import LOCK_WAIT_S, require_ours
from outreach_abm.store.views import VIEWS


def read_view(path: Path, view: str, **equal_to: str | int) -> pd.DataFrame:
    """The rows of a public view whose columns have the given values, such as `study=1`."""
    if view not in VIEWS:
        raise InputError(f'there is no view "{view}"; {suggest(view, VIEWS)}')
    require_ours(path)
    engine = create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(path, timeout=LOCK_WAIT_S), poolclass=NullPool
    )
    with engine.connect() as connection:
        names = [row[1] for row in connection.exec_driver_sql(f"PRAGMA table_info({view})")]
        for name in equal_to:
            if name not in names:
                raise InputError(f'{view} has no column "{name}"; {suggest(name, names)}')
        conditions = [column(name) == value for name, value in equal_to.items()]
        query = select(text("*")).select_from(table(view)).where(*conditions)
        return pd.read_sql_query(query, connection)
