import numpy as np
import pandas as pd
from pytest import approx

from outreach_abm.analysis.intervals import estimate, paired_differences


def test_student_t_by_hand():
    margin = 4.302653 / 3**0.5  # The t table at 2 degrees of freedom; the SD is 1.
    expected = {"mean": 2, "low": 2 - margin, "high": 2 + margin}
    assert estimate(np.array([1, 2, np.nan, 3])) == approx(expected)


def test_too_few_values():
    assert estimate(np.array([4.0])) == {"mean": 4, "low": None, "high": None}
    assert estimate(np.array([np.nan])) == {"mean": None, "low": None, "high": None}


def test_equal_values_have_no_width():
    assert set(estimate(np.full(7, 0.1)).values()) == {0.1}


def test_differences_pair_by_replication():
    baseline = pd.DataFrame({"a": [100, np.nan, 0]}, index=[2, 1, 0])
    runs = pd.DataFrame({"a": [1, 50, 101, 7], "new": 1})
    differences = paired_differences(runs, baseline)
    assert differences["a"] == {"mean": 1, "low": 1, "high": 1}
    assert differences["new"]["mean"] is None
