"""What the engine and the store assume of other libraries, beyond their everyday use."""

import gc
import sqlite3
import weakref
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import simpy
from support import load

from outreach_abm.core.clock import Moment, Phase, call_at
from outreach_abm.core.units import NEVER_MS
from outreach_abm.model import OutreachModel
from outreach_abm.store.database import APPLICATION_ID, FORMAT_VERSION, transaction


def test_simpy_orders_by_time_then_any_priority_then_arrival():
    env, happened = simpy.Environment(), []
    for name, at_ms, phase in [
        ("last", NEVER_MS + 1, Phase.CALLS_END),
        ("third", NEVER_MS, Phase.PICKS),
        ("fourth", NEVER_MS, Phase.PICKS),
        ("first", NEVER_MS, Phase.EXPIRY),
    ]:
        call_at(env, at_ms, phase, lambda name, _: happened.append(name), name)
    env.run(until=Moment(env, NEVER_MS, Phase.PAUSE))
    assert (happened, env.peek()) == (["first"], NEVER_MS)
    env.run()
    assert happened == ["first", "third", "fourth", "last"]
    assert type(env.now) is int


def test_a_moment_has_all_that_simpy_gives_an_event():
    env = simpy.Environment()
    assert set(vars(simpy.Event(env))) <= set(vars(Moment(env, 0, Phase.PAUSE)))


def test_mesa_lets_go_of_a_finished_model():
    model = OutreachModel(load("{days: 1, population: {size: 2}, policies: {p: {kind: none}}}"))
    assert len(model.patients) == 2
    model.run()
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_sqlite_keeps_our_marks_in_the_header_and_one_durable_file(tmp_path):
    with transaction(path := tmp_path / "a.sqlite") as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)
        assert connection.execute("PRAGMA synchronous").fetchone()[0] >= 2  # FULL
        assert connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) >= 999
        assert connection.execute("SELECT ?", [float("nan")]).fetchone() == (None,)
    header = path.read_bytes()
    assert int.from_bytes(header[60:64]) == FORMAT_VERSION
    assert int.from_bytes(header[68:72]) == APPLICATION_ID
    assert list(tmp_path.iterdir()) == [path]


def test_sqlite_gives_consecutive_row_ids_and_undoes_a_new_column(tmp_path):
    add = "INSERT INTO patients_log (patient) VALUES (0), (0)"
    with pytest.raises(KeyboardInterrupt), transaction(path := tmp_path / "a.sqlite") as connection:
        connection.execute(add)
        connection.execute("ALTER TABLE patients_log ADD COLUMN age")
        raise KeyboardInterrupt
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(add)
        assert connection.execute("SELECT * FROM patients_log").fetchall() == [
            (1, 0, None),
            (2, 0, None),
        ]


def test_pandas_infers_numbers_beside_null_and_leaves_text_alone():
    def inferred(*cells):
        return pd.Series(cells, dtype=object).infer_objects()

    assert inferred(2**62, 1).dtype == np.int64
    assert inferred(1, None).dtype == np.float64
    assert inferred("007", "NA").tolist() == ["007", "NA"]
