import csv
import gzip
import io
from datetime import date, datetime, time, timedelta
from hashlib import sha256

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario import cells, sheets, tables
from outreach_abm.scenario.tables import read_table

NAN = float("nan")
CLEAN = "id,name,age\n007,José Peña,61\n008,NA,45\n"
quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@pytest.fixture
def read(tmp_path):
    def read(content, *expect, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, Place("s.yaml", 4), expect, **options)

    return read


@pytest.fixture
def column(read):
    """A table whose column x has these cells, from line 2."""

    def column(*values, separator=",", **options):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([("n", "x"), *enumerate(values)])
        return read(text.getvalue(), **options)

    return column


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "sep line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "title": "Patients, by age\nExported,2027-01-04\n\n" + CLEAN,
    "padded title": "Patients,,\nAge,over 18,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n , ,\n"),
    "ruled": CLEAN.replace("age\n", "age\n---,---,---\n"),
    "units": CLEAN.replace("age\n", "age\n,,(years)\n"),
    "comment": CLEAN + "# checked\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing in rows": CLEAN.replace("1\n", "1,\n").replace("5\n", "5,\n"),
    "header case": CLEAN.replace("id,name,age", " ID ,Name,AGE"),
    "header again": CLEAN.replace("008", "id,name,age\n008"),
    "total": CLEAN + "Total,,106\n",
    "excel": workbook(
        [["Read me"]],
        [["Patients"], [], ["id", "name", "age"], ["007", "José Peña", 61], ["008", "NA", 45]],
    ),
}


@pytest.mark.parametrize("expect", [(), ("age",)])
@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_table(read, form, expect):
    table = read(SAVED[form], *expect)
    assert table.texts("id") == list(table.column("id").texts()) == ["007", "008"]
    assert list(table.column("name").texts()) == ["José Peña", "NA"]
    assert_array_equal(table.column("age"), [61, 45])


def test_places_count_real_lines(read):
    content = 'Title\n\nId,Note\n1,"two\nlines"\n\n2,x\n'
    table = read(content, "id")
    assert [table.place(row, "note").line for row in (0, 1)] == [4, 7]
    assert table.place(0, "note").key == "Note"
    assert table.digest == sha256(content.encode()).hexdigest()


def test_excel_times_dates_and_lines(read):
    row = [time(9), timedelta(hours=24), date(2027, 1, 4), datetime(2027, 1, 4, 9, 30), 1.234, True]
    table = read(workbook([[], [], [None, *"abcdef"], [None, *row]]))
    assert table.texts("a") + table.texts("b") == ["09:00", "24:00"]
    assert table.dates("c")[0] == np.datetime64("2027-01-04")
    assert table.dates("d")[0] == np.datetime64("2027-01-04T09:30")
    assert [table.numbers(name)[0] for name in "ef"] == [1.234, 1]
    assert table.place(0, "a").line == 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\nsecret,5\n7,8,9\n", r"t.csv:3: this row has 2 cells"),
        ("a,b,c\n1,2,\nsecret,Jr,5,\n7,8,\n", r"t.csv:3: this row has 4 cells"),
        ('a,b\n1,2\n3,"secret\n5,6\n', r"t.csv:3: .*unmatched quote"),
        ("\n\n", "is empty"),
        (b"\x00\x01\x02" * 50, "known encoding"),
        (b"PK\x03\x04secret", "damaged"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot read"),
    ],
)
def test_broken_files_are_named_without_their_contents(read, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(content)
    assert "secret" not in str(caught.value)


def test_absent_file_and_folder(tmp_path):
    with pytest.raises(InputError, match=r"s\.yaml:4: there is no file"):
        read_table(tmp_path / "x.csv", Place("s.yaml", 4))
    with pytest.raises(InputError, match="not a file"):
        read_table(tmp_path, Place())


def test_limits(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="over 1 rows"):
        read(CLEAN)
    monkeypatch.setattr(sheets, "MAX_BYTES", 1000)
    for content in (b"a\n" * 501, gzip.compress(b"a\n" * 501)):
        with pytest.raises(InputError, match="unpacked"):
            read(content)


def test_column_names(read):
    table = read("Date of birth,x,x,language\n1,2,3,4\n")
    assert table.has("date_of_birth")
    with pytest.raises(InputError, match='2 columns named "x"'):
        table.texts("x")
    with pytest.raises(InputError, match='did you mean "language"'):
        table.texts("langauge")


def test_a_file_without_a_header_is_not_echoed(read):
    with pytest.raises(InputError, match="looks like data") as caught:
        read("Smith,1950-01-01\nJones,1960-01-01\n", "age").numbers("age")
    assert "Smith" not in str(caught.value)


def test_a_value_is_not_taken_for_the_header(read):
    assert read("sex,age\nmale,40\nfemale,50\n", "female").names == ("sex", "age")


@pytest.mark.parametrize(
    ("values", "separator", "expected"),
    [
        (["1.5", "NA", "", "-2e3", "\u22124"], ",", [1.5, NAN, NAN, -2000, -4]),
        (["yes", "No", "TRUE", "0", "n/a"], ",", [1, 0, 1, 0, NAN]),
        (["1,5", "1.234,25", "1.234"], ";", [1.5, 1234.25, 1234]),
        (["1,234", "1,234.5"], ";", [1234, 1234.5]),
        (["0,125", "1,250"], ";", [0.125, 1.25]),
        (["71,204", "900"], ",", [71204, 900]),
        (["1.234"], "\t", [1.234]),
        (["1\u00a0234,5"], ";", [1234.5]),
    ],
)
def test_numbers(column, values, separator, expected):
    assert_array_equal(column(*values, separator=separator).column("x"), expected)


@pytest.mark.parametrize("value", ["1.234", "1,234"])
def test_unclear_decimal_mark_is_settled_by_other_columns_or_refused(read, value):
    with pytest.raises(InputError, match=r"t\.csv:2: x: .*decimals or thousands"):
        read(f"x;y\n{value};1\n").numbers("x")
    assert read(f"x;y\n{value};0,5\n").numbers("x")[0] == (1234 if "." in value else 1.234)


@pytest.mark.parametrize("stray", ["abc", "12 kg", "inf", "1e999", "1_000", "1,5", "5%"])
def test_a_stray_among_numbers_is_named(column, stray):
    with pytest.raises(InputError, match=rf't.csv:4: x: "{stray}" is not a number'):
        column("1.5", "2.5", stray, "4").numbers("x")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["02134", "68504", "NA"], ["02134", "68504", ""]),
        (["12345678901234567", "12345678901234568"], None),
        (["None", "Mild", "NA"], None),
        (["None", "None"], None),
        (["F", "F"], None),
        (["en.", "en", "\uff45\uff4e", "Jr."], ["en", "en", "en", "Jr."]),
        (["999-49-3983", "N/A"], ["999-49-3983", ""]),
        (["new  york", "New York", " New York", "NULL"], ["New York"] * 3 + [""]),
    ],
)
def test_text(column, values, expected):
    assert list(column(*values).column("x").texts()) == (expected or values)


