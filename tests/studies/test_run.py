"""`outreach_abm.run`, from scenario to database."""

import json
import re
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal
from pytest import approx

import outreach_abm
from outreach_abm import InputError
from outreach_abm.report.terminal import comparison_lines
from outreach_abm.store import writer
from outreach_abm.studies.running import runner
from outreach_abm.studies.running.arms import load_arms
from outreach_abm.studies.running.options import Options
from outreach_abm.studies.running.study import open_study

TEXTS = {
    "name": "texts",
    "days": 3,
    "replications": 3,
    "population": {"size": 20, "traits": {"sick": {"bernoulli": 0.5}}},
    "channels": {"sms": {"kind": "message"}},
    "actions": {"text": {"channel": "sms", "cost": 2, "respond": 0.2}},
    "policies": {"quiet": {"kind": "none"}, "daily": {"kind": "random", "actions": ["text"]}},
}
VARIANTS = {"variants": {"cheap": {"actions.text.cost": 1}, "dear": {"actions.text.cost": 5}}}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def exactly(value):
    return {"mean": value, "low": value, "high": value}


def test_json_frames_and_database_agree():
    result = outreach_abm.run(TEXTS)
    document = result.to_dict()
    assert Path(document["database"]) == Path("results/texts.sqlite")
    assert list(document["differences"]) == ["daily"]
    assert document["differences"]["daily"]["cost"] == exactly(20 * 3 * 2)
    stored = result.view("metrics", policy="daily", metric="responded")["value"]
    assert document["policies"]["daily"]["responded"]["mean"] == approx(stored.mean())
    assert result.metrics.loc[("", "daily"), "responded"].tolist() == stored.tolist()
    assert result.summary.query("metric == 'cost'")["mean"].tolist() == [0, 120]
    assert json.loads(result.view("studies")["summary"][0])["policies"] == document["policies"]


def test_variants_are_compared_overall_and_within():
    document = outreach_abm.run(TEXTS | VARIANTS, policies=["daily", "quiet"]).to_dict()

    def costs(field):
        return {key: metrics["cost"]["mean"] for key, metrics in document[field].items()}

    assert costs("differences") == {"cheap/quiet": -60, "dear/daily": 240, "dear/quiet": -60}
    assert costs("differences_within_variant") == {"cheap/quiet": -60, "dear/quiet": -300}
    assert document["policies"]["dear/daily"]["responded"]["mean"] > 0
    assert (
        document["policies"]["dear/daily"]["responded"]
        == document["policies"]["cheap/daily"]["responded"]
    )


@pytest.mark.parametrize(("events", "kept"), [("first", {0}), ("all", {0, 1, 2}), ("none", set())])
def test_events_chooses_the_logged_replications(events, kept):
    result = outreach_abm.run(TEXTS, events=events)
    assert set(result.view("contacts")["replication"]) == kept
    assert len(result.view("patients")) == 2 * 20 * len(kept)
    assert set(result.view("daily")["replication"]) == {0, 1, 2}


def test_options_replace_the_scenario_and_nothing_need_be_stored():
    result = outreach_abm.run(TEXTS, set=["days=1"], replications=1, seed=0, out=False)
    assert result.means["daily"]["cost"] == {"mean": 40, "low": None, "high": None}
    assert result.arms[0].scenario.seed == 0
    assert list(Path().iterdir()) == []


def test_a_name_cannot_leave_the_results_folder():
    with pytest.raises(InputError, match="name"):
        outreach_abm.run(TEXTS | {"name": "../x"})


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_bad_input_in_mid_run_changes_no_file(workers, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_EVERY_S", 0)
    database = outreach_abm.run(TEXTS).database
    before = database.read_bytes()
    for out in (database, "new.sqlite"):
        with pytest.raises(InputError, match="respond"):
            outreach_abm.run(TEXTS, set={"actions.text.respond": "day"}, out=out, workers=workers)
    assert database.read_bytes() == before
    assert not Path("new.sqlite").exists()


@pytest.mark.slow
def test_moving_to_a_pool_midway_changes_no_result(monkeypatch):
    alone = outreach_abm.run(TEXTS, workers=1, events="all")
    pools = []
    pool_class = runner.Pool
    monkeypatch.setattr(runner, "Pool", lambda *given: pools.append(given) or pool_class(*given))
    monkeypatch.setattr(runner, "usable_cores", lambda: 2)
    monkeypatch.setattr(runner, "POOL_START_S", 0)
    monkeypatch.setattr(runner, "_GLANCE_S", 0)
    pooled = outreach_abm.run(TEXTS, events="all")
    assert len(pools) == 1
    assert pooled.means == alone.means
    for view in ("metrics", "daily", "contacts", "decisions", "events", "patients"):
        assert_frame_equal(*(each.view(view).drop(columns="study") for each in (alone, pooled)))


def test_rounds_add_only_the_missing_replications():
    options = Options(TEXTS, policies=["daily"])
    (arm,) = load_arms(options)
    with open_study("search", "rounds", options) as study:
        study.simulate([(arm, range(2))])
        first = arm.metrics[0]
        study.simulate([(arm, range(3))])
    assert arm.metrics[0] is first
    assert arm.metrics == outreach_abm.run(TEXTS).arms[1].metrics


def test_overload_and_oracles_are_marked_everywhere():
    changes = {
        "days": 20,
        "population.size": 200,
        "channels.sms": {"kind": "call", "staff": 0, "talk_time": "1 min", "expires": "2 h"},
        "policies.daily.oracle": True,
    }
    result = outreach_abm.run(TEXTS, set=changes)
    document = result.to_dict()
    assert document["oracles"] == ["daily"]
    assert document["flags"]["quiet"] == []
    (flag,) = document["flags"]["daily"]
    assert (flag["kind"], flag["channel"], flag["replications"]) == ("expiring", "sms", 3)
    assert result.flags["kind"].tolist() == ["expiring"]
    assert result.view("flags")["kind"].tolist() == ["expiring"] * 3
    assert result.view("runs", policy="daily")["oracle"].all()
    table = "\n".join(comparison_lines(result))
    assert "! daily, in 3 of 3 replications" in table
    assert "daily [oracle] !" in table


@pytest.mark.parametrize("cost", [2, 10**9])
def test_table_fits_without_cutting_names_or_numbers(cost):
    name = "[bold]a_policy_with_a_very_long_name_that_leaves_no_room_for_numbers"
    policies = {"quiet": {"kind": "none"}, name: TEXTS["policies"]["daily"]}
    scenario = TEXTS | {"policies": policies}
    lines = comparison_lines(outreach_abm.run(scenario, set={"actions.text.cost": cost}))
    total = f"{60 * cost:,}"
    assert max(map(len, lines)) <= 80
    assert f"  {name}" in lines
    assert f"{total} ±0 +{total} (+{total} to +{total})" in re.sub(r"\s+", " ", " ".join(lines))
