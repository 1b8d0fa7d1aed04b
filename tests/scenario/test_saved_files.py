"""Tables as people save them, read through the scenario that names them."""

import io
import unicodedata

import openpyxl
import pytest
from support import load, simulate

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.call_log import read_call_log
from outreach_abm.scenario.tables import read_table

ONE_DAY = "{days: 1, policies: {quiet: {kind: none}}}"
ROWS = "id,name,age\nA7,Ada,61\nA8,Bo,45\n"


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return saved


def with_rota(path, *layers):
    channel = {"kind": "call", "rota": str(path), "talk_time": "5 min"}
    scenario = load(ONE_DAY, {"channels": {"human": channel}}, *layers)
    return scenario.channels["human"].shifts


@pytest.mark.parametrize(
    "content",
    [
        ROWS + "\n(2 rows affected)\n",
        ROWS + "(2 rows)\n",
        "```csv\n" + ROWS + "```\n",
        ROWS + ",,\nExported by the clinic,,\nFilter: adults,,\n",
        ROWS + "Total,,106\n\nApplied filters: age over 18\n",
        ROWS.replace("A8", "Subtotal,,61\nA8") + "Subtotal,,45\nGrand Total,,106\n",
        ROWS.replace("A8", "# checked,,\nA8"),
    ],
)
def test_footers_and_subtotals_are_not_patients(saved, content):
    assert read_table(saved(content), Place()).texts("id") == ["A7", "A8"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\nTotal,1\nPartial,2\nTotal,3\n", ["Total", "Partial", "Total"]),
        ("a,b\nAda,1\n\nAnn Lee,\n", ["Ada", "Ann Lee"]),
        ("a,b\nAda,1\n\nAnn de Lee,\nBo,2\n", ["Ada", "Ann de Lee", "Bo"]),
        ("a,b\n#1,\n#2,2\n", ["#1", "#2"]),
    ],
)
def test_data_that_resembles_a_footer_is_kept(saved, content, expected):
    assert read_table(saved(content), Place()).texts("a") == expected


def test_a_cut_off_last_row_is_named(saved):
    with pytest.raises(InputError, match=r"t.csv:5: this row has 1 cell,"):
        read_table(saved(ROWS + "\nA9"), Place())


@pytest.mark.parametrize("margin", [0, 2])
def test_a_merged_cell_stands_in_every_cell_that_it_covers(saved, margin):
    book = openpyxl.Workbook()
    rows = [[], ["Rota"], ["skills", "Mon", "Tue"], ["es", "9-5"], [None, "8-4", "off"], ["en"]]
    for row in rows:
        book.active.append([None] * margin + row)
    for top, left, bottom, right in (2, 1, 2, 3), (4, 1, 5, 1), (4, 2, 4, 3):
        book.active.merge_cells(None, top, left + margin, bottom, right + margin)
    book.save(data := io.BytesIO())
    table = read_table(saved(data.getvalue()), Place())
    assert table.texts("skills") == ["es", "es", "en"]
    assert table.texts("Tue") == ["9-5", "off", ""]


def test_a_workbook_tells_stored_decimals_from_thousands_in_text(saved):
    book = openpyxl.Workbook()
    for row in ["income", "risk"], ["42.577", "0,5"]:
        book.active.append(row)
    book.save(data := io.BytesIO())
    assert read_table(saved(data.getvalue()), Place()).numbers("income")[0] == 42577
    book.active["A2"] = 42.577
    book.save(data := io.BytesIO())
    assert read_table(saved(data.getvalue()), Place()).numbers("income")[0] == 42.577


