import pickle
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outreach_abm.core.errors import InputError, Place
from outreach_abm.core.units import DAY_MS, HOUR_MS
from outreach_abm.scenario.expressions import parse_expression
from outreach_abm.scenario.roster import completed_years, read_roster

SYNTHEA = Path(__file__).parents[3] / "shared/data/synthea-patients.csv"
PATIENTS = """\
MRN,Name,Date of birth,Died,Referred,Visits
001,Ada Quill,1962-01-04,,2027-01-06 09:00,1
002,Bo Marsh,1962-01-05,,2027-01-05 14:00,2
003,Cy Thorn,1940-06-01,01/02/2020,2026-12-01,many
004,Di Wren,1962-03-01,,2027-03-01,4
"""


def expression(text):
    return text and parse_expression(text, Place("s.yaml", 9), {})


def load(path, *, where=None, joins=None, id=None, start=None, days=30, **traits):
    return read_roster(
        path,
        Place("s.yaml", 8),
        where=expression(where),
        id=id,
        joins=expression(joins),
        traits={name: expression(text) for name, text in traits.items()},
        start=start,
        default_start=date(2027, 1, 4),
        days=days,
    )


@pytest.fixture
def roster(tmp_path):
    def roster(content=PATIENTS, **options):
        (tmp_path / "r.csv").write_text(content)
        return load(tmp_path / "r.csv", **options)

    return roster


def only(roster, trait):
    (column,) = roster.values[trait].values()
    return column.tolist()


def test_age_is_completed_years_at_the_start(roster):
    found = roster(where="missing(died)", id="mrn", age="years_since(col('Date of birth'))")
    assert only(found, "age") == [65, 64, 64]
    assert found.ids.labels == ("001", "002", "004")
    assert found.start == date(2027, 1, 4)


def test_joins_sets_the_start_and_the_day_of_the_age(roster):
    found = roster(where="missing(died)", joins="referred", age="years_since(date_of_birth)")
    assert found.start == date(2027, 1, 5)
    assert found.joined_ms.tolist() == [DAY_MS + 9 * HOUR_MS, 14 * HOUR_MS]
    assert only(found, "age") == [65, 65]
    assert "1 of 3 rows" in found.notices[0]


def test_rows_outside_the_run_are_counted(roster):
    # The run ends at 00:00 on March 1.
    found = roster(joins="referred", start=date(2027, 1, 6), days=54)
    assert len(found) == 1
    assert "2 before it starts, 1 after it ends" in found.notices[0]


def test_missing_numbers_are_counted(roster):
    found = roster("id,age\na,NA\nb,40\nc,\n", age="age")
    assert found.notices == ("r.csv: age is missing in 2 of 3 rows.",)


def test_nothing_unnamed_is_kept(roster):
    found = roster(where="missing(died)", age="years_since(date_of_birth)", visits="visits")
    kept = pickle.dumps(found)
    assert b"Quill" not in kept
    assert np.datetime64("1962-01-04", "ms").tobytes() not in kept
    assert len(pickle.loads(kept)) == 3


def test_repeated_id(roster):
    content = "id,seen\na,2027-01-04\nb,2027-01-04\na,2027-01-09\n"
    with pytest.raises(InputError, match=r'r.csv:4: id: "a" is also on line 2'):
        roster(content, id="id")
    assert len(roster(content, id="id", joins="seen")) == 3
    assert len(roster(content, id="id", where="seen < '2027-01-05'")) == 2
    with pytest.raises(InputError, match=r"r\.csv:5: .*line 3, joining at the same time"):
        roster(content + "b,2027-01-04\n", id="id", joins="seen")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "vists"}, r's.yaml:9: .*no column "vists"; did you mean "Visits"'),
        ({"id": "mnr"}, r'population.id: .*no column "mnr"'),
        ({"where": "name == 'nobody'"}, "none of the 4 rows"),
        ({"where": "bernoulli(0.5)"}, "a draw"),
        ({"where": "received('x')"}, "no value before the run"),
        ({"born": "col('Date of birth')"}, r"try years_since\(col\('Date of birth'\)\)"),
        ({"where": "visits > 1"}, r'r.csv:4: Visits: "many" is not a number'),
        ({"x": "visits", "y": "x + 1"}, r'r.csv:4: Visits: "many" is not a number'),
        ({"where": "name > '2020-01-01'"}, r"r.csv:2: Name: .*not a date"),
        ({"x": "years_since(died)"}, r"r.csv:4: Died: .*date_order"),
        ({"joins": "3"}, "not a date"),
        ({"joins": "referred", "start": date(2030, 1, 1)}, "nobody joins"),
        ({"content": "id,x\n", "id": "id"}, "no patients"),
        ({"content": "id,x\na,1\n,2\n", "id": "id"}, r"r.csv:3: id: the id is empty"),
        ({"content": "id,x\na,2027-01-04\nb,\n", "joins": "x"}, r"r.csv:3: x: there is no date"),
    ],
)
def test_errors(roster, options, message):
    with pytest.raises(InputError, match=message):
        roster(**options)


def test_a_stray_matters_only_to_those_who_want_a_number(roster):
    found = roster(visits="visits")
    found.check_use(expression("visits == 'many'"))
    with pytest.raises(InputError, match=r"r\.csv:4: Visits"):
        found.check_use(expression("visits >= 2"))


def test_padded_digits_are_numbers_where_they_are_used_as_numbers(roster):
    assert len(roster(where="mrn >= 3")) == 2
    assert len(roster(where="mrn == '003'")) == 1


@settings(derandomize=True, deadline=None, database=None)
@given(st.dates(date(1900, 1, 1), date(2030, 1, 1)), st.dates(date(2024, 1, 1), date(2029, 1, 1)))
def test_completed_years_agrees_with_the_calendar(born, today):
    expected = today.year - born.year - ((today.month, today.day) < (born.month, born.day))
    years = completed_years(np.array([born, None], "M8[ms]"), np.array([today] * 2, "M8[ms]"))
    assert years[0] == expected
    assert np.isnan(years[1])


@pytest.mark.skipif(not SYNTHEA.exists(), reason="the Synthea export is not beside the repository")
def test_synthea_has_100_living_patients():
    assert len(load(SYNTHEA, where="missing(deathdate)", id="id")) == 100
