from math import exp

import numpy as np
import pandas as pd
import pytest
from support import DAY, load, share, simulate

from outreach_abm import InputError
from outreach_abm.core.arrays import Categories

TRIAL = """
    days: 12
    population: {size: 600, traits: {old: {bernoulli: 0.3}}}
    channels: {sms: {kind: message}}
    actions:
      a: {channel: sms, respond: patient % 2}
      b: {channel: sms}
      c: {channel: sms, respond: 1}
"""


def stages(*each):
    return {"policies": {"only": {"kind": "smart", "stages": list(each)}}}


def table(run):
    columns = run.patients.items()
    return pd.DataFrame({n: c.texts() if isinstance(c, Categories) else c for n, c in columns})


def test_every_block_of_every_stratum_is_in_proportion():
    stage = {"options": {"a": 2, "b": 1}, "stratify": ["old"], "block": 6}
    trial = table(simulate(TRIAL, "population: {enroll_per_day: 55}", stages(stage)))
    patterns = set()
    for _, stratum in trial.groupby("old"):
        blocks = (stratum.stage1 == "a").to_numpy()[: len(stratum) // 6 * 6].reshape(-1, 6)
        assert (blocks.sum(axis=1) == 4).all()
        assert blocks[:, 0].mean() == share(2 / 3, len(blocks))
        patterns |= set(map(tuple, blocks))
    assert len(patterns) > 10  # Of 15.
    assert trial.probability1.tolist() == pytest.approx(np.where(trial.stage1 == "a", 2 / 3, 1 / 3))


@pytest.mark.parametrize(
    ("stage", "problem"),
    [
        ({"options": {"a": 2, "b": 1}, "block": 4}, "multiple of 3"),
        ({"action": "a", "stratify": ["old"]}, 'only "options"'),
    ],
)
def test_blocks_that_cannot_be_are_refused(stage, problem):
    with pytest.raises(InputError, match=problem):
        load(TRIAL, stages(stage))


def test_the_table_follows_each_patient():
    first = {"action": "a", "wait": "2 days", "record": ["day", "old"]}
    second = {"options": ["c", "none"], "record": ["day"]}
    trial = table(simulate(TRIAL, stages(first, second)))
    assert (trial.responded1 == trial.patient % 2).all()
    again = trial[trial.responded1 == 0]
    assert (again.responded2 == (again.stage2 == "c")).all()
    assert set(again.stage2) == {"c", "none"}
    assert (set(again.probability2), set(again.day1), set(again.day2)) == ({0.5}, {0}, {2})
    responders = trial[trial.responded1 == 1]
    assert set(responders.stage2) == {""}
    assert responders[["responded2", "probability2", "day2"]].isna().all(axis=None)


def test_responders_can_be_randomized_to_options_of_their_own():
    rules = [{"when": "responded", "options": ["b", "none"]}, {"options": {"a": 1, "c": 3}}]
    trial = table(simulate(TRIAL, stages({"action": "a"}, {"who": True, "rules": rules})))
    found = trial.groupby(["responded1", "stage2"]).probability2.mean().to_dict()
    assert found == {(0, "a"): 0.25, (0, "c"): 0.75, (1, "b"): 0.5, (1, "none"): 0.5}


@pytest.mark.parametrize("follow_up", [None, "10 days"])
def test_dropouts_leave_at_their_rate_and_have_no_outcome(follow_up):
    layer = """
        patients: {dropout: {rate_per_day: 0.05}}
        outcomes: {one: 1}
        policies: {only: {kind: random, actions: [b]}}
    """
    run = simulate(TRIAL, layer, {"population": {"follow_up": follow_up}})
    assert run.metrics["dropped_out"] == share(1 - exp(-0.05 * (10 if follow_up else 12)), 600)
    left_min = run.events_like("dropout").set_index("patient").time_min
    assert table(run).one.isna().to_numpy().nonzero()[0].tolist() == sorted(left_min.index)
    assert (run.metrics["one"], run.flags) == (1, set())
    texts = run.contacts.groupby("patient").size()
    assert (texts[left_min.index] == left_min / DAY).all()
