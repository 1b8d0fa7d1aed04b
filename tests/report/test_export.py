"""Exports are read back by other libraries, and compared with the database."""

import csv
import json
import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import outreach_abm
from outreach_abm import InputError
from outreach_abm.cli.main import main
from outreach_abm.report import export as exporting
from outreach_abm.report import export_formats
from outreach_abm.store import stream

NAMES = ["<script>", "=1+1", "[bold]", "'; --", "@SUM(A1)", "<r>é</r>", "007", "-1"]
SCENARIO = {
    "days": 2,
    "replications": 2,
    "population": {"traits": {"age": "patient + 0.5"}, "id": "mrn"},
    "channels": {"sms": {"kind": "message"}},
    "actions": {"text": {"channel": "sms", "cost": 0.25, "respond": "patient < 2"}},
    "policies": {"usual": {"kind": "none"}}
    | {name: {"kind": "random", "actions": ["text"]} for name in NAMES[:4]},
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    pd.DataFrame({"mrn": NAMES}).to_csv(folder / "roster.csv", index=False)
    options = {"workers": 1, "out": folder / "r.sqlite"}
    other = {"population": {"size": 3, "traits": {"other": "1"}}}
    outreach_abm.run(SCENARIO | other, policies=["usual"], **options)
    return outreach_abm.run(SCENARIO, set={"population.file": f"{folder}/roster.csv"}, **options)


def export(result, out, **given):
    return outreach_abm.export(result.database, out=out, **given)


def cells(table):
    return [[None if pd.isna(c) or c == "" else c for c in row] for row in table.to_numpy(object)]


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_parquet_and_excel_equal_the_database(result, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK_ROWS", 7)
    written = export(result, tmp_path, format="parquet").tables
    export(result, tmp_path / "all.xlsx")
    book = openpyxl.load_workbook(tmp_path / "all.xlsx")
    assert book.sheetnames == list(written.index)
    assert written.loc["contacts", "rows"] == 4 * 8 * 2
    for view in ("contacts", "decisions", "events", "patients", "metrics", "daily"):
        expected = result.view(view).drop(columns="other", errors="ignore")
        table = pd.read_parquet(tmp_path / f"{view}.parquet")
        assert (list(table), cells(table)) == (list(expected), cells(expected))
        assert list(map(list, book[view].values)) == [list(expected), *cells(expected)]
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s", "n"}
    assert pd.read_parquet(tmp_path / "patients.parquet")["id"].tolist()[:8] == NAMES


def test_the_summary_is_what_the_study_gave(result, tmp_path):
    export(result, tmp_path / "s.parquet", views="summary", policy="=1+1")
    summary = pd.read_parquet(tmp_path / "s.parquet").set_index("metric")
    assert set(summary["policy"]) == {"=1+1"}
    assert summary.loc["cost", ["mean", "low", "difference", "against"]].tolist() == [
        4,
        4,
        4,
        "usual",
    ]
    assert summary.loc["patients", ["mean", "difference_high"]].tolist() == [8, 0]


def test_csv_marks_formulas_and_says_so(result, tmp_path):
    found = export(result, tmp_path, policy="=1+1", replication=0)
    patients = read_csv(tmp_path / "patients.csv")
    marked = [f"'{name}" if name[0] in "=@" else name for name in NAMES]
    assert [row["id"] for row in patients] == marked
    assert (patients[3]["policy"], patients[3]["age"]) == ("'=1+1", "3.5")
    assert any("In patients, text that starts with =" in notice for notice in found.notices)
    assert "summary" not in found.tables.index


@settings(max_examples=40)
@given(st.lists(st.text("=+-@1a,\"'\t\r\n é", max_size=5), min_size=2, max_size=5))
def test_csv_keeps_any_text_and_starts_no_formula(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    chunks = [[(-1.5, text) for text in texts]]
    table = stream.Stream("t", {"=n": "number", "t": "text"}, len(texts), lambda: iter(chunks))
    export_formats.write_csv(table, path)
    for row, text in zip(read_csv(path), texts, strict=True):
        assert row["'=n"] == "-1.5"
        assert row["t"] in (text, f"'{text}")
        assert row["t"].lstrip()[:1] not in tuple("=+-@") or row["t"][1:].isdigit()


def test_a_table_too_long_for_a_sheet_is_split_or_refused(result, tmp_path, monkeypatch):
    monkeypatch.setattr(export_formats, "SHEET_ROWS", 30)
    found = export(result, tmp_path / "c.xlsx", views=["contacts"])
    sheets = pd.read_excel(tmp_path / "c.xlsx", sheet_name=None, engine="openpyxl")
    assert {name: len(rows) for name, rows in sheets.items()} == {
        "contacts 1 of 3": 30,
        "contacts 2 of 3": 30,
        "contacts 3 of 3": 4,
    }
    assert cells(pd.concat(sheets.values())) == cells(result.view("contacts"))
    assert "split over 3" in found.notices[0]
    monkeypatch.setattr(exporting, "MOST_EXCEL_ROWS", 63)
    with pytest.raises(InputError, match="64 rows are too many"):
        export(result, tmp_path / "d.xlsx", views=["contacts"])


def test_what_a_cell_cannot_hold(tmp_path):
    rows = [("x" * 40_000, float("inf")), ("a\x07", 1.0)]
    table = stream.Stream("t", {"t": "text", "n": "number"}, 2, lambda: iter([rows]))
    [notice] = export_formats.write_excel([table], tmp_path / "t.xlsx")
    assert "cut short (1 of its cells)" in notice
    assert openpyxl.load_workbook(tmp_path / "t.xlsx")["t"]["B2"].value == "inf"


def test_a_trait_that_is_text_in_one_variant(tmp_path):
    population = {"size": 1, "traits": {"site": "7"}}
    variants = {"a": {}, "b": {"population.traits.site": "'north'"}}
    scenario = SCENARIO | {"population": population, "variants": variants}
    result = outreach_abm.run(scenario, policies=["usual"], workers=1, out=tmp_path / "v.sqlite")
    export(result, tmp_path / "p.parquet", views="patients")
    assert sorted(pd.read_parquet(tmp_path / "p.parquet")["site"]) == ["7.0", "north"]


def test_nothing_is_replaced_and_no_part_is_left(result, tmp_path, monkeypatch):
    (tmp_path / "patients.csv").write_text("mine")
    with pytest.raises(InputError, match=r"patients\.csv exists"):
        export(result, tmp_path)
    assert (tmp_path / "patients.csv").read_text() == "mine"

    def interrupted(table, path):
        path.write_text("part")
        if table.name == "events":
            raise KeyboardInterrupt
        return []

    monkeypatch.setattr(exporting, "write_csv", interrupted)
    with pytest.raises(KeyboardInterrupt):
        export(result, tmp_path, views=["contacts", "events"])
    assert [path.name for path in tmp_path.iterdir()] == ["patients.csv"]


@pytest.mark.parametrize(
    ("out", "given", "message"),
    [
        ("a.csv", {}, "holds one table"),
        ("a.csv", {"format": "excel"}, "is not excel"),
        ("a", {"format": "excel"}, "end it with .xlsx"),
        ("a.xls", {}, "cannot write .xls"),
        ("a", {"format": "parket"}, 'did you mean "parquet"'),
        ("a", {"views": ["contact"]}, 'did you mean "contacts"'),
        ("a", {"views": ["summary"], "replication": 0}, "over all replications"),
        ("a", {"study": 3}, "the latest is 2"),
        ("a", {"policy": "x"}, 'no runs for --policy "x"'),
    ],
)
def test_refusals(result, tmp_path, out, given, message):
    with pytest.raises(InputError, match=message):
        export(result, tmp_path / out, **given)
    assert not list(tmp_path.iterdir())


def test_the_command(result, tmp_path, capsys):
    def printed(status, *more):
        with pytest.raises(SystemExit, match=status):
            main(["export", str(database), *more])
        return "".join(capsys.readouterr())

    database = shutil.copy(result.database, tmp_path)
    text = printed("0")
    assert "the 5 of the 10 runs that kept a log" in text
    assert text.endswith(f"Study 2 is in {tmp_path / 'r-2'}\n")
    assert "exists" in printed("2")
    document = json.loads(printed("0", "--study", "1", "--view", "patients,surveys", "--json"))
    assert [table["rows"] for table in document["tables"]] == [3, 0]
    assert list(read_csv(tmp_path / "r-1" / "patients.csv")[0])[-2:] == ["id", "other"]
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE study SET summary = NULL")
    assert "was not finished" in printed("0", "--format", "excel", "--view", "runs")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["c.csv", "c.parquet", "c.xlsx"])
def test_memory_does_not_grow_with_the_log(tmp_path, monkeypatch, name):
    monkeypatch.setattr(stream, "CHUNK_ROWS", 500)
    peaks = []
    for size in (10, 1000, 8000):  # The first pays for imports.
        scenario = SCENARIO | {"population": {"size": size}}
        options = {"policies": ["=1+1"], "replications": 1, "workers": 1}
        result = outreach_abm.run(scenario, out=tmp_path / f"{size}.sqlite", **options)
        tracemalloc.start()
        export(result, tmp_path / f"{size}{name}", views="contacts")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