def test_a_roster_keeps_what_its_cells_mean(saved):
    roster = saved(
        "mrn,zip,name,drinks,consent\n007,02134,NA,None,yes\n7,68504,Bo,1-2,TRUE\n"
        "070,00901,Cy,3+,1\n70,02134,Di,None,no\n"
    )
    traits = {name: name for name in ("zip", "name", "drinks", "consent")}
    population = {"file": str(roster), "id": "mrn", "traits": traits}
    found = simulate(ONE_DAY, {"population": population}).patients
    assert list(found["id"].texts()) == ["007", "7", "070", "70"]
    assert list(found["zip"].texts()) == ["02134", "68504", "00901", "02134"]
    assert list(found["name"].texts()) == ["NA", "Bo", "Cy", "Di"]
    assert list(found["drinks"].texts()) == ["None", "1-2", "3+", "None"]
    assert found["consent"].tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("cell", "typed"),
    [
        ("Women\u2019s Health", "women's health"),
        ("65-74 years", "65\u201374\u00a0years"),
        ("Español", unicodedata.normalize("NFD", "Español")),
        ("over 30 kg/m²", "over 30 kg/m²"),
        ("Spanish\u200b", "Spanish"),
    ],
)
def test_text_that_looks_the_same_compares_equal(saved, cell, typed):
    roster = saved(f"id,group\n1,{cell}\n2,other\n")
    population = {"file": str(roster), "where": f'group != "{typed}"'}
    assert simulate(ONE_DAY, {"population": population}).metrics["patients"] == 1


def test_a_text_that_nobody_has_is_pointed_out(saved):
    population = {
        "file": str(saved("site,language\nNorth,es\nSouth,en\n")),
        "where": "site not in ('south', 'Nrth')",
        "traits": {"language": "language", "other": "language != 'English'"},
    }
    outcomes = {"a": "language == 'Spanish'", "b": "language == 'ES'"}
    notices = load(ONE_DAY, {"population": population, "outcomes": outcomes}).notices
    assert [notice.split('"')[1] for notice in notices] == ["Nrth", "English", "Spanish"]


def test_an_empty_column_compares_with_text(saved):
    population = {"file": str(saved("id,status\n1,\n2,\n")), "where": "status != 'deceased'"}
    assert simulate(ONE_DAY, {"population": population}).metrics["patients"] == 2


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("en.", {"en"}),
        ("\uff45\uff4e", {"en"}),
        ("EN / es", {"en", "es"}),
        ("en and es", {"en", "es"}),
        ('"en\nes"', {"en", "es"}),
        ("HIV/AIDS", {"hiv/aids"}),
        ("R.N.", {"r.n."}),
        ("", set()),
    ],
)
def test_skills_as_people_type_them(saved, cell, expected):
    rota = f"weekdays,hours,staff,skills,Remarks\nMon,9am-5pm,1,en,\nTue,9am-5pm,1,{cell},new\n"
    assert with_rota(saved(rota))[1].skills == expected


def test_the_fix_for_an_unclear_date_works_for_a_rota(saved):
    rota = saved("weekdays,hours,staff,from\nMon,9am-5pm,1,01/02/2027\n")
    with pytest.raises(InputError, match=r"t.csv:2: from: .*population.date_order"):
        with_rota(rota)
    assert with_rota(rota, "population: {date_order: day_first}")[0].from_.month == 2


def test_dates_that_lost_their_format_are_named(saved):
    with pytest.raises(InputError, match=r't.csv:2: at: "46391.34" is a spreadsheet'):
        read_call_log(saved("n,at\n1,46391.34\n2,46391.5\n"), {"arrival": "at"}, "s")


@pytest.mark.parametrize(("zone", "notices"), [("Z", 1), ("+00:00", 1), ("-05:00", 0), ("", 0)])
def test_times_in_utc_are_pointed_out(saved, zone, notices):
    table = saved(f"n,at\n1,2027-01-04T14:00:00{zone}\n")
    scenario = load(ONE_DAY, {"population": {"file": str(table), "joins": "at"}})
    for given in scenario.notices, read_call_log(table, {"arrival": "at"}).notices:
        assert sum("UTC" in notice for notice in given) == notices
