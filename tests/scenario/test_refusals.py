"""Bad scenarios give a short error with the place and the fix."""

import pytest

from outreach_abm.core.errors import InputError
from outreach_abm.scenario.load import load_scenario, load_variants

GOOD = """\
days: 7
parameters: {team: 2}
population: {size: 10, traits: {age: 50, language: {choice: {en: 1, es: 1}}}}
patients:
  hidden: {frailty: {normal: {mean: 0, sd: 1}}}
  state: {mood: {start: 1}, score: {start: mood, observed: true}}
  barriers: {level: 0.6, has: {cost: age > 40}}
channels:
  sms: {kind: message, delivered: 0.9}
  human: {kind: call, staff: team, talk_time: 5 min}
actions:
  text: {channel: sms}
  call: {channel: human}
policies:
  usual: {kind: random, actions: [text, call], who: score > 0}
"""

# The text to replace, its replacement, the line of the error, and words that it must hold.
SLIPS = [
    ("talk_time", "talktime", 10, 'did you mean "talk_time"'),
    ("kind: call", "knid: call", 10, 'did you mean "kind"'),
    ("5 min", "5", 10, 'no unit; try "5 min"'),
    ("5 min", "5 m", 10, "unknown unit"),
    (", talk_time: 5 min", "", 10, '"talk_time" is missing'),
    ("staff: team", "staff: teem", 10, 'did you mean "team"'),
    ("staff: team", "staff: team / 4", 10, "whole number"),
    ("staff: team", "staff: 1, needs: mood", 10, "hidden"),
    ("0.9", "90", 9, "write 0.9"),
    ("0.9", "90%", 9, "write 0.9"),
    ("0.9", "0,9", 9, "quotes"),
    ("0.9", "0.9, hours: 9:00-5:00", 9, "morning or afternoon"),
    ("0.9", "0.9, hours: 1:00-5:00pm", 9, "morning or afternoon"),
    ("0.9", "0.9, staff: 1", 9, "for call channels"),
    ("0.9", "0.9, cost: {per_staff_hour: 1}", 9, "for call channels"),
    ("0.9", "0.9, eligible: frailty > 0", 9, "hidden"),
    ("0.9", "1 - fatigue", 9, "add patients.fatigue"),
    ("0.9", "0.9, delivered: 1", 9, "twice"),
    ("size: 10", "size:10", 3, "space after the colon"),
    ("size: 10", "size: 2e7", 3, "10,000,000"),
    ("age: 50", "age: day", 3, "not known yet"),
    ("age: 50", "age: language == 'en'", 3, "not known yet"),
    ("age: 50", "age: old", 3, "for text"),
    ("age: 50", "age: 50, team: 1", 3, "also a parameter"),
    ("age: 50", "age: 50, Age: 1", 3, "clashes"),
    ("age: 50", "age: 50, hour: 1", 3, "built-in"),
    ("{start: 1}", "{start: score}", 6, "not set yet"),
    ("[text, call]", "[text, cal]", 15, 'unknown action "cal"; did you mean "call"'),
    ("score > 0", "frailty > 0", 15, "oracle: true"),
    ("score > 0", "mood > 0", 15, "oracle: true"),
    ("score > 0", "has('cost')", 15, "oracle: true"),
    ("score > 0", "scor > 0", 15, 'did you mean "score"'),
    ("score > 0", "received('txt')", 15, 'did you mean "text"'),
    ("score > 0", "reports('costs')", 15, 'did you mean "cost"'),
    ("score > 0", "adherence > 0", 15, "adherence(7)"),
    ("score > 0", "language == 'fr'", 15, 'never "fr"'),
    ("score > 0", "language == es", 15, "in quotes"),
    ("score > 0", "weekday in (0, 2)", 15, "put quotes around"),
    ("score > 0", "weekday in [0, 2]", 15, "put quotes around"),
    ("score > 0", "__import__('os')", 15, "runs no code"),
    ("score > 0", "!!python/name:os.getcwd x", 15, "tag"),
    ("kind: random", "kind: tompson", 15, 'did you mean "thompson"'),
    ("kind: random", "kind: tailored", 15, "eases no barrier"),
    ("{channel: sms}", "{channel: sns}", 12, 'did you mean "sms"'),
    ("{channel: sms}", "{channel: sms, protects: {by: 2}}", 12, "0 to 1"),
    ("{channel: sms}", "{channel: sms, tires: 0.1}", 12, "add patients.fatigue"),
    ("{channel: sms}", "{channel: sms, restores: 0.1}", 12, "add patients.lapse"),
    ("{channel: sms}", "{channel: sms, talk_time: 1 min}", 12, "message channel"),
    ("{channel: sms}", "{channel: sms, cancel_when: mood}", 12, "hidden"),
    ("{channel: sms}", "{channel: sms, eases: {barrier: cast, by: 1}}", 12, 'mean "cost"'),
    ("{channel: sms}", "{channel: sms, then: {upon: reached, action: text}}", 12, "no time"),
    ("{channel: human}", "{channel: human, then: {upon: expired, calls_in: call}}", 13, "no time"),
    ("{channel: human}", "{channel: human, then: {upon: reached, calls_in: text}}", 13, "ring"),
    ("{channel: human}", "{channel: human, then: {upon: reached, sets: {age: 1}}}", 13, "state"),
    ("actions:\n", "actions:\n  none: {channel: sms}\n", 12, "no action"),
    ("  call:", "\tcall:", 13, "not tabs"),
    ("days: 7", "days: 7\ndays: 8", 2, "first on line 1"),
    ("days: 7", "days: 7\nstep: 7 h", 2, "divides a day"),
    ("days: 7", "days: 7\nwarmup: 7 days", 2, "leaves nothing"),
    ("days: 7", "days: 7\nstart: 01/02/2027", 2, "year-month-day"),
    ("days: 7", "days: 7\nmodels: {risk: {auroc: 0.8, window: 3}}", 2, "unit"),
    ("days: 7", "days: 7\noutcomes: {cost: age}", 2, "built-in metric"),
    ("days: 7", "days: 7\nreport: {by: [score]}", 2, "changes during the run"),
    ("days: 7", "days: 7\nvariants: {a: {channels.human.staf: 1}}", 2, 'mean "staff"'),
    ("days: 7", "days: 7\nvariants: {a: {parameters.team: -1}}", 11, "(in variant a)"),
    ("days: 7", "days: &a [*a]", 1, "nothing above"),
    ("days: 7", "days: " + "[" * 50_000, 1, "nesting"),
]


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "s.yaml").write_text(GOOD)
    return path


