"""How well barrier_filter learns: python -m benchmarks.learning [--replications N] [CASES].

Adherence here is the true chance of a dose, which is less noisy than the doses themselves.
"""

import argparse
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from outreach_abm.core.arrays import Floats, OneOrMany
from outreach_abm.model import OutreachModel
from outreach_abm.scenario.evaluation import Frame
from outreach_abm.scenario.load import load_scenario

TEXTS = {"why_it_matters": "disease", "medicine_facts": "medicine", "reminder": "forgetting"}
LAST_DAYS = 28


class Case(NamedTuple):
    scenario: str
    changes: Mapping[str, Any] = {}


def population(
    levels: list[Any], effects: list[Any], mix: Mapping[str, float], size: int = 60, **more: Any
) -> Case:
    """A key of `mix` has the initials of its barriers. `u` and `v` are even on 0-1 by patient."""
    names = list(TEXTS.values())
    profiles = [{"share": n, "has": [b for b in names if b[0] in key]} for key, n in mix.items()]
    barriers = {"level": dict(zip(names, levels, strict=True)), "profiles": profiles} | more
    even = {"uniform": {"low": 0, "high": 1}}
    changes = {
        "population.size": size,
        "patients.hidden": {"u": even, "v": even},
        "patients.barriers": barriers,
    }
    by = {f"actions.{text}.eases.by": effect for text, effect in zip(TEXTS, effects, strict=True)}
    return Case("piette1", changes | by)


def rule(update: str) -> Case:
    return Case("piette3", {"patients.state.attention.update": update})


def fatigue(tires: float, half_life: str) -> Case:
    changes = {"patients.state.attention.update": 1, "patients.fatigue": {"half_life": half_life}}
    return Case("piette3", changes | {f"actions.{text}.tires": tires for text in TEXTS})


POPULATIONS = {
    "piette1": Case("piette1"),
    "piette2": Case("piette2"),
    "uneven": population(
        [0.5, 0.75, 0.6], [0.5, 0.8, 0.6], {"d": 2, "m": 1, "f": 1, "mf": 1}, redraw_report=0.4
    ),
    "scattered": population(
        ["0.4 + 0.45 * u"] * 3,
        ["0.4 + 0.5 * v"] * 3,
        {"d": 1, "m": 1, "f": 1, "df": 1, "dm": 1},
        redraw_report=0.3,
        change_per_day=0.003,
    ),
    "mild": population([0.8] * 3, [0.5] * 3, {"": 1, "d": 1, "m": 1, "df": 1}, redraw_report=0.3),
    "true_reports": population([0.55] * 3, [0.85] * 3, {"d": 1, "m": 1, "f": 1}),
    "several": population(
        [0.7, 0.5, 0.8], [0.9, 0.3, 0.6], {"dm": 1, "mf": 1, "df": 1, "dmf": 1}, redraw_report=0.3
    ),
    "own_effects": population(
        ["0.45 + 0.4 * u", "0.85 - 0.4 * v", "0.45 + 0.4 * v"],
        ["0.4 + 0.55 * v", "0.4 + 0.55 * u", "0.95 - 0.55 * u"],
        {"d": 1, "m": 1, "df": 1},
        redraw_report=0.2,
    ),
    "drifting": population(
        [0.5, 0.6, 0.7],
        [0.7, 0.6, 0.8],
        {"d": 1, "m": 1, "f": 1, "dm": 1},
        redraw_report=0.3,
        change_per_day=0.015,
    ),
    "drifting_scattered": population(
        ["0.35 + 0.5 * u", "0.9 - 0.5 * u", "0.4 + 0.4 * v"],
        ["0.3 + 0.6 * v", "0.25 + 0.7 * v", "0.9 - 0.6 * u"],
        {"d": 1, "m": 2, "f": 1, "df": 1},
        redraw_report=0.25,
        change_per_day=0.008,
    ),
    # The policy's settings were not chosen on the populations from here on.
    "hard": population(
        [0.35, 0.45, 0.4], [0.45, 0.35, 0.55], {"d": 1, "m": 3, "f": 2, "dm": 1}, redraw_report=0.5
    ),
    "strong": population(
        [0.85, 0.6, 0.75], [0.95, 0.9, 1], {"": 2, "f": 3, "m": 1, "df": 2}, redraw_report=0.15
    ),
    "one_useless": population(
        [0.6, 0.6, 0.7], [0.8, 0.05, 0.6], {"d": 1, "dm": 2, "mf": 2, "f": 1}, redraw_report=0.25
    ),
    "restless": population(
        ["0.3 + 0.6 * v", "0.5 + 0.3 * u", "0.9 - 0.5 * v"],
        ["0.2 + 0.8 * u", "0.3 + 0.6 * v", "0.5 + 0.4 * u"],
        {"d": 2, "m": 2, "f": 2, "mf": 1, "dmf": 1},
        redraw_report=0.2,
        change_per_day=0.01,
    ),
    "few": population(
        [0.6, 0.7, 0.5], [0.6, 0.75, 0.5], {"d": 1, "m": 1, "df": 1}, 20, redraw_report=0.35
    ),
    "many": population(
        ["0.5 + 0.3 * u", 0.55, 0.7],
        [0.55, "0.5 + 0.4 * v", 0.8],
        {"": 1, "d": 2, "m": 1, "f": 1, "dm": 1},
        600,
        redraw_report=0.3,
    ),
}
RULES = {
    "piette3": Case("piette3"),
    "second_day": rule("0.85 * attention if contacts(2) >= 2 else min(1, 1.3 * attention)"),
    "fatigue": fatigue(0.25, "7 days"),
    "fifth_day": rule("0.8 * attention if contacts(5) >= 5 else min(1, attention + 0.05)"),
    "sudden": rule("0.3 * attention if contacts(2) >= 2 else 1"),
    "slow": rule("0.98 * attention if contacts(3) >= 3 else min(1, 1.05 * attention)"),
    # Nor on the rules from here on.
    "weekly_cap": rule("0.9 * attention if contacts(7) >= 5 else min(1, 1.15 * attention)"),
    "straight": rule("clip(attention + (-0.06 if contacts(1) else 0.2), 0, 1)"),
    "floor": rule("max(0.3, 0.9 * attention) if contacts(4) >= 4 else min(1, 1.2 * attention)"),
    "long_rest": rule("0.93 * attention if contacts(2) >= 1 else 1"),
    "fortnight": rule("0.9 * attention if contacts(14) >= 12 else min(1, 1.1 * attention)"),
    "half_tire": rule(
        "0.9 * attention if contacts(3) >= 3 and patient % 2 else min(1, 1.15 * attention)"
    ),
    "light_fatigue": fatigue(0.1, "3 days"),
    "heavy_fatigue": fatigue(0.5, "14 days"),
}


