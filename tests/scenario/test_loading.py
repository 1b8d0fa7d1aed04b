"""What a scenario file means: YAML as people write it, changes, variants and the files it names."""

import json
import pickle
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outreach_abm.core.errors import InputError
from outreach_abm.core.units import DAY_MS, HOUR_MS, MINUTE_MS
from outreach_abm.scenario.load import bundled_names, bundled_path, load_scenario, load_variants
from outreach_abm.scenario.schema import Options, Target, Wait

BASE = """\
days: 7
population: {size: 10}
channels:
  sms: {kind: message}
  human: {kind: call, staff: 2, talk_time: 5 min}
actions:
  text: {channel: sms}
  call: {channel: human}
policies:
  usual: {kind: random, actions: [text, call]}
"""
ROTA = ["channels.human.staff=null", "channels.human.rota=rota.csv"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(*changes, text=BASE, **options):
    Path("s.yaml").write_text(text, encoding="utf-8")
    return load_scenario("s.yaml", changes=changes, **options)


def human(*changes):
    return load(*(f"channels.human.{change}" for change in changes)).channels["human"]


def shifts(written):
    return human("staff=null", f"shifts={written}").shifts


@pytest.mark.parametrize("name", bundled_names())
def test_bundled_scenarios_pickle_and_reload_from_their_resolved_form(name, monkeypatch):
    monkeypatch.chdir(bundled_path(name).parent)
    for scenario in load_variants(name).values():
        assert pickle.loads(pickle.dumps(scenario)).channels == scenario.channels
        again = load_scenario(json.loads(json.dumps(scenario.resolved)))
        assert again.resolved == scenario.resolved


def test_defaults():
    scenario = load()
    assert (scenario.name, scenario.start) == ("s", date(2027, 1, 4))
    assert (scenario.seed, scenario.replications, scenario.step_ms) == (1, 10, DAY_MS)
    (controller,) = scenario.policies["usual"]
    assert (controller.at_ms, controller.every_ms) == ((9 * HOUR_MS,), DAY_MS)
    assert controller.actions == Options(("text", "call"), (0.5, 0.5))


def test_unquoted_values_are_read_as_a_person_means_them():
    scenario = load(
        text="name: 007\ndays: 010\n"
        "population: {size: 1e3, traits: {country: {choice: {NO: 1, SE: 1}}}}\n"
        "channels: {sms: {kind: message, hours: 17:00-24:00}}\n"
        "policies: {no: {kind: none, at: 17:00, once: yes, who: no}}\n"
    )
    (controller,) = scenario.policies["no"]
    assert (scenario.name, scenario.days, scenario.population.size) == ("007", 10, 1000)
    assert scenario.population.traits["country"].labels == ("NO", "SE")
    assert scenario.channels["sms"].hours == ((17 * HOUR_MS, DAY_MS),)
    assert (controller.at_ms, controller.once, controller.who.constant) == (
        (17 * HOUR_MS,),
        True,
        0,
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_windows_line_ends(encoding):
    Path("s.yaml").write_bytes(f"name: Clínica Peña\n{BASE}".replace("\n", "\r\n").encode(encoding))
    assert load_scenario("s.yaml").name == "Clínica Peña"


@pytest.mark.parametrize(
    ("written", "minutes"),
    [("90 s", 1.5), ("8min", 8), ("1 h 30 min", 90), ("2 Days", 2880), ("2 * talk + 1 min", 9)],
)
def test_durations(written, minutes):
    scenario = load("parameters.talk=4", "seed=talk", f"channels.human.talk_time={written}")
    assert scenario.channels["human"].talk_time_ms.constant == minutes * MINUTE_MS


@pytest.mark.parametrize(
    ("written", "days"),
    [("Fri-Mon", {4, 5, 6, 0}), ("[tues, THURSDAY]", {1, 3}), ("Mon to Wed, Sat", {0, 1, 2, 5})],
)
def test_weekdays(written, days):
    assert load(f"actions.text.weekdays={written}").actions["text"].weekdays == days


def test_a_night_shift_and_its_break_count_from_the_first_midnight():
    (shift,) = shifts("[{weekdays: Sun, hours: 10pm-6am, breaks: 02:00-03:00, staff: 1}]")
    assert shift.hours == (22 * HOUR_MS, 30 * HOUR_MS)
    assert shift.breaks == ((26 * HOUR_MS, 27 * HOUR_MS),)


def test_a_person_cannot_work_two_shifts_at_once():
    night = "{name: A, weekdays: Sun, hours: 22:00-06:00, until: 2027-01-10}"
    with pytest.raises(InputError, match="already works"):
        shifts(f"[{night}, {{name: a, weekdays: Mon, hours: 05:00-09:00, from: 2027-01-11}}]")
    later = shifts(f"[{night}, {{name: a, weekdays: Mon, hours: 05:00-09:00, from: 2027-01-12}}]")
    assert [shift.name for shift in later] == ["A", "A"]


def test_a_rota_is_read_like_shifts():
    Path("rota.csv").write_text(
        "Team rota\n\nName;Weekdays;Hours;Skills;From;Staff\n"
        "Seat 1;Tue,Thu;9:00-13:00;EN, es;2027-02-01;\n;Sat;10:00-12:00;en;;3\n"
    )
    one, three = load(*ROTA).channels["human"].shifts
    assert (one.name, one.weekdays, one.skills) == ("Seat 1", {1, 3}, {"en", "es"})
    assert (one.from_, one.hours) == (date(2027, 2, 1), (9 * HOUR_MS, 13 * HOUR_MS))
    assert (three.name, three.staff) == (None, 3)


@pytest.mark.parametrize(
    ("rota", "message"),
    [
        ("name,weekdays,hours\nA,Mon,09:00-17:00\nB,Mon,9-5\n", r"csv:3: hours.*09:00-17:00"),
        ("name,weekdays,hours\nA,Mon,09:00-17:00\nB,Mon,\n", r"csv:3: hours.*nothing"),
        ("name,weekdays,hours\nA,Lun,09:00-17:00\n", r"csv:2: weekdays.*Mon-Fri"),
        ("name,weekdays,hours,braeks\nA,Mon,09:00-17:00,12:00-13:00\n", 'mean "breaks"'),
        ("name,weekdays,hours,breaks\nA,Mon,09:00-17:00,18:00-19:00\n", "csv:2.*outside"),
    ],
)
def test_rota_errors_name_the_row(rota, message):
    Path("rota.csv").write_text(rota)
    with pytest.raises(InputError, match=message):
        load(*ROTA)


def test_inbound_tables():
    written = "{Mon-Fri: {09:00-11:00: 30, 17: 5}, Sun: {23:00-01:00: 2}}"
    rates = human(f"inbound.per_hour={written}").inbound.per_hour
    assert (rates[4][10], rates[4][11], rates[4][17], rates[0][0]) == (30, 0, 5, 2)
    assert sum(map(sum, rates)) == 5 * 65 + 4
    Path("calls.csv").write_text("weekday,hour,per_hour\nMon,9,12.5\nSat-Sun,10:00-12:00,3\n")
    rates = human("inbound.per_hour={file: calls.csv}").inbound.per_hour
    assert (rates[0][9], rates[6][11], sum(map(sum, rates))) == (12.5, 3, 24.5)


def test_targets_stages_and_scheduled_times():
    channel = human("service_target={open: 16 h}", "expires={business_days: 2}")
    assert channel.service_target == Target("open", 16 * HOUR_MS)
    assert channel.expires == Target("business_days", 2)
    scenario = load(
        "scheduled=[{action: call, at: 2027-01-05 09:30}]",
        "policies.usual={kind: smart, stages: "
        "[{options: {text: 3, none: 1}, wait: {from_order: 2 days}}, {action: call}]}",
    )
    first, second = scenario.policies["usual"][0].stages
    assert scenario.scheduled[0].at_ms == 33.5 * HOUR_MS
    assert (first.options.probabilities, first.wait) == ((0.75, 0.25), Wait(2 * DAY_MS, True))
    assert (first.who.constant, second.who.text) == (1, "not responded")


def test_enrollment_alone_sets_the_size():
    assert load("population={enroll_per_day: 2.5}").population.size == 18


def test_a_change_to_an_alias_or_its_anchor_hits_one_place():
    text = BASE.replace("sms: {kind", "sms: &base {cost: {per_attempt: 1}, kind").replace(
        "actions:\n", "  mail: *base\n  fax: {delivered: 0.5, <<: *base}\nactions:\n"
    )
    channels = load("channels.sms.cost.per_attempt=2", text=text).channels
    assert [channels[name].cost.per_attempt for name in ("sms", "mail", "fax")] == [2, 1, 1]
    assert channels["fax"].delivered.constant == 0.5


def test_a_change_replaces_adds_or_removes():
    assert human("cost={per_attempt: 1}", "cost={per_staff_hour: 2}").cost.per_attempt == 0
    assert human("retry.attempts=3").retry.attempts == 3
    assert load("policies.usual.actions.1=none").policies["usual"][0].actions.actions[1] == "none"
    assert list(load("policies.b={kind: none}", "policies.usual=null").policies) == ["b"]
    assert load_scenario("s.yaml", changes={"days": 3, "start": date(2027, 3, 1)}).days == 3
    assert load().days == 7


def test_variants_follow_set_and_leave_each_other_alone():
    load(text=BASE + "variants:\n  today:\n  more: {channels.human.staff: 5}\n  long: {days: 9}\n")
    variants = load_variants("s.yaml", changes=["channels.human.staff=3"])
    staff = {name: s.channels["human"].shifts[0].staff for name, s in variants.items()}
    assert staff == {"today": 3, "more": 5, "long": 3}
    assert "overrides --set" in variants["more"].notices[0]
    assert load_scenario("s.yaml", variant="long", changes=["variants.long.days=8"]).days == 8


def test_paths_start_from_where_they_are_written():
    Path("sub").mkdir()
    for path, staff in (("rota.csv", 1), ("sub/rota.csv", 2)):
        Path(path).write_text(f"weekdays,hours,staff\nMon,09:00-17:00,{staff}\n")
    Path("sub/s.yaml").write_text(BASE.replace("staff: 2", "rota: rota.csv"))
    assert load_scenario("sub/s.yaml").channels["human"].shifts[0].staff == 2
    changed = load_scenario("sub/s.yaml", changes=["channels.human.rota=rota.csv"])
    assert changed.channels["human"].shifts[0].staff == 1


def test_a_saved_policy_is_inlined_and_can_be_changed():
    Path("saved.yaml").write_text("kind: rules\nrules:\n  - {when: day > 1, action: call}\n")
    scenario = load("policies.usual={file: saved.yaml}", "policies.usual.rules.0.action=text")
    assert scenario.resolved["policies"]["usual"]["rules"] == [
        {"when": "day > 1", "action": "text"}
    ]
    assert set(scenario.digests) == {"s.yaml", "saved.yaml"}
    with pytest.raises(InputError, match=r"saved\.yaml:3.*unknown action"):
        load("policies.usual={file: saved.yaml}", "actions.call=null")


def test_a_roster_is_read_again_only_when_it_changes():
    Path("r.csv").write_text("id,visit date\n1,2027-03-02\n2,2027-03-01\n")
    changes = ["population={file: r.csv, joins: visit date}", "scheduled.0.action=call"]
    first = load(*changes, "scheduled.0.at=2027-03-03")
    assert (first.start, first.scheduled[0].at_ms) == (date(2027, 3, 1), 2 * DAY_MS)
    assert load(*changes).roster is first.roster
    Path("r.csv").write_text("id,visit date\n1,2027-03-02\n2,2027-02-01\n")
    assert load(*changes).start == date(2027, 2, 1)


def dotted_keys(data, prefix=""):
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield f"{prefix}{key}"
            yield from dotted_keys(value, f"{prefix}{key}.")


KEYS = [
    (name, key)
    for name in ("clinic", "campaign", "learning", "queue")
    for key in dotted_keys(load_scenario(name).resolved)
]
ODD = [None, "", 0, -1, 1e300, "1e999", "nan", True, "x", "'x'", "1 h", "1/0", "09:00", "Mon", "²"]
VALUES = st.recursive(
    st.sampled_from(ODD) | st.text(max_size=6),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["kind", "file", "choice", "open", "9", ""]), inner)
    ),
    max_leaves=4,
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from(KEYS), VALUES)
def test_any_value_at_any_key_loads_or_gives_a_short_error(where, value):
    name, key = where
    try:
        assert load_scenario(name, changes={key: value}).policies
    except InputError as error:
        assert error.place.file and len(error.problem) < 400


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.integers(0, len(BASE)),
    st.integers(0, 5),
    st.text("{}[]:,&*!|>'\"\\#?-<%\n\t x\0", max_size=4),
)
def test_any_slip_of_the_keyboard_loads_or_names_the_file(at, length, typed):
    try:
        assert load(text=BASE[:at] + typed + BASE[at + length :]).policies
    except InputError as error:
        assert error.place.file == "s.yaml"


