"""Tables of two-stage trials whose truth is known, made without the simulator."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(
    not (DATA / "adhd-smart.csv").exists(), reason="the trials are not in ../shared/data"
)
ROLES = {"outcome": "Y", "stages": "A1,A2", "responder": "R"}

_PATHS = {
    ("a", 1, None): [8, 10],
    ("a", 0, "x"): [1, 3],
    ("a", 0, "y"): [5, 7],
    ("b", 1, None): [4, 5, 5, 6],
    ("b", 0, "x"): [2, 4],
    ("b", 0, "y"): [5, 7],
}
SMALL = pd.DataFrame(
    [(*path, outcome) for path, outcomes in _PATHS.items() for outcome in outcomes],
    columns=["A1", "R", "A2", "Y"],
).assign(ID=range(1, 15))


def draw_trial(rng, size, *, second=0.5, effect=0.4, slope=0.0, binary=False):
    """Arms are -1 and 1. Those who do not respond get A2 = 1 with chance `second`."""
    a1, x = rng.choice([-1, 1], size), rng.uniform(-1, 1, size)
    responded = rng.random(size) < 0.4 + 0.1 * a1
    a2 = np.where(rng.random(size) < second, 1, -1)
    y = 0.2 * a1 + np.where(responded, 1, a2 * (effect + slope * x)) + rng.normal(size=size)
    columns = {"A1": a1, "R": 1 * responded, "A2": np.where(responded, np.nan, a2), "x": x}
    return pd.DataFrame(columns | {"Y": 1 * (y > 0) if binary else y})


def true_regimes(binary):
    """Under the default effect and slope, in the order of `regimes`."""
    a1, a2 = np.array([-1, -1, 1, 1]), np.array([-1, 1, -1, 1])
    response, link = 0.4 + 0.1 * a1, ndtr if binary else np.asarray
    return response * link(0.2 * a1 + 1) + (1 - response) * link(0.2 * a1 + 0.4 * a2)