def chances(case: Case, policy: Any, replications: int) -> Floats:
    """The mean chance of a dose, by replication and day."""
    changes = dict(case.changes)
    if not isinstance(policy, str):
        changes["policies.other"], policy = policy, "other"
    scenario = load_scenario(case.scenario, changes=changes, variant="product")
    return np.array([_watch(OutreachModel(scenario, policy, n)) for n in range(replications)])


def _watch(model: OutreachModel) -> list[float]:
    cohort, days = model.cohort, []

    def note(frame: Frame, _took: OneOrMany) -> None:
        assert cohort.barriers is not None
        days.append(float(np.mean(cohort.barriers.dose_chance(frame))))

    cohort.history.on_dose.append(note)
    model.run()
    return days


def best_text(case: Case) -> dict[str, Any]:
    """An oracle that sends the text that adds most, given the patient's true barriers."""
    scenario = load_scenario(case.scenario, changes=case.changes, variant="product")
    assert scenario.patients.barriers is not None
    gains = {}
    for text, barrier in TEXTS.items():
        level = scenario.patients.barriers.level[barrier].text
        by = scenario.actions[text].eases[0].by.text
        gains[text] = f"has('{barrier}') * ({by}) * (1 / ({level}) - 1)"
    most = f"max({', '.join(gains.values())})"
    rules = [{"when": f"{gain} >= {most}", "action": text} for text, gain in gains.items()]
    return {"kind": "rules", "oracle": True, "rules": rules}


def regrets(case: Case, replications: int) -> tuple[float, float]:
    """Of barrier_filter and of LinUCB: points of adherence below the oracle, over all days."""
    best, ours, theirs = (
        100 * chances(case, policy, replications).mean()
        for policy in (best_text(case), "barrier_filter", "linucb")
    )
    return best - ours, best - theirs


def late_adherence(case: Case, policy: Any, replications: int) -> Floats:
    """In percent, for each replication."""
    late: Floats = 100 * chances(case, policy, replications)[:, -LAST_DAYS:].mean(axis=1)
    return late


def cycle(on: int, off: int) -> dict[str, Any]:
    """`tailored`, with patients spread evenly over the days of a cycle."""
    return {
        "kind": "tailored",
        "actions": list(TEXTS),
        "who": f"(day + patient // 3) % {on + off} < {on}",
    }


def best_cycle(case: Case) -> tuple[float, int, int]:
    """Reports are true under every rule, so luck hardly moves a cycle's chances."""
    tried = ((on, off) for off in (1, 2, 3, 4) for on in range(1, 11))
    return max((late_adherence(case, cycle(*each), 1)[0], *each) for each in tried)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*POPULATIONS, *RULES])
    parser.add_argument("--replications", type=int, default=20)
    options = parser.parse_args()
    if unknown := set(options.cases) - {*POPULATIONS, *RULES}:
        parser.error(f"no case is named {unknown.pop()}; try {', '.join([*POPULATIONS, *RULES])}")
    for name in options.cases:
        if name in POPULATIONS:
            ours, theirs = regrets(POPULATIONS[name], options.replications)
            print(f"{name}: regret {ours:.2f}, LinUCB's {theirs:.2f}, ratio {ours / theirs:.2f}")
            continue
        late = late_adherence(RULES[name], "barrier_filter", options.replications)
        tailored = late_adherence(RULES[name], "tailored", 1)[0]
        best, on, off = best_cycle(RULES[name])
        print(
            f"{name}: {late.mean():.1f} (SD {late.std():.1f}, least {late.min():.1f}), "
            f"tailored {tailored:.1f}, best cycle {best:.1f} ({on} on, {off} off)"
        )


if __name__ == "__main__":
    main()
