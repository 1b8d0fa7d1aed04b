"""The JSON Schema that editors use."""

import json
import re
from functools import reduce
from operator import getitem

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

import outreach_abm
from outreach_abm.scenario.json_schema import json_schema
from outreach_abm.scenario.load import bundled_names, bundled_path

VALIDATOR = Draft7Validator(json_schema())


def as_an_editor_reads(text):
    return json.loads(json.dumps(YAML(typ="safe").load(text), default=str))


@pytest.mark.parametrize("name", bundled_names())
def test_it_accepts_a_bundled_scenario(name):
    VALIDATOR.validate(as_an_editor_reads(bundled_path(name).read_text(encoding="utf-8")))


def test_it_accepts_the_other_forms_that_load(tmp_path):
    (tmp_path / "saved.yaml").write_text("kind: none")
    (tmp_path / "s.yaml").write_text("""
        days: 7
        limits:
        population: {size: 5, traits: {a: {bernoulli: {p: 0.5}}, b: {choice: [x, y]}}}
        patients: {surveys: [{at: 08:00, items: {q: {value: a, at: 08:00}}}], fatigue: null}
        channels:
          c:
            kind: call
            shifts: {staff: 1, hours: [09:00-10:00, 11:00-12:00]}
            talk_time: 1 min
            inbound: {per_hour: {Mon: {09:00-10:00: 3}}}
        actions: {x: {channel: c}}
        policies:
          saved: {file: saved.yaml}
          drawn: [{kind: random, actions: {x: 1, none: 2}, record: {first: a}}]
    """)
    outreach_abm.load_scenario(tmp_path / "s.yaml")
    VALIDATOR.validate(as_an_editor_reads((tmp_path / "s.yaml").read_text()))


@pytest.mark.parametrize(
    "key",
    [
        "start",
        "population.where",
        "patients.fatigue.opt_out",
        "patients.hidden.reachable.beta",
        "channels.human.talk_time.lognormal.sd",
        "channels.human.service_target.open",
        "channels.voice.shifts.0.hours",
        "actions.invite.then.0.chance",
        "policies.stepped.stages.1.wait",
    ],
)
def test_it_rejects_a_misspelled_key(key):
    scenario = as_an_editor_reads(bundled_path("program").read_text(encoding="utf-8"))
    *path, last = [int(part) if part.isdigit() else part for part in key.split(".")]
    section = reduce(getitem, path, scenario)
    section[f"{last}x"] = section.pop(last)
    assert not VALIDATOR.is_valid(scenario)


def test_init_points_to_a_copy_beside_its_file(tmp_path):
    text = outreach_abm.init(tmp_path / "new" / "mine").read_text()
    name = re.match(r"# yaml-language-server: \$schema=(.+)", text)[1]
    schema = json.loads((tmp_path / "new" / name).read_text())
    Draft7Validator.check_schema(schema)
    Draft7Validator(schema).validate(as_an_editor_reads(text))
