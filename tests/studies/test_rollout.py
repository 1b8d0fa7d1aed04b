"""A trial against its rollout, where arithmetic gives both."""

import json

import pytest
from pytest import approx
from support import share

import outreach_abm
from outreach_abm import InputError
from outreach_abm.cli.main import main

QUICK = {"workers": 1, "out": False}
STAGES = "policies.trial.stages"


def test_a_shared_queue_turns_an_effect_of_50_points_into_30():
    result = outreach_abm.rollout("shared-queue", replications=30, **QUICK)
    effects = result.effects.set_index("measure")["mean"]
    assert effects["trial"] == share(0.5, 30 * 200)
    assert effects["rollout"] * 400 / 240 == share(0.5, 30 * 240)
    assert result.trials["trial"]["effects"]["call"]["gap"]["high"] < -0.15
    backlog = result.queues.query("metric == 'human.backlog'").set_index("policy")["mean"]
    assert backlog.to_dict() == {"trial": 0, "trial, all none": 0, "trial, all call": 160}


def test_with_enough_staff_there_is_no_gap():
    changes = {"channels.human.shifts.0.staff": 2, "actions.call.respond": 1}
    result = outreach_abm.rollout("shared-queue", set=changes, replications=2, **QUICK)
    assert result.effects["mean"].tolist() == [1, 1, 0, 1]


def test_where_all_enter_a_warmup_leaves_the_effect_over_all_patients_the_same():
    changes = {"warmup": "2 days", "actions.call.respond": 1}
    result = outreach_abm.rollout("shared-queue", set=changes, replications=1, **QUICK)
    effects = result.effects.set_index("measure")["mean"]
    assert effects["all_patients"] == effects["rollout"] == 240 / 400


def test_a_later_stage_counts_those_who_enter_it():
    # A text settles 100 patients. Calls start on Tuesday, so 192 of the other 300 get one.
    changes = {
        "channels.sms": {"kind": "message"},
        "actions.text": {"channel": "sms", "respond": "patient < 100"},
        "actions.call.respond": 1,
        STAGES: [{"action": "text", "wait": "12 h"}, {"options": ["call", "none"], "block": 2}],
        "outcomes": {"missed": "not responded"},
    }
    result = outreach_abm.rollout("shared-queue", set=changes, replications=1, **QUICK)
    trial = result.trials["trial"]
    assert (trial["stage"], trial["outcome"]) == (2, "missed")
    assert result.effects["mean"].tolist() == approx([-1, -0.64, 0.36, -192 / 400])
    sizes = [trial["arms"]["call"][f"{where}_patients"]["mean"] for where in ("trial", "rollout")]
    assert sizes == [150, 300]


def test_trials_with_an_empty_arm_are_counted():
    changes = {"population.size": 2, "actions.call.respond": 1}
    result = outreach_abm.rollout("shared-queue", set=changes, replications=12, **QUICK)
    runs = result.comparison.metrics.loc["", "trial"]
    empty = int((runs["patients[stage1=call]"] != 1).sum())
    assert result.trials["trial"]["replications_with_an_empty_arm"] == empty > 0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"stage": 2}, "a stage 2"),
        ({"against": "cal"}, 'did you mean "call"'),
        ({"outcome": "cost"}, "--outcome"),
        ({"set": {f"{STAGES}.0.options": {"call": 1, "none": 0}}}, "two or more"),
        ({"set": {f"{STAGES}.0.who": "patient < 0"}}, "nobody entered"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(InputError, match=message):
        outreach_abm.rollout("shared-queue", replications=1, **QUICK, **given)


def test_an_interrupted_study_resumes(tmp_path, interrupt):
    def call(**more):
        return outreach_abm.rollout("shared-queue", replications=2, workers=1, **more)

    interrupt(4, lambda: call(out=tmp_path / "r.sqlite"))
    assert call(out=tmp_path / "r.sqlite", resume=True).trials == call(out=False).trials


def test_the_command(tmp_path, monkeypatch, capsys):
    def printed(*more):
        with pytest.raises(SystemExit, match="0"):
            main(["rollout", "shared-queue", "--replications", "4", "--workers", "1", *more])
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    text = printed()
    assert "call: the effect is lower at rollout." in text
    assert "The queue for human" in text
    assert max(map(len, text.splitlines())) <= 80
    document = json.loads(printed("--against", "call", "--json"))
    assert document["study"] == 2
    assert document["trials"]["trial"]["effects"]["none"]["gap"]["mean"] > 0
