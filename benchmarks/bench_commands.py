"""Every command against its Python function, on a small input and on one ten times as large.

The difference is start-up, printing and the report. `reproduce` has only its papers' sizes, and
`app` calls the same functions.
"""

from contextlib import chdir
from itertools import count
from math import inf
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import outreach_abm
from benchmarks.processes import outreach
from benchmarks.timing import Ratio, interleave

SERVED = "human.inbound.service_level >= 0.8"
SIMULATE = {"run", "sweep", "sensitivity", "staff", "power", "predict", "rollout", "reproduce"}


def many_parts(patients):
    """40 actions, 40 rules, 28 shifts and 8 stages."""
    actions = {
        f"a{k}": {"channel": "human" if k % 4 == 0 else "sms", "respond": 0.02, "tires": 0.01}
        for k in range(40)
    }
    rules = [
        {"when": f"(patient + day) % 200 == {k} and contacts(7) < 3", "action": name}
        for k, name in enumerate(actions)
    ]
    stages = [{"options": [f"a{k}", f"a{k + 8}"], "wait": "5 days"} for k in range(8)]
    shifts = [
        {"weekdays": weekday, "hours": f"{hour}:00-{hour + 4}:00", "staff": patients // 500}
        for weekday in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
        for hour in (10, 12, 14, 16)
    ]
    return {
        "days": 90,
        "population.size": patients,
        "channels.human.shifts": shifts,
        "actions": actions,
        "policies": {
            "all": [{"kind": "rules", "rules": rules}, {"kind": "smart", "stages": stages}]
        },
    }


def call_log(calls):
    luck = np.random.default_rng(1)
    waits, patience = luck.exponential(60, calls), luck.exponential(300, calls)
    arrivals = pd.Timestamp("2027-01-04") + pd.to_timedelta(luck.random(calls) * 28, "D")
    columns = {"arrived": arrivals.round("s"), "waited": np.minimum(waits, patience).round()}
    columns |= {"talked": luck.gamma(2, 90, calls).round() + 1, "gone": (patience < waits) * 1}
    pd.DataFrame(columns).to_csv("calls.csv", index=False)
    return "calls.csv"


def stored(scenario, **options):
    return outreach_abm.run(scenario, out=f"{scenario}.sqlite", progress=False, **options).database


def cases(times):
    """A label, a command, what it reads, and its options."""
    clinic = {"set": {"population.size": 1000 * times, "days": 60}, "replications": 2}
    stepped = clinic | {"policies": ["stepped"]}
    yield "", "run", "clinic", clinic
    yield "many parts", "run", "clinic", clinic | {"set": many_parts(1000 * times)}
    backlog = {"population.size": 10_000 * times, "scheduled": [{"action": "counsel", "at": "0 h"}]}
    backlog |= {"days": 30, "channels.human.expires": "60 days"}
    yield "backlog", "run", "clinic", clinic | {"set": backlog, "policies": ["no_outreach"]}
    few = {"population.size": 60, "days": 60}
    yield "60 patients", "run", "clinic", stepped | {"set": few, "replications": 100 * times}
    yield "hourly", "run", "clinic", stepped | {"set": clinic["set"] | {"step": "1 h"}}
    yield "", "check", "clinic", {"set": clinic["set"]}
    yield "", "sweep", "clinic", stepped | {"vary": {"channels.human.shifts.0.staff": "1..4"}}
    yield "", "sensitivity", "clinic", clinic | {"ranges": ["actions.counsel.restores=0.2..0.8"]}
    queue = {"set": {"days": 3 * times}, "channel": "human", "targets": [SERVED]}
    yield "", "staff", "queue", queue
    peak = {"set": {"days": 2 * times}, "shifts": "peak-shifts.csv"}
    yield "--shifts", "staff", "peak", queue | peak
    yield "", "power", "campaign", {"size": "300", "trials": 20 * times}
    yield "", "rollout", "shared-queue", {"replications": 10 * times}
    yield "", "predict", "curtin", {"set": {"population.size": 50 * times}, "replications": 1}
    yield "", "reproduce", "murphy", {"replications": 2 * times}

    log = {"talk": "talked", "wait": "waited", "abandoned": "gone", "arrival": "arrived"}
    yield "", "calibrate", call_log(20_000 * times), log | {"unit": "s"}
    size = {"replications": 1, "set": {"population.size": 2000 * times}}
    smart = stored("murphy", policies=["smart"], **size)
    yield "", "regimes", smart, {"outcome": "remission"}
    yield "", "qlearn", smart, {"outcome": "depression"}
    prompts = stored("micro-randomized", replications=1, set={"population.size": 300 * times})
    yield "", "excursion", prompts, {}
    yield "", "evaluate", prompts, {"target": ["nudge"]}
    results = stored("clinic", **clinic)
    yield "", "economics", results, {"outcome": "adherence"}
    yield "", "report", results, {}
    yield "", "trace", results, {"patient": 5}
    yield "", "export", results, {}
    yield "", "init", None, {}


def compare(label, command, source, options, repeats):
    names = (f"{command}-{label.strip('-')}-{number}".replace(" ", "-") for number in count())
    function = outreach_abm.rota if "shifts" in options else getattr(outreach_abm, command)

    def arguments():
        """Nothing may be written twice under one name."""
        name, more = next(names), {}
        if command in SIMULATE:
            more = {"workers": 1, "out": f"{name}.sqlite"}
        if command == "export":
            more["out"] = name
        if "shifts" in options:
            more["rota_out"] = f"{name}.csv"
        return source or name, options | more

    def from_python(_):
        read, given = arguments()
        function(read, **given)

    def from_shell(_):
        read, given = arguments()
        return outreach(command, read, **given).cpu_s

    from_python(0)  # Whatever loads on first use does so off the clock.
    python, shell = interleave(repeats, from_python, from_shell)
    return median(shell.results), python.median_s


def measure(repeats):
    for size, times in (("small", 1), ("large", 10)):
        with TemporaryDirectory() as folder, chdir(Path(folder)):
            for label, command, source, options in cases(times):
                seconds = compare(label, command, source, options, repeats)
                name = f"{command} {label}".strip()
                yield Ratio(f"{name}, {size}: shell v. Python", *seconds, inf, is_cost=True)
