"""Keyed draws are uniform, independent along every key, and free of the order of asking."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from outreach_abm.core.draws import Draws

COUNT = 100_000
ROWS = np.arange(COUNT)
NOBODY = np.zeros(COUNT, np.int64)
# Each test of fit fails by chance this often, at either end: too even a spread is a fault too.
ALPHA = 1e-5


def draw(seed=1, replication=0, purpose="answer", rows=ROWS, occurrence=0):
    return Draws(seed, replication).stream(purpose).uniform(rows, occurrence)


def draw_in_turn(seed=1, replication=0, purpose="dose", occurrence=0):
    return Draws(seed, replication).in_turn(purpose, occurrence).random(COUNT)


def fills_cells_evenly(*axes, bins):
    counts, _ = np.histogramdd(axes, bins, [(0, 1)] * len(axes))
    return ALPHA < stats.chisquare(counts.ravel()).pvalue < 1 - ALPHA


def are_independent(a, b):
    uncorrelated = abs(np.corrcoef(a, b)[0, 1]) < stats.norm.isf(ALPHA) / len(a) ** 0.5
    return uncorrelated and fills_cells_evenly(a, b, bins=32)


SEQUENCES = {
    "patients": draw,
    "occurrences": lambda: draw(rows=NOBODY, occurrence=ROWS),
    "both": lambda: draw(occurrence=ROWS),
    "every 1024th patient": lambda: draw(rows=ROWS * 1024),
    "purposes": lambda: np.array([draw(rows=NOBODY[:1], purpose=str(n))[0] for n in ROWS]),
    "in turn": draw_in_turn,
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_a_sequence_is_uniform_and_has_no_memory(name):
    luck = SEQUENCES[name]()
    assert 0 < luck.min() < luck.max() < 1
    assert stats.kstest(luck, "uniform").pvalue > ALPHA
    assert fills_cells_evenly(luck, bins=1000)
    # Rare events depend on digits far after the point.
    assert fills_cells_evenly(luck * 2**30 % 1, bins=1000)
    assert are_independent(*luck.reshape(-1, 2).T)
    assert fills_cells_evenly(*luck.reshape(-1, 4).T, bins=6)


@pytest.mark.parametrize("source", [draw, draw_in_turn])
@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"replication": 1},
        {"purpose": "other"},
        {"occurrence": 1},
        {"occurrence": 2**35},
    ],
)
def test_changing_one_key_gives_independent_luck(source, change):
    assert are_independent(source(), source(**change))


def test_keys_do_not_run_together():
    assert are_independent(draw(seed=1, replication=11), draw(seed=11, replication=1))
    assert are_independent(draw(rows=ROWS + 1), draw(occurrence=1))
    assert are_independent(draw(occurrence=7), draw(rows=NOBODY + 7, occurrence=ROWS))


def test_no_patient_and_no_day_is_lucky():
    patients, days = 500, 200
    luck = draw(rows=ROWS // days, occurrence=ROWS % days).reshape(patients, days)
    for axis, terms in enumerate((patients, days)):
        scores = (luck.mean(axis) - 0.5) * (12 * terms) ** 0.5
        assert ALPHA < stats.chi2.sf((scores**2).sum(), len(scores)) < 1 - ALPHA


def test_the_checks_catch_a_weak_generator():
    golden = ROWS * 0.6180339887498949 % 1
    assert not fills_cells_evenly(golden, bins=1000)
    assert not are_independent(draw(), (draw() + 0.21) % 1)


def test_luck_is_the_same_in_any_order_and_company():
    some = np.array([70, 3, 99_999, 3])
    assert (draw(rows=some) == draw()[some]).all()
    assert some.tolist() == [70, 3, 99_999, 3]
    each = [draw(occurrence=turn)[row] for turn, row in enumerate(some)]
    assert draw(rows=some, occurrence=np.arange(4)).tolist() == each


def test_a_generator_starts_afresh_whatever_came_before():
    draws = Draws(1, 0)
    draws.in_turn("other", 5).integers(10, size=3, dtype=np.uint32)
    assert (draws.in_turn("dose", 0).random(10) == draw_in_turn()[:10]).all()


def test_another_process_has_the_same_luck():
    script = (
        "import numpy; from outreach_abm.core.draws import Draws;"
        "print(Draws(1, 0).stream('answer').uniform(numpy.arange(1))[0])"
    )
    assert float(subprocess.check_output([sys.executable, "-c", script])) == draw()[0]
