"""The regressions, corrections, formula and search under `power`, against outside answers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit, ndtr

from outreach_abm.analysis.moderation import Randomized, fit_together, regression
from outreach_abm.analysis.rejections import formula_size, holm, rate
from outreach_abm.core.arrays import Categories
from outreach_abm.studies.power.search import smallest_size


def trial(seed, count=400, arms=3, binary=True):
    rng = np.random.default_rng(seed)
    age, race, arm = rng.normal(50, 15, count), *rng.integers(0, [[4], [arms]], (2, count))
    mean = -0.5 + 0.3 * arm + 0.02 * (age - 50) * arm + 0.4 * (race == 2)
    outcome = rng.random(count) < expit(mean) if binary else mean + rng.normal(size=count)
    moderators = {"age": age, "race": Categories(race, tuple("wxyz"))}
    return Randomized(np.arange(count), arm, outcome.astype(float), moderators)


def p_values(each, fit):
    return {name: fit.p_value(terms) for name, terms in each.tested.items()}


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("arms", [2, 3])
def test_wald_tests_match_statsmodels(arms, binary):
    import statsmodels.api as sm

    group = trial(arms, arms=arms, binary=binary)
    traits = pd.get_dummies(group.moderators["race"].codes, drop_first=True, dtype=float)
    traits.insert(0, "age", group.moderators["age"])
    terms = sm.add_constant((traits - traits.mean()).to_numpy())
    design = np.hstack([terms, *(terms * (group.arms == a)[:, None] for a in range(1, arms))])
    family = sm.families.Binomial()
    model = sm.GLM(group.outcome, design, family) if binary else sm.OLS(group.outcome, design)
    theirs, picks = model.fit(), np.eye(5 * arms).reshape(arms, 5, -1)[1:]
    expected = {
        name: theirs.wald_test(picks[:, own].reshape(-1, 5 * arms), scalar=True).pvalue
        for name, own in {"main": [0], "age": [1], "race": [2, 3, 4]}.items()
    }
    ours = regression([group])
    assert p_values(ours, ours.fit()) == approx(expected, rel=1e-3)


def test_gee_of_separate_patients_gives_the_sandwich_errors():
    import statsmodels.api as sm

    ours = regression([trial(1, count=150, arms=2)])
    theirs = sm.GLM(ours.outcome, ours.design.T, sm.families.Binomial()).fit(cov_type="HC0")
    [fit] = fit_together([ours])
    assert np.sqrt(fit.covariance.diagonal()) == approx(theirs.bse, rel=1e-4)


def test_separation_is_told_from_a_sound_fit_and_from_a_constant_outcome():
    arms = np.arange(40) % 2

    def fit(outcome):
        return regression([Randomized(np.arange(40), arms, outcome.astype(float), {})]).fit()

    assert not fit(np.arange(40) < 10).separated
    assert fit((np.arange(40) < 10) & (arms == 1)).separated
    assert fit(np.zeros(40)) is None


def test_a_constant_moderator_has_no_test_and_changes_no_other():
    group = trial(2)
    plain = regression([group])
    moderators = {**group.moderators, "same": np.ones(400)}
    more = regression([Randomized(group.patients, group.arms, group.outcome, moderators)])
    assert p_values(more, more.fit()) == p_values(plain, plain.fit()) | {"same": None}


def test_shuffling_keeps_each_stratum_its_own_arms():
    strata, arms = np.arange(60) % 3, (np.arange(60) < 30) + 2 * (np.arange(60) % 3)
    group = Randomized(np.arange(60), arms, np.zeros(60), {}, strata=[strata.astype(float)])
    shuffled = group.shuffled(np.random.default_rng(0)).arms
    assert (shuffled != arms).any()
    assert sorted(zip(strata, shuffled, strict=True)) == sorted(zip(strata, arms, strict=True))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_follows_its_definition(p):
    ranked = sorted(p)
    steps = [(each, min(1, each * (len(p) - rank))) for rank, each in enumerate(ranked)]
    expected = [max(scaled for each, scaled in steps if each <= own) for own in p]
    assert holm(np.array([p]))[0] == approx(expected)


@pytest.mark.parametrize("count", [0, 7, 50])
def test_rates_have_wilsons_interval(count):
    from statsmodels.stats.proportion import proportion_confint

    expected = [count / 50, *proportion_confint(count, 50, method="wilson")]
    assert list(rate(np.arange(50) < count).values()) == approx(expected, abs=1e-12)


def test_the_formula_gives_the_published_sizes():
    regimes = [formula_size(0.3, 4 * 1.6 * (1 - rho**2), 0.8, 0.05) for rho in (0, 0.3, 0.6)]
    assert [*regimes, formula_size(0.3, 4, 0.8, 0.05)] == [559, 508, 358, 349]


@pytest.mark.parametrize("start", [4, 350, 20_000])
def test_the_search_finds_a_known_size_from_anywhere(start):
    def succeeded(size, trials):
        return (np.arange(trials) + 0.5) / trials < ndtr(0.15 * size**0.5 - 1.96)

    found = smallest_size(succeeded, 0.8, 0.025, start, 20_000, 1000)
    assert found.size == approx(349, abs=2)
    assert 310 < found.low < 349 < found.high < 390


def test_the_search_gives_up_without_an_effect():
    found = smallest_size(lambda _, trials: np.arange(trials) % 20 == 0, 0.8, 0.025, 50, 900, 1000)
    assert (found.size, found.last_tried) == (None, 900)
