"""Erlang C: a steady line with random arrivals, exponential talk times and nobody hanging up.

`load` is the offered load in erlangs: calls an hour times the hours that each takes.
"""

from math import exp, floor

from scipy.special import pdtr


def chance_of_waiting(staff: int, load: float) -> float:
    """The share of callers who find everybody busy. It is 1 unless `staff` exceeds `load`."""
    if load == 0:
        return 0.0
    if staff <= load:
        return 1.0
    blocked = 1 - float(pdtr(staff - 1, load) / pdtr(staff, load))  # Erlang B
    return staff * blocked / (staff - load * (1 - blocked))


def service_level(staff: int, load: float, handle_min: float, within_min: float) -> float:
    """The share of callers who are answered within `within_min`."""
    if load == 0:
        return 1.0
    spare = max(staff - load, 0)
    return 1 - chance_of_waiting(staff, load) * exp(-spare * within_min / handle_min)


def fewest_staff(load: float, handle_min: float, within_min: float, level: float) -> int:
    """The fewest who keep up with `load` and reach a service level of `level`, at most 1."""
    if level > 1:
        raise ValueError(f"no number of staff gives a service level of {level}")
    staff = floor(load) + 1 if load else 0
    while service_level(staff, load, handle_min, within_min) < level:
        staff += 1
    return staff
