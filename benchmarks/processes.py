"""Run the `outreach` command as a user does, and see what it takes."""

import json
import resource
import subprocess
import sys
from typing import NamedTuple

# Python's names for options that the command line spells otherwise.
OPTIONS = {"policies": "policy", "targets": "target", "ranges": "range"}


class Usage(NamedTuple):
    cpu_s: float
    peak_gb: float
    output: bytes


def outreach(command, source, **options):
    """Options are given as the Python function takes them. Imports count."""
    arguments = [sys.executable, "-m", "outreach_abm", command, str(source)]
    for name, value in options.items():
        option = "--" + OPTIONS.get(name, name).replace("_", "-")
        if isinstance(value, dict):
            write = json.dumps if name == "set" else str
            value = [f"{key}={write(each)}" for key, each in value.items()]
        values = value if isinstance(value, list) else [value]
        arguments += [option if each is True else f"{option}={each}" for each in values]
    # A process's peak memory starts from its parent's, so a small one stands in between.
    done = subprocess.run([sys.executable, __file__, *arguments], stdout=subprocess.PIPE)
    if done.returncode:
        raise SystemExit(f"outreach {command} failed.")
    output, _, used = done.stdout.rstrip().rpartition(b"\n")
    return Usage(*json.loads(used), output)


if __name__ == "__main__":
    subprocess.run(sys.argv[1:], check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(json.dumps([usage.ru_utime + usage.ru_stime, peak_gb]))
