import json
import re
from pathlib import Path

import numpy as np
import pytest
from support import simulate, write_scenario

import outreach_abm
from outreach_abm import InputError, Orders
from outreach_abm.cli.main import main

SCENARIO = """
    days: 2
    replications: 2
    parameters: {cut: 3}
    population: {size: 5, traits: {language: "'es' if patient < 2 else 'en'"}}
    patients: {hidden: {keen: 1}}
    channels: {human: {kind: call, staff: 1, talk_time: 10 min}}
    actions: {call: {channel: human, respond: 0.5}, other: {channel: human}}
    policies:
      only: {kind: custom, class: Mine, actions: [call], observes: {speaks: language, n: patient}}
"""
DOCUMENTED = Path(__file__).parents[2] / "docs" / "own-policy.md"


def deciding(decide, *layers):
    return simulate(SCENARIO, *layers, plugins=[type("Mine", (), {"decide": staticmethod(decide)})])


def test_orders_go_out_by_priority_and_are_logged():
    def decide(view):
        actions = np.where(view["speaks"] == "en", "call", "none")
        return Orders(view.patient, actions, view["n"], 0.25) if view.day == 0 else None

    run = deciding(decide)
    assert run.called() == [4, 3, 2]
    assert run.decisions.action.tolist() == ["none", "none", "call", "call", "call"]
    assert set(run.decisions.probability) == {0.25}


def test_what_a_policy_prints_stays_out_of_the_answer(capsys):
    deciding(lambda view: print("day", view.day))
    assert capsys.readouterr() == ("", "day 0\nday 1\n")


def test_choosing_nobody_is_allowed():
    assert deciding(lambda view: Orders([], "call")).called() == []


def test_settings_take_parameters():
    class Mine:
        def __init__(self, below, word):
            self.below, self.word = below, word

        def decide(self, view):
            return view.patient[: self.below], self.word

    layer = "{days: 1, policies: {only: {settings: {below: cut - 1, word: call}}}}"
    assert sorted(simulate(SCENARIO, layer, plugins=[Mine]).called()) == [0, 1]


@pytest.mark.parametrize(
    ("returned", "problem"),
    [
        ([0, 1], "returned a list"),
        (Orders([True] * 5, "call"), r"view\.patient\[chosen\]"),
        (Orders([0.5], "call"), "whole numbers"),
        (Orders([7], "call"), "patient 7, who is not"),
        (Orders([-1], "call"), "patient -1, who is not"),
        (Orders([1, 1], "call"), "patient 1 twice"),
        (Orders([1], "cal"), 'did you mean "call"'),
        (Orders([1], "other"), "not among its actions"),
        (Orders([1, 2], ["call"] * 3), "3 values of action for 2 patients"),
        (Orders([1], "call", np.nan), "priority that is infinite or NaN"),
        (Orders([1], "call", "high"), "no array of numbers"),
        (Orders([1], "call", None, 1.5), "probability of 1.5"),
    ],
)
def test_a_wrong_return_value_is_named(returned, problem):
    with pytest.raises(InputError, match=rf"scenario\.yaml:\d+: .*Mine .*{problem}"):
        deciding(lambda view: returned)


def test_the_view_hides_and_protects():
    with pytest.raises(InputError, match='add "keen" to'):
        deciding(lambda view: view["keen"])
    with pytest.raises(InputError, match="hidden from a policy"):
        deciding(lambda view: None, "policies: {only: {observes: {k: keen}}}")
    with pytest.raises(InputError, match="read-only"):
        deciding(lambda view: view["n"].fill(0))


def test_a_scenario_alone_loads_no_class():
    with pytest.raises(InputError, match="load its file with --plugin"):
        simulate(SCENARIO)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("class Mine:\n  def decide(self, view):\n    return 1 / 0\n", r"py:3: .*ZeroDivision"),
        ("class Mine\n", r"py:1: .*SyntaxError"),
        ("class Nine: pass\n", 'did you mean "Nine"'),
        ("class Mine: pass\n", "no method decide"),
    ],
)
def test_a_faulty_file_is_bad_input(tmp_path, capsys, source, problem):
    (tmp_path / "mine.py").write_text(source)
    out = tmp_path / "out.sqlite"
    scenario = write_scenario(tmp_path, SCENARIO)
    with pytest.raises(SystemExit) as stop:
        main(["run", str(scenario), "--plugin", str(tmp_path / "mine.py"), "--out", str(out)])
    assert stop.value.code == 2
    assert re.search(problem, " ".join(capsys.readouterr().err.split()))
    assert not out.exists()


def test_no_run_sees_what_another_left_in_the_file(tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text(
        "seen = []\nclass Mine:\n  def decide(self, view):\n"
        "    seen.append(1)\n    return view.patient[: len(seen)], 'call'\n"
    )
    study = outreach_abm.run(write_scenario(tmp_path, SCENARIO), plugins=[plugin], out=False)
    assert study.to_dict()["policies"]["only"]["human.orders"] == {"mean": 3, "low": 3, "high": 3}


@pytest.mark.slow
def test_the_documented_class_gives_the_same_in_worker_processes(tmp_path):
    source = re.search(r"```python[^\n]*\n(.*?)```", DOCUMENTED.read_text(), re.DOTALL)[1]
    assert len(source.splitlines()) < 20
    (tmp_path / "mine.py").write_text(source)
    names = {}
    exec(source, names)
    mine = {"kind": "custom", "class": "WorstFirst", "actions": ["counsel"]}
    changes = {"population.size": 100, "days": 10}
    changes["policies.mine"] = mine | {"observes": ["missed_days"]}
    results = [
        outreach_abm.run(
            "clinic", policies=["mine"], set=changes, plugins=[plugin], workers=workers, out=False
        ).to_dict()
        for plugin, workers in [
            (tmp_path / "mine.py", 1),
            (tmp_path / "mine.py", 2),
            (names["WorstFirst"], 2),
        ]
    ]
    assert results[0]["policies"]["mine"]["human.reached"]["mean"] > 0
    assert len({json.dumps(result) for result in results}) == 1