@pytest.mark.parametrize(("old", "new", "line", "words"), SLIPS, ids=range(len(SLIPS)))
def test_slips(path, old, new, line, words):
    path.write_text(GOOD.replace(old, new, 1))
    with pytest.raises(InputError) as caught:
        load_variants(path)
    assert str(caught.value).startswith(f"{path}:{line}: ")
    assert words in caught.value.problem
    assert len(caught.value.problem) < 250


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("channels.human.staf=3", 'did you mean "staff"'),
        ("channels.human.staf=null", 'did you mean "staff"'),
        ("channels.human.staff=-1", "whole number"),
        ("channels.humans.staff=3", 'did you mean "human"'),
        ("channels.human.shifts=[]", "null"),
        ("channels.human.staff.x=1", "set it whole"),
        ("policies.usual.actions.5=text", "counting from 0"),
        ("policies.usual.who=frailty", "oracle"),
        ("parameters.teem=3", 'did you mean "team"'),
        ("days", "key=value"),
        ("days={", "not valid YAML"),
    ],
)
def test_a_bad_change_names_the_option(path, change, words):
    with pytest.raises(InputError) as caught:
        load_scenario(path, changes=[change])
    assert (caught.value.place.file, caught.value.place.line) == ("--set", None)
    assert words in caught.value.problem


def test_an_oracle_may_read_hidden_state(path):
    assert not load_scenario(path).is_oracle("usual")
    changes = ["policies.usual.who=frailty > 0", "policies.usual.oracle=true"]
    assert load_scenario(path, changes=changes).is_oracle("usual")


def test_a_loop_that_takes_time_is_allowed(path):
    changes = [
        "actions.text.then={upon: reached, action: call}",
        "actions.call.then={upon: reached, action: text}",
    ]
    assert load_scenario(path, changes=changes).actions["call"].then[0].action == "text"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", '"days" and "policies"'),
        ("#" * 2_000_001, "over 2 MB"),
        (
            "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(28)),
            "100,000 values",
        ),
    ],
    ids=["empty", "large", "aliases"],
)
def test_limits(path, text, words):
    path.write_text(text)
    with pytest.raises(InputError, match=words):
        load_scenario(path)


def test_an_unknown_scenario_suggests_the_nearest():
    with pytest.raises(InputError, match='did you mean "clinic"'):
        load_scenario("clinc")
