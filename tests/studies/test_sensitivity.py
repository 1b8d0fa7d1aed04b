"""Tornadoes, break-even points and indices, on cases whose answers are known."""

import json
from math import pi, sqrt

import numpy as np
import pytest
from pytest import approx
from scipy.special import stdtrit
from support import share

from outreach_abm import InputError, sensitivity
from outreach_abm.analysis.break_even import Profile
from outreach_abm.analysis.indices import Design
from outreach_abm.cli.main import main
from outreach_abm.studies.sensitivity.points import Points

QUIET = {"out": False, "workers": 1}


def formula(outcome, replications=2, **parameters):
    return {
        "days": 1,
        "replications": replications,
        "parameters": parameters,
        "population": {"size": 1},
        "policies": {"usual": {"kind": "none"}},
        "outcomes": {"y": outcome},
    }


# One text to each of 100 patients costs 100 * price. A call to each costs 100 * 0.12 for each
# minute of talk. So calls are cheaper from price = 0.12 * 3 = 0.36, or under 0.2 / 0.12 minutes.
PRICES = {
    "days": 1,
    "replications": 2,
    "parameters": {"price": 0.2},
    "population": {"size": 100},
    "channels": {
        "sms": {"kind": "message", "cost": {"per_attempt": "price"}},
        "voice": {
            "kind": "call",
            "staff": 2,
            "talk_time": "3 min",
            "cost": {"per_busy_minute": 0.12},
        },
    },
    "actions": {"text": {"channel": "sms", "respond": 0.3}, "call": {"channel": "voice"}},
    "policies": {
        "texts": {"kind": "random", "actions": ["text"]},
        "calls": {"kind": "random", "actions": ["call"]},
    },
}


def test_tornado_of_a_linear_outcome_is_free_of_shared_luck():
    scenario = formula("3 * a - 5 * b + normal(0, 1)", a=1, b=2)
    result = sensitivity(scenario, {"a": (0, 3), "b": None}, **QUIET)
    tornado = result.tornado.set_index(["assumption", "end"])
    expected = {("a", "low"): -3, ("a", "high"): 6, ("b", "low"): 2, ("b", "high"): -2}
    for column in ("mean", "low", "high"):
        assert tornado[column].to_dict() == approx(expected)
    assert result.break_even.empty


def test_break_even_points_worked_by_hand():
    ranges = ["price=0..1", "channels.voice.talk_time=30 s..5 min", "channels.voice.staff=1..4"]
    result = sensitivity(PRICES, ranges, metric="cost", **QUIET)
    assert (result.best, result.goal.better) == ("texts", "lower")
    price, talk = result.break_even.itertuples()
    assert (price.below, price.above, price.value) == ("texts", "calls", approx(0.36))
    assert (talk.below, talk.above, talk.unit) == ("calls", "texts", "s")
    assert talk.value == approx(100, abs=0.001)  # The clock counts whole milliseconds.
    assert price.low < 0.36 < price.high <= price.low + 1 / 128
    assert price.confirmed and talk.confirmed
    steady = {"changes": [], "best_at_low": "texts", "tried": [1, 2, 3, 4], "unclear": []}
    assert result.decisions["channels.voice.staff"] == steady


def test_better_turns_the_choice_around():
    result = sensitivity(PRICES, ["price=0.1..0.3"], metric="cost", better="higher", **QUIET)
    assert (result.best, result.decisions["price"]["changes"]) == ("calls", [])


def test_variants_are_choices_and_one_can_win_only_between_scanned_values():
    # 0.3 - x is best to 0.29, then 0.01 to 0.31, then x - 0.3.
    variants = {
        "falls": {"outcomes.y": "0.3 - x"},
        "flat": {"outcomes.y": 0.01},
        "rises": {"outcomes.y": "x - 0.3"},
    }
    found = sensitivity(formula("x", x=0) | {"variants": variants}, ["x=0..1"], **QUIET).break_even
    assert found.above.tolist() == ["flat/usual", "rises/usual"]
    assert found.value.tolist() == approx([0.29, 0.31])


def test_whole_values_give_the_first_at_which_the_other_is_best():
    scenario = PRICES | {"variants": {"rented": {"population.cost": 0}, "fixed": {}}}
    scenario["variants"]["rented"]["channels.voice.cost"] = {"per_staff_hour": 0.2}
    # Each line costs 24 * 0.2 = 4.8, against 36 in all: 7 lines are cheaper, and 8 are not.
    ranges = ["channels.voice.staff=1..20"]
    result = sensitivity(scenario, ranges, metric="cost", policies=["calls"], **QUIET)
    (found,) = result.break_even.itertuples()
    assert (found.above, found.value, found.low, found.high) == ("fixed/calls", 8, 8, 8)


