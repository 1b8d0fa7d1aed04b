"""The search on made-up curves, where the right answer is known for every number of staff."""

from types import SimpleNamespace

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from outreach_abm.core.records import Flag
from outreach_abm.studies.running.arms import Arm
from outreach_abm.studies.staff.result import Answer
from outreach_abm.studies.staff.search import Bounds, Search
from outreach_abm.studies.staff.targets import parse_targets
from outreach_abm.studies.staff.verdict import FRESH, with_steady_backlog

SCENARIO = SimpleNamespace(channels={"human": None})
GROWING = (Flag("backlog_growing", "human", ""),)


def search(curves, *texts, guess=4, overloaded_below=0):
    """`curves` gives the metrics for a number of staff and a replication. 60 staff do it all."""

    def simulate(wanted):
        for arm, replications in wanted:
            staff = int(arm.variant)
            flow = {"human.attempts": min(staff, 60), "human.staff_hours": staff}
            for each in replications:
                arm.metrics[each] = flow | curves(staff, each)
                arm.flags[each] = GROWING if staff < overloaded_below else ()

    finding = Search(
        SimpleNamespace(simulate=simulate),
        lambda staff: Arm(str(staff), SCENARIO, "policy"),
        "human",
        with_steady_backlog(parse_targets(texts), "human"),
        Bounds(0, guess, 10_000, 10, 80),
    ).run()
    return Answer(Arm("", SCENARIO, "policy"), "human", "staff", finding)


def noise(replication, seed=0):
    return np.random.default_rng([seed, replication]).normal()


@settings(max_examples=25)
@example(0, 0, 0, 0, 46, 0, 0)
@example(30, 40, 35, 20, 33, 1, 4)
@given(*[st.integers(0, 70)] * 5, st.integers(0, 3), st.integers(0, 70))
def test_equals_exhaustive_search(need, budget, loss, steady, peak, slack, guess):
    def curves(staff, replication):
        busy = min(staff, 60)
        return {"gain": busy, "cost": staff, "harm": busy, "off_peak": abs(busy - min(peak, 60))}

    def meets(staff, limits):
        found = curves(staff, 0)
        fine = all(target.holds(found[target.metric]) for target in parse_targets(limits))
        return fine and staff >= min(steady, 60)

    texts = [f"gain >= {need}", f"cost <= {budget}", f"harm <= {loss}", f"off_peak <= {slack}"]
    for limits in (texts[:1], texts[:2], texts[::2], texts[3:], texts):
        expected = next((staff for staff in range(200) if meets(staff, limits)), None)
        answer = search(curves, *limits, guess=guess, overloaded_below=min(steady, 60))
        assert answer.staff == expected, limits
        assert (answer.why_none is None) == (expected is not None)


def test_a_lucky_search_is_caught_by_fresh_replications():
    answer = search(lambda staff, r: {"gain": staff + 3 * (r < FRESH)}, "gain >= 10")
    stages = [(t.staff, t.verdict.status) for t in answer.finding.trials if t.stage == "confirm"]
    assert (answer.staff, stages[0]) == (10, (7, "unmet"))
    steering = {t.verdict.replications.start for t in answer.finding.trials if t.stage == "search"}
    assert answer.finding.fresh[10].replications.start not in steering


def test_an_unlucky_search_is_caught_too():
    assert search(lambda staff, r: {"gain": staff - 2 * (r < FRESH)}, "gain >= 10").staff == 10
    assert search(lambda staff, r: {"gain": min(staff, 10) - (r < FRESH)}, "gain >= 10").staff == 10


def test_replications_go_where_the_answer_is_close():
    def curves(staff, replication):
        return {"gain": staff + 0.3 * (-1) ** replication}

    answer = search(curves, "gain >= 9.9")
    counts = {staff: len(each.replications) for staff, each in answer.finding.fresh.items()}
    # The margin is t * 0.3 / sqrt(n - 1): 0.144 with 20 replications, and 0.097 with 40.
    assert (answer.staff, answer.too_close, counts) == (10, [], {9: 10, 10: 40, 11: 10})
    for limit, staff in ((9.99, 10), (10.01, 11)):
        answer = search(curves, f"gain >= {limit}")
        assert (answer.staff, answer.too_close) == (staff, [10])


def test_a_number_that_failed_its_confirmation_is_not_settled_twice():
    answer = search(lambda staff, r: {"gain": staff + 0.3 * (-1) ** r}, "gain >= 10.1")
    assert len(answer.finding.rejected[10].replications) == 40
    assert (answer.staff, answer.too_close) == (11, [])
    assert len(answer.finding.fresh[10].replications) == 10


def test_noisy_answers_are_right_or_marked():
    for seed in range(40):
        answer = search(lambda n, r, s=seed: {"gain": n + noise(r, s)}, "gain >= 9.5")
        assert answer.staff == 10 or answer.too_close


def test_a_limit_on_a_plateau_ends_the_search():
    for seed in range(10):
        answer = search(lambda n, r, s=seed: {"gain": min(n, 8) + noise(r, s) / 9}, "gain >= 8")
        assert answer.staff in (8, None)
