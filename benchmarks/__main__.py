"""Run the benchmarks on one core. The exit status is 1 if any misses its target."""

import argparse
import os
import sys
from importlib import import_module
from math import inf
from pathlib import Path

from rich.console import Console
from rich.table import Table


def main() -> int:
    files = sorted(Path(__file__).parent.glob("bench_*.py"))
    names = [path.stem.removeprefix("bench_") for path in files]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each side (default: 3)")
    options = parser.parse_args()
    if unknown := sorted(set(options.names) - set(names)):
        parser.error(f"no benchmark is named {', '.join(unknown)}; try {', '.join(names)}")
    if options.repeats < 1:
        parser.error(f"--repeats is {options.repeats}; try 1 or more")

    # NumPy reads these when it loads, which is why the benchmarks are imported late.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    table = Table("Comparison", "Ours", "Other", "Ratio", "Target", "Goal", "Met", box=None)
    missed = False
    for name in options.names or names:
        print(f"Measuring {name}", file=sys.stderr)
        for ratio in import_module(f"benchmarks.bench_{name}").measure(options.repeats):
            bound = "<=" if ratio.is_cost else ">="
            table.add_row(
                ratio.name,
                f"{ratio.ours_s:.3f} {ratio.unit}",
                f"{ratio.other_s:.3f} {ratio.unit}",
                f"{ratio.value:.1f}",
                "" if ratio.target == inf else f"{bound} {ratio.target:g}",
                "" if ratio.goal is None else f"{ratio.goal:g}",
                "" if ratio.target == inf else "yes" if ratio.is_met else "NO",
            )
            missed |= not ratio.is_met
    Console(width=110).print(table)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
