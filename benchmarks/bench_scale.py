"""Ten times the patients, days or replications of the clinic, and a million patients."""

import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import outreach_abm
from benchmarks.processes import outreach
from benchmarks.timing import Ratio, interleave

USUAL = {"patients": 5000, "days": 180, "replications": 10}


def clinic(patients, days, replications):
    """The options for `stepped`, with lines, staff and texts a second to match the patients."""
    times = patients // USUAL["patients"]
    changes = {"population.size": patients, "days": days, "channels.sms.per_second": times}
    changes["channels.voice.shifts.0.staff"] = 5 * times
    changes["channels.human.shifts.0.staff"] = 4 * times
    return {"set": changes, "policies": ["stepped"], "replications": replications, "workers": 1}


def peak_gb(**size):
    """Of the whole command, with the first replication's events kept."""
    with TemporaryDirectory() as folder:
        used = outreach("run", "clinic", **clinic(**size), out=f"{folder}/x.sqlite", json=True)
    if json.loads(used.output)["policies"]["stepped"]["patients"]["mean"] != size["patients"]:
        raise SystemExit("The run did not have its patients.")
    return used.peak_gb


def run(repeat, **size):
    with TemporaryDirectory() as folder:
        outreach_abm.run("clinic", **clinic(**size), out=Path(folder) / "x.sqlite", progress=False)


def measure(repeats):
    run(0, **USUAL | {"days": 7})  # Whatever loads on first use does so off the clock.
    for name in USUAL:
        # Two replications do as well as ten, except where they are what grows.
        usual = USUAL if name == "replications" else USUAL | {"replications": 2}
        size = usual | {name: 10 * usual[name]}
        large, small = interleave(repeats, partial(run, **size), partial(run, **usual))
        label = f"10 times the {name}"
        yield Ratio(f"{label}, time", large.median_s, small.median_s, 12, is_cost=True)
        if name != "patients":
            # A tenth more is allowed for the results themselves, and for how memory is handed out.
            yield Ratio(
                f"{label}, memory", peak_gb(**size), peak_gb(**usual), 1.1, is_cost=True, unit="GB"
            )
