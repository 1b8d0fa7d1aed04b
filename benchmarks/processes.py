"""Run the `outreach` command as a user does, and see what it takes."""

import json
import os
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
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"outreach {command} failed.")
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return Usage(usage.ru_utime + usage.ru_stime, peak_gb, output)