@pytest.mark.slow
def test_arithmetic_on_metrics_with_chance():
    # Each response is worth 2, so texts gain 0.6 - price for each patient, and calls lose 0.36.
    metric = "2 * responded * patients - sms.cost - voice.cost"
    result = sensitivity(PRICES, ["price=0..2"], metric=metric, replications=6, **QUIET)
    (found,) = result.break_even.itertuples()
    assert (found.value - 0.36) / 2 == share(0.3, 600)
    # The lead is linear in the price, so its interval is that of the baseline, rescaled.
    baseline = result.baseline["texts"]
    assert found.high - found.low == approx((baseline["high"] - baseline["low"]) / 100)


@pytest.mark.slow
def test_resumed_on_two_processes_equals_uninterrupted(tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    asked = {"ranges": ["price=0..2"], "metric": "200 * responded - cost", "replications": 3}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Points, "simulate_fresh", interrupt)
        sensitivity(PRICES, **asked, out=tmp_path / "out.sqlite", workers=1)
    resumed = sensitivity(PRICES, **asked, out=tmp_path / "out.sqlite", workers=2, resume=True)
    whole = sensitivity(PRICES, **asked, out=tmp_path / "whole.sqlite", workers=1)
    assert resumed.to_dict() | {"database": None} == whole.to_dict() | {"database": None}


def profile_of(lead, values=(0, 0.25, 0.5, 0.75, 1)):
    scores = {x: np.stack([lead(x), np.zeros_like(lead(x))]) for x in values}
    return Profile(scores, favorite=0, whole=False)


def test_interval_is_fiellers():
    start, slope = np.array([0.9, 1.1, 1.0, 1.2, 0.8]), np.array([2.1, 1.7, 2.4, 2.0, 1.8])
    cov = np.cov(start, slope) * stdtrit(4, 0.975) ** 2 / 5
    roots = np.roots([2.0**2 - cov[1, 1], -2 * (1.0 * 2.0 - cov[0, 1]), 1.0**2 - cov[0, 0]])
    profile = profile_of(lambda x: start - slope * x, (0, 0.49, 0.51, 1))
    (found,) = profile.crossings()
    assert [found.low, found.value, found.high] == approx([min(roots), 0.5, max(roots)])


@pytest.mark.slow
def test_interval_covers_a_curved_break_even_95_times_in_100():
    trials, covered = 1000, 0
    for luck in np.random.default_rng(1).normal(0, 0.1, (trials, 2, 10)):
        values = [0, 0.25, 0.5, 0.75, 1]
        for _ in range(6):
            profile = profile_of(lambda x, luck=luck: 0.4 - x**2 + luck[0] + x * luck[1], values)
            values = values + profile.midpoints()
        (found,) = profile.crossings()
        covered += found.low <= sqrt(0.4) <= found.high
    assert covered / trials == share(0.95, trials)


def test_noise_alone_gives_no_bounded_change():
    spread = np.array([-1.0, 1.0, 0.0])
    profile = profile_of(lambda x: spread + (0.1 if x in (0, 0.5, 1) else -0.1))
    assert (profile.crossings(), profile.midpoints(), len(profile.unclear())) == ([], [], 5)
    (found,) = profile_of(lambda x: spread + 0.1 * (0.4 - x)).crossings()
    assert (found.low, found.high) == (None, None)


def test_default_ranges():
    scenario = PRICES | {"parameters": {"price": 0.9, "team": 4, "talk": 5, "off": 0}}
    changes = {"channels.voice.staff": "team", "channels.voice.talk_time": "talk min"}
    result = sensitivity(scenario, set=changes, policies=["texts"], replications=1, **QUIET)
    ends = {each.key: (each.low, each.high, each.whole) for each in result.assumptions}
    assert ends == {"price": (0.72, 1, False), "team": (3, 5, True), "talk": (4, 6, False)}
    changes = {"parameters": None, "channels.sms.cost": None}
    result = sensitivity(PRICES, set=changes, replications=1, **QUIET)
    (only,) = result.assumptions
    assert (only.key, only.low, only.high) == ("actions.text.respond", 0.24, 0.36)
    assert result.goal.metric == "responded"


