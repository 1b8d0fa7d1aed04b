"""Reading targets, and matching them to metrics."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outreach_abm import InputError
from outreach_abm.studies.staff.targets import Target, parse_target, parse_targets

METRICS = [
    "adherence",
    "adherence[language=en]",
    "adherence[language=es]",
    "adherence[age >= 65=false]",
    "adherence[age >= 65=true]",
    "cost",
    "human.service_level",
    "voice.service_level",
]


@pytest.mark.parametrize(
    ("text", "metric", "sign", "limit"),
    [
        ("human.service_level >= 0.8", "human.service_level", ">=", 0.8),
        (" human.service_level≥80 % ", "human.service_level", ">=", 0.8),
        ("human.inbound.abandoned =< 2.9%", "human.inbound.abandoned", "<=", 0.029),
        ("cost < $120,000.50", "cost", "<", 120_000.5),
        ("cost <= 1E5", "cost", "<=", 100_000),
        ("human.wait_p90_min <= 2 days", "human.wait_p90_min", "<=", 2880),
        ("human.inbound.wait_mean_min <= 30s", "human.inbound.wait_mean_min", "<=", 0.5),
        ("adherence[age >= 65=true] > .7", "adherence[age >= 65=true]", ">", 0.7),
        ("a1c_change <= -0.5", "a1c_change", "<=", -0.5),
    ],
)
def test_spellings(text, metric, sign, limit):
    target = parse_target(text)
    assert (target.metric, target.sign, target.limit) == (metric, sign, limit)


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("human.service_level", "write it in quotes"),
        ("", "write it in quotes"),
        ("human.service_level = 0.8", "use >=, <="),
        ("human.service_level >= 80", "write 80% or 0.8"),
        ("adherence >= 0,8", "such as 0.8"),
        ("adherence >= 0,800", "such as 0.8"),
        ("adherence >= nan", "such as 0.8"),
        ("cost <= 1e999", "such as 0.8"),
        ("human.backlog <= 5%", "not a share"),
        ("human.servicelevel >= 80%", 'did you mean "service_level"'),
        ("cost <= 5k", "plain number"),
        ("human.wait_mean_min <= 2 months", "use s, min, h or days"),
        ("adherence >= 0.7 and cost <= 5", "a target of its own"),
        ("cost <= " + "9" * 1000, "shorten"),
    ],
)
def test_refusals_give_the_fix(text, fix):
    with pytest.raises(InputError, match=rf"^--target: .*{fix}"):
        parse_target(text)


def test_a_target_is_needed():
    with pytest.raises(InputError, match="at least one"):
        parse_targets([])


@pytest.mark.parametrize(
    ("metric", "found"),
    [
        ("adherence", METRICS[:1]),
        ("adherence[language=*]", METRICS[1:3]),
        ("Adherence [language = ES]", METRICS[2:3]),
        ("adherence[age>=65=*]", METRICS[3:5]),
    ],
)
def test_groups(metric, found):
    assert [each.metric for each in parse_target(f"{metric} > 0").expand(METRICS)] == found


@pytest.mark.parametrize(
    ("metric", "fix"),
    [
        ("human.servce_level", 'did you mean "human.service_level"?'),
        ("service_level", "name the channel: human.service_level, voice.service_level"),
        ("adherence[langauge=*]", 'did you mean "adherence[language=*]"?'),
        ("adherence[language=esp]", 'did you mean "adherence[language=es]"?'),
        ("cost[language=es]", "cost is not given by group"),
    ],
)
def test_an_unknown_metric_names_the_nearest(metric, fix):
    with pytest.raises(InputError) as error:
        parse_target(f"{metric} > 0").expand(METRICS)
    assert str(error.value).endswith(fix)


@given(
    st.sampled_from(METRICS[:5]),
    st.sampled_from([">=", "<=", ">", "<"]),
    st.integers(0, 10_000),
    st.booleans(),
)
def test_a_target_reads_back_as_written(metric, sign, hundredths, percent):
    target = Target(metric, sign, hundredths / 10_000, percent)
    assert parse_target(str(target)) == target
    assert target.holds(target.limit) == ("=" in sign)
    assert target.holds(2) == (">" in sign)


PIECES = [*METRICS, *"<>=[]*%$,.-e \n", "≥", "1", "000", "h", "x_min"]


@given(st.text(max_size=40) | st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_is_read_or_refused(text):
    try:
        targets = parse_target(text).expand(METRICS)
    except InputError as error:
        assert str(error).startswith("--target: ")
    else:
        assert targets and all(each.metric in METRICS for each in targets)
