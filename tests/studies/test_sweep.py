"""Grids, checked against arithmetic and against `run`."""

import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outreach_abm import InputError, run, sweep
from outreach_abm.cli.main import main
from outreach_abm.studies.sweep import read_axes
from outreach_abm.studies.what_if import label

QUIET = {"out": False, "workers": 1}
SUMS = {
    "days": 1,
    "replications": 2,
    "parameters": {"a": 1, "b": 1, "c": 0},
    "population": {"size": 5, "traits": {"luck": {"normal": {"mean": 0, "sd": 1}}}},
    "policies": {"usual": {"kind": "none"}},
    "outcomes": {"total": "a + 10 * b + 100 * c", "noisy": "a + luck"},
}
VARIANTS = {"variants": {"today": {}, "more": {"parameters.c": 1}}}


def values_of(text):
    return [label(value) for value in read_axes([f"key={text}"])[0][1]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1..3, 10", ["1", "2", "3", "10"]),
        ("-1..1", ["-1", "0", "1"]),
        ("0.1..0.3 by 0.1", ["0.1", "0.2", "0.3"]),
        ("1..6 by 2", ["1", "3", "5"]),
        ("1 day..3 days", ["1 days", "2 days", "3 days"]),
        ("2..6 min by 2", ["2 min", "4 min", "6 min"]),
        ("30 s..2 min by 45 s", ["30 s", "75 s", "120 s"]),
        ("'min(1, x)',90 s,null", ["min(1, x)", "90 s", "null"]),
        ("09:00-17:00,../rota.csv", ["09:00-17:00", "../rota.csv"]),
        ("{gamma: {mean: 3, sd: 1}},[a, b]", ["{gamma: {mean: 3, sd: 1}}", "[a, b]"]),
    ],
)
def test_values(text, expected):
    assert values_of(text) == expected


@given(st.integers(-99, 99), st.integers(1, 40), st.integers(1, 9))
def test_decimal_steps_do_not_drift(low, length, step):
    found = values_of(f"{low / 100}..{(low + length) / 100} by {step / 100}")
    assert list(map(float, found)) == [n / 100 for n in range(low, low + length + 1, step)]


@given(st.text("019.,- eby{}[]'min:", max_size=14))
def test_any_text_gives_values_or_an_input_error(text):
    try:
        found = values_of(text)
    except InputError as error:
        assert str(error).startswith("--vary")
    else:
        assert len(set(found)) == len(found) > 0


def test_grid_is_crossed_with_the_variants():
    grid = sweep(SUMS | VARIANTS, {"a": "1..3", "parameters.b": [2, 4]}, **QUIET).grid
    totals = grid[grid.metric == "total"]
    assert len(totals) == 12
    expected = totals.a + 10 * totals["parameters.b"] + 100 * (totals.variant == "more")
    assert totals["mean"].tolist() == expected.tolist()


def test_points_share_their_draws_with_each_other_and_with_run():
    result = sweep(SUMS, ["a=1,3"], **QUIET).to_dict()
    alone = run(SUMS, set={"parameters.a": 3}, **QUIET).to_dict()
    assert result["policies"]["a=3/usual"] == alone["policies"]["usual"]
    assert alone["policies"]["usual"]["noisy"]["high"] > alone["policies"]["usual"]["noisy"]["low"]
    difference = result["differences"]["a=3/usual"]["noisy"]
    assert difference == pytest.approx({"mean": 2, "low": 2, "high": 2})
    assert set(alone) < set(result)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ([], "nothing is varied"),
        (["a"], "there are no values"),
        (["a=1,1"], "given twice"),
        (["a=1,000"], "without one"),
        (["a=3..1"], "lower end first"),
        (["a=0.1..0.5"], "by 0.1"),
        (["a=1...5"], "not a range"),
        (["a=1..2 by 0"], "above 0"),
        (["a=1..9 parsecs"], "unknown unit"),
        (["a=1..1e15"], "over the limit"),
        (["a=1..100", "b=1..100"], "2 x 100 x 100 has 20,000 points"),
        (["a=1,2", "parameters.a=3"], "varied already"),
        (["c=1,2"], "variant more sets this too"),
        (["seed=1,2"], "every point shares"),
        (["dayz=1,2"], '--vary: dayz: unknown key "dayz"; did you mean "days"'),
        (["days=1-5"], r"write a range like 1\.\.5"),
        (["days=1,0"], "--vary: days: 0 is not allowed"),
    ],
)
def test_bad_input_stores_nothing(vary, message, tmp_path):
    with pytest.raises(InputError, match=message):
        sweep(SUMS | VARIANTS, vary, out=tmp_path / "out.sqlite")
    assert not list(tmp_path.iterdir())


def test_command(tmp_path, capsys):
    (tmp_path / "sums.yaml").write_text(json.dumps(SUMS))
    out = tmp_path / "out.sqlite"

    def call(*arguments):
        shared = ["--vary", "a=1..2", "--vary", "b=5,6", "--workers", "1", "--out", str(out)]
        with pytest.raises(SystemExit) as ended:
            main(["sweep", str(tmp_path / "sums.yaml"), *shared, *arguments])
        return ended.value.code, *capsys.readouterr()

    status, _, error = call("--metric", "totl")
    assert (status, 'did you mean "total"' in error, out.exists()) == (2, True, False)
    rows = [line.split() for line in call("--metric", "total")[1].splitlines()]
    assert ["2", "6", "62.0", "±0.0"] in rows
    printed = json.loads(call("--json")[1])
    assert printed["points"]["a=2,b=5"] == {"variant": None, "values": {"a": 2, "b": 5}}
    with closing(sqlite3.connect(out)) as database:
        (stored,) = database.execute("SELECT summary FROM study WHERE id = 2").fetchone()
    assert json.loads(stored)["policies"] == printed["policies"]