def test_morris_of_a_linear_outcome_is_slope_times_range():
    scenario = formula("3 * a - 5 * b + 0 * c", a=1, b=1, c=1)
    ranges = ["a=0..2", "b=1..5", "c=0..1"]
    result = sensitivity(scenario, ranges, method="morris", samples=4, **QUIET)
    means = result.indices.pivot(index="index", columns="assumption", values="mean")
    assert means.loc["mu"].tolist() == approx([6, -20, 0])
    assert means.loc["mu_star"].tolist() == approx([6, 20, 0])
    assert means.loc["sigma"].tolist() == approx([0, 0, 0], abs=1e-9)


def test_intervals_of_indices_cover_the_chance_in_replications():
    design, slopes = Design("morris", 2, 4, seed=1), np.array([1.0, 2.0, 3.0])
    points = design.points()
    found = design.indices(points, np.outer(points[:, 0], slopes))[0]["mu_star"]
    margin = stdtrit(2, 0.975) / sqrt(3)
    assert found == approx({"mean": 2, "low": 2 - margin, "high": 2 + margin})


def assert_ishigami(indices, width):
    """The variances of sin a + 7 sin² b + 0.1 c⁴ sin a, each input even on -pi to pi."""
    a, b, ac = (1 + 0.1 * pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * pi**8 * (1 / 18 - 1 / 50)
    for name, parts in {"first_order": (a, b, 0), "total": (a + ac, b, ac)}.items():
        for own, part in zip(indices, parts, strict=True):
            margin = own[name]["high"] - own[name]["mean"]
            assert own[name]["mean"] == approx(part / (a + b + ac), abs=2 * margin)  # 4 errors.
            assert margin < width


@pytest.mark.slow
def test_sobol_indices_of_ishigami():
    design = Design("sobol", 3, 4096, seed=1)
    points = design.points()
    a, b, c = (points * 2 * pi - pi).T
    y = np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)
    assert_ishigami(design.indices(points, np.stack([y, y], axis=1)), width=0.05)


@pytest.mark.slow
@pytest.mark.slow
def test_sobol_indices_of_ishigami_as_an_outcome():
    outcome = f"cos(a - {pi / 2}) * (1 + 0.1 * c**4) + 7 * (1 - cos(b)**2)"
    ranges = dict.fromkeys("abc", (-pi, pi))
    scenario = formula(outcome, a=0, b=0, c=0)
    result = sensitivity(scenario, ranges, method="sobol", samples=1024, **QUIET)
    assert_ishigami(result.effects["usual"].values(), width=0.1)


@pytest.mark.parametrize(("method", "outcome"), [("sobol", "1"), ("sobol", "x"), ("morris", "1")])
def test_one_assumption_or_no_effect_is_valid_json(method, outcome):
    result = sensitivity(formula(outcome, x=1), method=method, samples=4, **QUIET)
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))["indices"]["usual"]["x"]
    undefined = (method, outcome) == ("sobol", "1")
    assert all((each["mean"] is None) == undefined for each in found.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ranges": ["price=1"]}, "not LOW..HIGH"),
        ({"ranges": ["price=2..1"]}, "lower end first"),
        ({"ranges": ["prize"]}, "check the key"),
        ({"ranges": ["parameters.prize=0..1"]}, 'did you mean "price"'),
        ({"ranges": ["channels.voice.talk_time=1..2"]}, "has no unit"),
        ({"ranges": ["actions.text.respond=0..2"]}, "from 0 to 1"),
        ({"metric": "cots"}, 'did you mean "cost"'),
        ({"metric": "cost -"}, "not arithmetic"),
        ({"metric": "cost / 0"}, "no policy gives"),
        ({"better": "more"}, "unknown direction"),
        ({"samples": 8}, "takes no samples"),
        ({"method": "sobol", "samples": 100}, "use 64 or 128"),
        ({"method": "sobol", "samples": 2**20}, "over the limit"),
    ],
)
def test_bad_input_stores_nothing(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        sensitivity(PRICES, **arguments, out=tmp_path / "out.sqlite", workers=1)
    assert not list(tmp_path.iterdir())


def test_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "prices.yaml").write_text(json.dumps(PRICES))

    def call(*arguments):
        shared = ["--range", "price=0..1", "--metric", "cost", "--workers", "1"]
        with pytest.raises(SystemExit) as ended:
            main(["sensitivity", "prices.yaml", *shared, *arguments])
        assert ended.value.code == 0
        return capsys.readouterr().out

    text = call()
    assert "texts gives way to calls at 0.36 " in text
    assert max(map(len, text.splitlines())) <= 80
    printed = json.loads(call("--method", "morris", "--samples", "4", "--json"))
    assert printed["indices"]["texts"]["price"]["mu"]["mean"] == approx(100)
    assert printed["study"] == 2
    assert "No policy is clearly best at any value tried." in call("--metric", "patients")
