"""The overload flag's false and missed alarms, on queues with Poisson arrivals and services."""

import numpy as np
import pytest

from outreach_abm.metrics.overload import is_growing

EVEN, WEEKDAYS = [1] * 7, [1.4] * 5 + [0, 0]
MONDAYS, FRIDAYS = [7, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 7, 0, 0]
WEEKS = [(EVEN, EVEN), (EVEN, WEEKDAYS), (MONDAYS, WEEKDAYS), (FRIDAYS, WEEKDAYS)]


def flagged(week, per_day, load, days, runs=100):
    """The share of runs that are flagged. `week` holds the weights of arrivals and of service."""
    rng = np.random.default_rng(1)
    arrivals = rng.poisson(per_day * np.resize(week[0], days), (runs, days))
    services = rng.poisson(per_day / load * np.resize(week[1], days), (runs, days))
    walk = (arrivals - services).cumsum(axis=1)
    backlog = walk - np.minimum(0, np.minimum.accumulate(walk, axis=1))
    return np.mean([is_growing(*run) for run in zip(backlog, arrivals, strict=True)])


@pytest.mark.parametrize("week", WEEKS)
@pytest.mark.parametrize("days", [14, 28, 90])
def test_weekly_patterns_are_told_from_overload(week, days):
    assert flagged(week, 20, 0.8, days) <= 0.05
    assert flagged(week, 500, 0.95, days) <= 0.05
    assert flagged(week, 500, 1.2, days) >= 0.95


@pytest.mark.parametrize("days", [3, 5, 7, 10])
def test_short_runs_show_plain_overload(days):
    assert flagged(WEEKS[0], 500, 0.8, days) <= 0.05
    assert flagged(WEEKS[0], 500, 1.2, days) >= 0.95


def test_batch_that_waits_over_the_only_weekend_is_not_growth():
    assert flagged(WEEKS[3], 500, 0.8, days=7) == 0


def test_second_wave_on_top_of_the_first_is_growth():
    assert flagged(WEEKS[2], 500, 1.2, days=10) >= 0.95


@pytest.mark.parametrize(("levels_off", "expected"), [(False, True), (True, False)])
def test_slow_growth_counts_unless_it_has_leveled_off(levels_off, expected):
    # Of 100 arrivals a day, chance explains 137 in 84 days, and 194 in 168. Growth is 118 and 235.
    day = np.arange(336)
    pace = np.where(levels_off & (day > 240), 0.1, 1.4)
    assert is_growing(pace.cumsum() + 50 * (day % 7 > 4), np.full(336, 100.0)) == expected