@pytest.mark.parametrize(
    "text",
    [
        *("2027-01-31", "2027/1/31", "31/01/2027", "1/31/2027", "31.1.2027", "20270131"),
        *("31 Jan 2027", "31-JAN-2027", "January 31st, 2027", "Sun, Jan. 31, 2027", "31JAN2027"),
    ],
)
def test_date_spellings(column, text):
    assert column(text, "NA").dates("x").tolist() == [datetime(2027, 1, 31), None]


@pytest.mark.parametrize(
    ("clock", "expected"),
    [(" 2:05 PM", "14:05"), (" 12 am", "00:00"), ("T14:05:06.5-05:00", "14:05:06.5")],
)
def test_times(column, clock, expected):
    assert column("2027-01-31" + clock).column("x")[0] == np.datetime64("2027-01-31T" + expected)


def test_day_or_month_first(column):
    with pytest.raises(InputError, match=r't.csv:3: x: "01/02/2027" .*date_order'):
        column("01/01/2027", "01/02/2027").dates("x")
    assert column("01/02/2027", date_order="day_first").dates("x")[0].item().month == 2
    assert column("01/02/2027").dates("x", "month_first")[0].item().month == 1
    assert column("01/02/2027", "13/02/2027").dates("x")[0].item().month == 2


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("2027-02-30", "not a date"),
        ("2027-02-03 25:00", "not a date"),
        ("13/01/2027", "not a date with the month first"),
        ("1/31/55", "two-digit year"),
        ("46000", "not a date"),
    ],
)
def test_bad_dates(column, bad, message):
    with pytest.raises(InputError, match=f"t.csv:3: x: .*{message}"):
        column("1/31/2027", bad, "2/28/2027").dates("x")


@quick
@given(st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)))
def test_dates_round_trip(moment):
    ms = np.datetime64(moment, "m").astype("datetime64[ms]").astype(int)
    assert cells.read_date(f"{moment:%d/%m/%Y %H:%M}").day_first == ms
    assert cells.read_date(f"{moment:%m-%d-%Y %I:%M %p}").month_first == ms


@quick
@given(st.integers(-(10**12), 10**12))
def test_numbers_round_trip(cents):
    text = f"{cents / 100:,.2f}"
    assert cells.read_number(text, ".") == cents / 100
    assert cells.read_number(text.translate(str.maketrans(",.", ".,")), ",") == cents / 100


@quick
@given(st.text('a1,;"\n\r\t .-/#', max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    try:
        table = read_table(path, Place())
        lengths = {len(table.column(name)) for name in table.names}
    except InputError as error:
        assert "any.csv" in str(error)
    else:
        assert lengths == {len(table)}
