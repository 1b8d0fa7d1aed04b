"""The same calls, by 200 named workers with 5 skills and by a plain `staff` of 200."""

from benchmarks.timing import Ratio, interleave, require_agreement
from outreach_abm.model import OutreachModel
from outreach_abm.scenario.load import load_scenario

WORKERS, PATIENTS, DAYS = 200, 4000, 28
SKILLS = ("en", "es", "zh", "vi", "ar")
# Either team finishes each day's calls, of which a binomial half are answered.
SD_BETWEEN_RUNS = {"human.attempts": 0, "human.reached": (PATIENTS * DAYS / 4) ** 0.5}


def scenario(**team):
    human = {"kind": "call", "answer": 0.5, "no_answer_time": "1 min"}
    human["talk_time"] = {"exponential": {"mean": "12 min"}}
    language = {"choice": dict(zip(SKILLS, (0.6, 0.1, 0.1, 0.1, 0.1), strict=True))}
    return load_scenario(
        {
            "days": DAYS,
            "population": {"size": PATIENTS, "traits": {"language": language}},
            "channels": {"human": human | team},
            "actions": {"call": {"channel": "human"}},
            "policies": {"daily": {"kind": "random", "actions": ["call"]}},
        }
    )


def named_shift(number):
    """Shifts start at four times, and each has a break."""
    opens = 7 + number // len(SKILLS) % 4
    return {
        "name": f"Seat {number + 1}",
        "weekdays": "Mon-Sun",
        "hours": f"{opens:02}:00-{opens + 8}:30",
        "breaks": f"{opens + 3}:00-{opens + 3}:30",
        "skills": ["en", SKILLS[number % len(SKILLS)]],
    }


def measure(repeats):
    named = scenario(shifts=list(map(named_shift, range(WORKERS))), needs="language")
    plain = scenario(staff=WORKERS)
    OutreachModel(named).run()  # Whatever is imported on first use loads here, off the clock.
    ours, other = interleave(
        repeats,
        lambda repeat: OutreachModel(named, None, repeat).run().metrics,
        lambda repeat: OutreachModel(plain, None, repeat).run().metrics,
    )
    require_agreement(ours.results, other.results, SD_BETWEEN_RUNS)
    yield Ratio("named rota v. plain staff", ours.median_s, other.median_s, target=2, is_cost=True)
