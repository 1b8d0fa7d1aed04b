"""Speed, as ratios measured side by side. Run `python -m benchmarks [names]`.

A benchmark is a file `bench_NAME.py` whose `measure(repeats)` yields `timing.Ratio`s.
"""
