"""Each distribution, read from its written form, against SciPy's or against hand arithmetic."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.document import parse_value
from outreach_abm.scenario.schema.drawn import drawn_duration, drawn_value

# Midpoints of equal slices, so that a share is exact and a mean nearly so.
GRID = (np.arange(20_000) + 0.5) / 20_000


def value(text):
    return drawn_value(parse_value(text, Place("test")), Context())


def duration(text):
    return drawn_duration(parse_value(text, Place("test")), Context(parameters={"talk": 4}))


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("{exponential: {mean: 3}}", stats.expon(scale=3)),
        ("{lognormal: {mean: 4, sd: 2}}", stats.lognorm(math.log(1.25) ** 0.5, 0, 4 / 1.25**0.5)),
        ("{gamma: {mean: 6, sd: 3}}", stats.gamma(4, scale=1.5)),
        ("{normal: {mean: -1, sd: 2}}", stats.norm(-1, 2)),
        ("{uniform: {low: 2, high: 5}}", stats.uniform(2, 3)),
        ("{integers: {low: 18, high: 21}}", stats.randint(18, 22)),
        ("{beta: {a: 2, b: 3}}", stats.beta(2, 3)),
        ("{bernoulli: 0.3}", stats.bernoulli(0.3)),
        ("{choice: {5: 1, 1: 3}}", stats.rv_discrete(values=([1, 5], [0.75, 0.25]))),
    ],
)
def test_quantiles_and_mean(text, reference):
    assert np.allclose(value(text).quantile(GRID), reference.ppf(GRID))
    assert value(text).mean == approx(reference.mean())


def test_lognormal_takes_the_moments_of_the_value():
    minutes = duration("{lognormal: {mean: talk min, sd: 120 s}}").quantile(GRID) / 60_000
    assert (minutes.mean(), minutes.std()) == approx((4, 2), rel=2e-3)


def test_a_normal_duration_is_never_negative_and_its_mean_allows_for_that():
    drawn = duration("{normal: {mean: 1 min, sd: 2 min}}")
    assert drawn.quantile(GRID).min() == 0
    assert drawn.quantile(GRID).mean() == approx(drawn.mean, rel=1e-4)


def test_whole_durations_step_in_the_unit_written():
    drawn = duration("{integers: {low: 1 day, high: 3 days}}").quantile(GRID)
    assert set(drawn / 86_400_000) == {1, 2, 3}


def test_no_spread_is_a_constant():
    assert duration("{gamma: {mean: 2 s, sd: 0 s}}").constant == 2000


def test_text_keeps_its_spelling_and_a_zero_weight_is_never_drawn():
    column = value("{choice: {NO: 1, no_one: 0, 007: 3}}").column(GRID)
    assert column.labels == ("NO", "no_one", "007")
    assert np.bincount(column.codes).tolist() == [5000, 0, 15_000]


def test_empirical_skips_empty_cells(tmp_path):
    (log := tmp_path / "log.csv").write_text("call,Talk\na,60\nb,\nc,60\nd,240\n")
    drawn = duration(f"{{empirical: {{file: '{log}', column: talk, unit: s}}}}")
    assert drawn.mean == approx(120_000)
    assert drawn.quantile(np.array([0.6, 0.7])).tolist() == [60_000, 240_000]
    log.write_text("call,Talk\na,60\nb,-5\n")
    with pytest.raises(InputError, match=r"log\.csv:3.*out of range"):
        duration(f"{{empirical: {{file: '{log}', column: talk, unit: s}}}}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{lognorm: {mean: 1, sd: 1}}", 'did you mean "lognormal"'),
        ("{gamma: {mean: 1}}", '"sd" is missing'),
        ("{gamma: {mean: 0, sd: 1}}", "above 0"),
        ("{normal: {mean: 0, sd: -1}}", "0 or more"),
        ("{uniform: {low: 2, high: 1}}", "no less than low"),
        ("{integers: {low: 0.5, high: 2}}", "whole number"),
        ("{bernoulli: 30}", "write 0.3"),
        ("{choice: {a: 0}}", "add up to 0"),
        ("{choice: {a: 1, A: 1}}", "twice"),
    ],
)
def test_bad_distributions(text, message):
    with pytest.raises(InputError, match=message):
        value(text)
