"""Forecasts from a user's own tables, as people really save them."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import outreach_abm
from outreach_abm import InputError
from outreach_abm.report.prediction import prediction_lines
from outreach_abm.studies.predict.tables import read_diary

ZONE = "America/Chicago"


def make_tables(people=20, seed=0):
    """Ten days, in which the clocks go forward. A lapse often follows strong craving."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2027-03-09 08:00", periods=20, freq="12h")
    surveys = pd.MultiIndex.from_product(
        [[f"P{n}" for n in range(people)], times], names=["id", "time"]
    ).to_frame(index=False)
    surveys["sex"] = np.repeat(rng.choice(["female", "male"], people), len(times))
    surveys["craving"] = rng.integers(0, 10, len(surveys)).astype(float)
    lapses = surveys[rng.random(len(surveys)) < surveys.craving**2 / 150]
    surveys.loc[rng.random(len(surveys)) < 0.1, "craving"] = np.nan
    return surveys, pd.DataFrame({"id": lapses.id, "onset": lapses.time + pd.Timedelta("3h")})


SURVEYS, LAPSES = make_tables()


def zoned(table, zone=ZONE):
    name = table.columns[1]
    return table.assign(**{name: table[name].dt.tz_localize(ZONE).dt.tz_convert(zone)})


def messy(table):
    return pd.concat([table, table.iloc[::7]]).sample(frac=1, random_state=0)


def read(folder, surveys=SURVEYS, lapses=LAPSES, timezone=None):
    paths = folder / "surveys.csv", folder / "lapses.csv"
    for table, path in zip((surveys, lapses), paths, strict=True):
        table.to_csv(path, index=False)
    return read_diary(*paths, "id", "time", "onset", (), ["sex"], timezone, None).diary


@pytest.mark.parametrize(
    ("surveys", "lapses", "timezone"),
    [
        (messy(SURVEYS), messy(LAPSES), None),
        (zoned(SURVEYS), zoned(LAPSES), ZONE),
        (zoned(SURVEYS), zoned(LAPSES), "as-written"),
        (zoned(SURVEYS, "UTC"), LAPSES, ZONE),
        (zoned(SURVEYS, "Asia/Kolkata"), zoned(LAPSES, "UTC"), ZONE),
        (
            SURVEYS.assign(time=SURVEYS.time.astype(str) + "+02:00"),
            LAPSES.assign(onset=LAPSES.onset.astype(str) + "+0200", id=LAPSES.id.str.lower()),
            None,
        ),
    ],
)
def test_order_repeats_and_zones_change_nothing(tmp_path, surveys, lapses, timezone):
    found = read(tmp_path, surveys, lapses, timezone)
    np.testing.assert_equal(asdict(found), asdict(read(tmp_path)))


@pytest.mark.parametrize(
    ("surveys", "lapses", "problem"),
    [
        (zoned(SURVEYS), zoned(LAPSES), "another time zone.*--timezone"),
        (zoned(SURVEYS, "UTC"), LAPSES, "lapses.csv.*another time zone"),
        (zoned(SURVEYS, "UTC"), zoned(LAPSES, "UTC"), "in UTC.*--timezone"),
        (pd.concat([SURVEYS, SURVEYS[:1].assign(craving=11)]), LAPSES, r"differ \(lines 2 and 402"),
        (SURVEYS, LAPSES.assign(onset=LAPSES.onset.dt.date), "no time of day"),
        (SURVEYS, LAPSES.replace({"P3": "P30"}), '"P30" has no row'),
        (SURVEYS, LAPSES.assign(end=LAPSES.onset - pd.Timedelta("1h")), "end is before onset"),
        (SURVEYS.assign(sex=["female", "male"] * 200), LAPSES, "sex changes within a person"),
        (SURVEYS.astype(object).replace({9.0: "high"}), LAPSES, '"high" is not a number'),
        (SURVEYS, LAPSES[:0], "too few"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, surveys, lapses, problem):
    with pytest.raises(InputError, match=problem):
        read(tmp_path, surveys, lapses)


def test_a_lapse_is_known_from_its_report_or_else_the_next_answer(tmp_path):
    surveys = SURVEYS[:6].assign(craving=[1, np.nan, 1, 1, 1, np.nan])
    onsets = ["2027-03-09 09:00", "2027-03-10 09:00"]
    lapses = pd.DataFrame({"id": "P0", "onset": onsets, "reported": ["", "2027-03-12 01:00"]})
    diary = read(tmp_path, surveys, lapses)
    assert (diary.lapses.known_ms / 3_600_000).tolist() == [32, 73]
    assert (diary.followed_until_ms[0] / 3_600_000, diary.first_weekday) == (56, 1)


def test_data_frames_give_scores_by_group(tmp_path):
    keywords = {"window": "3 h", "model": "logistic", "by": "sex"}
    result = outreach_abm.predict(SURVEYS, LAPSES, **keywords, save=tmp_path / "model.json")
    again = outreach_abm.predict(messy(zoned(SURVEYS)), messy(LAPSES), **keywords, timezone=ZONE)
    assert again.estimates == result.estimates
    summary = result.summary.set_index(["group", "metric"])
    assert summary.low["everybody", "auroc"] > 0.5
    assert summary["mean"].xs("people", level="metric").tolist()[1:] == approx(
        SURVEYS.groupby("sex").id.nunique().tolist()
    )
    frames = result.calibration, result.thresholds, result.importance, result.features
    assert [len(frame) for frame in frames] == [3 * 20, 3 * 24, 3 * 4, 48]
    assert max(map(len, prediction_lines(result.to_dict())[:-1])) <= 80


def test_too_few_lapses_is_an_error_that_says_so():
    with pytest.raises(InputError, match="too few lapses to validate"):
        outreach_abm.predict(SURVEYS, LAPSES[:12])
    # These lapses all begin on the hour, so none falls in a window of half an hour.
    with pytest.raises(InputError, match="windows start on the hour"):
        outreach_abm.predict(SURVEYS, LAPSES, window="30 min")


def test_lapses_outside_follow_up_are_counted():
    inside = LAPSES[LAPSES.onset < "2027-03-16"]
    mistyped = pd.concat([inside[:2].assign(onset=pd.Timestamp("2026-03-10 09:00")), inside])
    mistyped.iloc[1, 1] += pd.Timedelta("800D")
    own = read_diary(SURVEYS, mistyped, "id", "time", "onset", ["craving"], [], None, None)
    assert "are not scored: 2 (rows" in own.notices[-1]


def test_options_of_a_simulation_are_refused():
    with pytest.raises(InputError, match="no simulation"):
        outreach_abm.predict(SURVEYS, LAPSES, seed=2)


@pytest.mark.slow
def test_the_interval_is_as_wide_as_cohorts_differ():
    found = [
        outreach_abm.predict(*make_tables(40, seed), model="logistic").estimates["auroc"]
        for seed in range(20)
    ]
    sd = np.std([each["mean"] for each in found], ddof=1)
    claimed = np.mean([each["high"] - each["mean"] for each in found]) / 2.093  # t with 19 df.
    assert sd == approx(claimed, rel=4 / (2 * 19) ** 0.5)
