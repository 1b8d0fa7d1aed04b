"""Peak memory of 10,000 patients for 90 days at hourly steps, scored daily by a fitted model."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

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
        command = [sys.executable, "-m", "outreach_abm", "run", "curtin", "--json"]
        command += ["--replications=1", "--workers=1", "--events=none", f"--out={folder}/x.sqlite"]
        command += [f"--set={key}={json.dumps(value)}" for key, value in changes.items()]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            output = child.stdout.read()
            usage = os.wait4(child.pid, 0)[2]
    metrics = json.loads(output)["policies"]["by_risk"]
    if metrics["patients"]["mean"] != PATIENTS or not metrics["sms.orders"]["mean"]:
        raise SystemExit("The run did not score its patients.")
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"The run took {usage.ru_utime + usage.ru_stime:.0f} s of CPU", file=sys.stderr)
    yield Ratio("10,000 scored daily v. 1 GB", peak_gb, 1, target=1, is_cost=True, unit="GB")
