"""Cost-effectiveness against hand arithmetic, and against the definitions of its terms."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from support import share

import outreach_abm
from outreach_abm import InputError
from outreach_abm.analysis.economics import acceptability, cost_per_added, frontier, net_benefit
from outreach_abm.cli.main import main


def steps(**points):
    costs, gains = (pd.DataFrame([{k: float(v[i]) for k, v in points.items()}]) for i in (0, 1))
    return {step.strategy: (step.standing, *step.against) for step in frontier(costs, gains)}


def test_each_kind_of_dominance():
    assert steps(
        usual=(0, 0), twin=(0, 0), weak=(40, 1), good=(60, 6), waste=(70, 5), most=(160, 8)
    ) == {
        "usual": ("frontier",),
        "twin": ("same", "usual"),
        "weak": ("extended", "usual", "good"),  # 40 an outcome, where the next costs 4.
        "good": ("frontier", "usual"),
        "waste": ("dominated", "good"),
        "most": ("frontier", "good"),
    }


def test_rounding_is_no_gain():
    assert steps(a=(0, 0.3), b=(5, 0.1 + 0.2))["b"] == ("dominated", "a")


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(-5, 5)), min_size=1, max_size=7))
def test_the_frontier_holds_the_best_at_every_worth(points):
    named = {f"s{n}": point for n, point in enumerate(points)}
    kept = [named[name] for name, step in steps(**named).items() if step[0] == "frontier"]
    worths = {c / g for c in range(10) for g in range(1, 11)}
    best = {worth: max(worth * g - c for c, g in points) for worth in worths}
    for worth in worths:
        assert max(worth * g - c for c, g in kept) == approx(best[worth])
    for cost, gain in kept:
        assert any(worth * gain - cost == approx(best[worth]) for worth in worths)


def test_the_ratio_s_bounds_are_where_a_t_test_of_net_benefit_turns():
    rng = np.random.default_rng(1)
    gain = rng.normal(5, 2, 12)
    cost = 100 + 8 * gain + rng.normal(0, 10, 12)
    bounded, unsure = cost_per_added(cost, gain), gain - gain.mean() + 0.1
    unbounded = cost_per_added(cost, unsure)
    assert bounded["mean"] == approx(cost.mean() / gain.mean())
    assert unbounded["high"] is None
    assert 0 < unbounded["low"] < unbounded["mean"]
    for worth, each in (bounded["low"], gain), (bounded["high"], gain), (unbounded["low"], unsure):
        assert stats.ttest_1samp(worth * each - cost, 0).pvalue == approx(0.05)
    assert cost_per_added(cost - cost.mean() + 0.1, unsure)["low"] is None


def test_the_ratio_s_interval_covers():
    rng, covered = np.random.default_rng(2), []
    for gain in rng.normal(5, 2, (1000, 8)):
        ratio = cost_per_added(100 - 6 * gain + rng.normal(0, 10, 8), gain)
        covered.append(ratio["low"] <= 70 / 5 <= (ratio["high"] or np.inf))
    assert np.mean(covered) == share(0.95, 1000)


def test_acceptability_of_two_is_a_count_and_a_t_test():
    gain = np.array([3.0, 0.5, 2, 4, 0.8])
    costs = pd.DataFrame({"a": 0.0, "b": [10.0] * 5, "twin": 10.0})
    curves = acceptability(costs, pd.DataFrame({"a": 0.0, "b": gain, "twin": gain}), [10])
    p = stats.ttest_1samp(10 * gain - 10, 0, alternative="greater").pvalue
    assert curves["wins"].tolist() == approx([0.4, 0.3, 0.3])
    assert curves["confidence"][0] == share(p, 10_000)
    assert curves["confidence"][1] == curves["confidence"][2]


def test_net_benefit_over_thresholds_of_5_to_30_percent():
    assert net_benefit(np.array([0.5345])) == approx(0.5345 - 0.22229 * 0.4655, abs=1e-6)
    assert net_benefit(np.array([0.6]), [0.2]) == approx(0.6 - 0.4 / 4)


def once(action):
    return {"kind": "random", "actions": [action], "once": True}


# Of 40 patients a text gets 10 responses for 40, a letter 12 for 200, and a call 30 for 400.
EXACT = {
    "days": 2,
    "replications": 2,
    "population": {"size": 40},
    "channels": {"post": {"kind": "message"}},
    "actions": {
        name: {"channel": "post", "cost": cost, "respond": f"patient < {count}"}
        for name, cost, count in (("text", 1, 10), ("letter", 5, 12), ("call", 10, 30))
    },
    "policies": {"usual": {"kind": "none"}} | {a: once(a) for a in ("call", "letter", "text")},
    "outcomes": {"days_ill": "0 if responded else 2"},
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return outreach_abm.run(EXACT, workers=1, out=tmp_path_factory.mktemp("e") / "e.sqlite")


def test_shares_become_patients(result):
    found = outreach_abm.economics(result, outcome="responded", worth=10)
    table = found.strategies
    assert (found.frontier, found.best) == (["usual", "text", "call"], "text")
    assert table.loc["letter", "standing"] == "extended"
    assert table.loc[["text", "call"], "cost_per_outcome"].tolist() == approx([4, 360 / 20])
    assert table["net_monetary_benefit"].tolist() == approx([0, 60, -80, -100])
    wins = found.acceptability.query("wins == 1").set_index("worth")["strategy"]
    assert wins[[3, 5, 15, 20]].tolist() == ["usual", "text", "text", "call"]
    curve = found.decision_curves.set_index(["strategy", "threshold"])["mean"]
    assert curve["call", 0.2] == approx(0.75 - 0.25 / 4)
    stored = outreach_abm.economics(result.database, outcome="responded", worth=10)
    assert stored.to_dict() == found.to_dict()


def test_fewer_is_better(result):
    ill = outreach_abm.economics(result, outcome="days_ill", better="lower").strategies
    assert ill.loc["call", ["outcomes", "gained", "cost_per_outcome"]].tolist() == [20, 40, 9]
    reach = outreach_abm.economics(result, outcome="never_reached").strategies
    assert reach.loc["text", "cost_per_outcome"] == 1
    assert reach.loc["call", "standing"] == "dominated"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"outcome": "respond"}, 'did you mean "responded"'),
        ({"outcome": "days_ill"}, "--better"),
        ({"outcome": "cost"}, "is no outcome"),
        ({"worth": float("nan")}, "--worth"),
        ({"study": 9}, "no study 9"),
        ({"policies": ["text"]}, "needs two"),
        ({"policies": ["txt"]}, 'did you mean "text"'),
    ],
)
def test_refusals(result, given, message):
    with pytest.raises(InputError, match=message):
        outreach_abm.economics(result.database, **{"outcome": "responded"} | given)


def test_populations_of_different_sizes_do_not_compete():
    variants = {"small": {}, "large": {"population.size": 80}}
    result = outreach_abm.run(EXACT | {"variants": variants}, replications=1, workers=1, out=False)
    with pytest.raises(InputError, match="add --variant"):
        outreach_abm.economics(result, outcome="responded")
    large = outreach_abm.economics(result, outcome="responded", variants=["large"]).to_dict()
    assert large["strategies"][1]["cost_per_outcome"] == {"mean": 8, "low": None, "high": None}
    json.dumps(large, allow_nan=False)


def test_the_command(result, capsys):
    def printed(*more):
        with pytest.raises(SystemExit, match="0"):
            main(["economics", str(result.database), "--outcome", "responded", *more])
        return capsys.readouterr().out

    text = printed("--worth", "20")
    assert "call: 18.00 (18.00 to 18.00) over text" in text
    assert "call comes out best" in text
    assert max(map(len, text.splitlines()[2:])) <= 80
    two = json.loads(printed("--policy", "usual", "--policy", "letter", "--json"))
    assert two["strategies"][1]["cost_per_outcome"]["mean"] == approx(200 / 12)