def test_the_examples_in_the_reference_load():
    page = (Path(__file__).parents[2] / "docs" / "scenario.md").read_text(encoding="utf-8")
    text = "".join(block.partition("```")[0] for block in page.split("```yaml\n")[1:])
    assert load(text=text, variant="larger_team").channels["human"].shifts[0].staff == 3


def test_an_ambiguous_rota_date_needs_a_date_order():
    Path("rota.csv").write_text("name,weekdays,hours,from\nA,Mon,09:00-17:00,01/02/2027\n")
    with pytest.raises(InputError, match="date_order"):
        load(*ROTA)
    (shift,) = load(*ROTA, "population.date_order=day_first").channels["human"].shifts
    assert shift.from_ == date(2027, 2, 1)


@pytest.mark.parametrize(
    ("change", "notice", "cure"),
    [
        ("policies.b={kind: none, who: patient > 3}", "whatever its who", "policies.b.who=null"),
        (
            "channels.human.inbound={patience: 2 min}",
            "nobody rings",
            "actions.text.then={upon: reached, calls_in: call}",
        ),
        (
            "actions.call.then={upon: expired, action: text}",
            '"expires"',
            "channels.human.expires=1 day",
        ),
        (
            "actions.text.then={upon: responded, action: call}",
            '"respond"',
            "actions.text.respond=0.1",
        ),
    ],
)
def test_a_key_that_can_have_no_effect_gets_a_notice(change, notice, cure):
    [found] = load(change).notices
    assert notice in found
    assert load(change, cure).notices == ()
