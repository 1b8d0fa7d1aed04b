"""Peak memory of 10,000 patients for 90 days at hourly steps, scored daily by a fitted model."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import outreach
from benchmarks.timing import Ratio
from outreach_abm import predict

PATIENTS, DAYS = 10_000, 90


def measure(repeats):
    """One run, since memory hardly varies. It is the whole command, imports included."""
    with TemporaryDirectory() as folder:
        model = Path(folder) / "day.json"
        predict("curtin", replications=1, workers=1, out=False, save=model)
        changes = {
            "days": DAYS,
            "population": {"size": PATIENTS},
            "models": {"risk": {"file": str(model)}},
            "channels": {"sms": {"kind": "message"}},
            "actions": {"text": {"channel": "sms", "protects": {"by": 0.2}}},
            "policies": {
                "by_risk": {"kind": "rules", "rules": [{"when": "risk > 0.2", "action": "text"}]}
            },
        }
        once = {"replications": 1, "workers": 1, "events": "none", "out": f"{folder}/x.sqlite"}
        _, peak_gb, output = outreach("run", "curtin", set=changes, json=True, **once)
    metrics = json.loads(output)["policies"]["by_risk"]
    if metrics["patients"]["mean"] != PATIENTS or not metrics["sms.orders"]["mean"]:
        raise SystemExit("The run did not score its patients.")
    yield Ratio("10,000 scored daily v. 1 GB", peak_gb, 1, target=1, is_cost=True, unit="GB")
