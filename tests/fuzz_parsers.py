"""Fuzz a parser with atheris: `python tests/fuzz_parsers.py durations -max_total_time=40`.

Any text must give a sound value or a short InputError. Options after the name are libFuzzer's.
Add what it finds to tests/scenario/test_parsers.py.
"""

import math
import sys
import tempfile
import warnings
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path

if __name__ == "__main__":
    import atheris

    _watched = ["outreach_abm.scenario", "outreach_abm.studies.staff.targets"]
    _instrumented = atheris.instrument_imports(include=["outreach_abm", *_watched])
else:
    _instrumented = nullcontext()

with _instrumented:
    import numpy as np

    from outreach_abm.core.draws import Draws
    from outreach_abm.core.errors import InputError, Place
    from outreach_abm.core.units import DAY_MS
    from outreach_abm.scenario import times, values
    from outreach_abm.scenario.context import Context
    from outreach_abm.scenario.evaluation import Frame, compile_expression
    from outreach_abm.scenario.nodes import Scalar
    from outreach_abm.studies.staff.targets import parse_target

LONGEST_MESSAGE = 400
CONTEXT = Context(parameters={"talk": 8.0, "zero": 0.0})
COLUMN = np.array([0.0, 1.0, -2.5, np.inf, np.nan])


def expressions(text):
    parsed = values.expression(Scalar(text, Place()), CONTEXT)
    assert parsed.constant is None or math.isfinite(parsed.constant)
    compiled = compile_expression(parsed, lambda name: lambda *_: COLUMN, Draws(1, 0), "fuzz")
    frame = Frame(np.arange(len(COLUMN)))
    compiled.column(frame)
    assert compiled.holds(frame).shape == compiled.numbers(frame).shape == COLUMN.shape


def durations(text):
    length_ms = times.moment(Scalar(text, Place()), CONTEXT)
    assert 0 <= length_ms <= values.MAX_DURATION_MS
    assert values.duration(Scalar(f"{length_ms} ms", Place()), CONTEXT) == length_ms


def weekdays(text):
    days = times.weekdays(Scalar(text, Place()), CONTEXT)
    assert days and days <= times.EVERY_DAY


def hours(text):
    spans = times.hours(Scalar(text, Place()), CONTEXT)
    assert all(0 <= start < DAY_MS and start < end <= start + DAY_MS for start, end in spans)
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))
    assert sum(end - start for start, end in spans) <= DAY_MS


def targets(text):
    target = parse_target(text)
    assert target.metric and math.isfinite(target.limit)
    target.expand(["cost", "adherence", "adherence[language=es]", "human.wait_p90_min"])


# Each parser's check, and texts to start from.
PARSERS = {
    expressions: [
        "0.5 * talk ** 2 // 3 % zero if age >= 65 and not lapsed else -1e3",
        "language in ('en', 'es') or 0 < uniform() < adherence(7)",
        "clip(expit(normal(0, 1)), min(1, 2), max(round(1.5), log(2)))",
        "('a' if bernoulli(0.3) else 'b') == 'a' != missing(col('x'))",
        "adherence_after('call', 7, exp(logit(cos(1))))",
        "90%",
        "$1,200.50",
    ],
    durations: ["8 min", "1 h 30 min", "2 * talk days", "1_000.5e-1s", "2027-01-04 9:30 pm"],
    weekdays: ["Mon-Fri", "Fri to Mon; Wed.", "weekends, tues & thu", "daily"],
    hours: ["09:00-17:00", "9am to 5.30 p.m.", "22:00-06:00, 12:00:30-13:00", "00:00-24:00"],
    targets: [
        "adherence[language=*] >= 80%",
        "human.wait_p90_min ≤ 1.5 h",
        "cost < $1,200.5e2",
    ],
}


def try_text(check, text):
    with warnings.catch_warnings(action="error"):
        try:
            check(text)
        except InputError as error:
            assert len(error.problem) <= LONGEST_MESSAGE, error.problem


def main():
    checks = {check.__name__: check for check in PARSERS}
    if len(sys.argv) < 2 or sys.argv[1] not in checks:
        sys.exit(f"name a parser: {', '.join(checks)}")
    check = checks[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus:
        for number, text in enumerate(PARSERS[check]):
            Path(corpus, str(number)).write_text(text, "utf-8")
        options = ["-timeout=5", "-max_len=2000", "-len_control=20", *sys.argv[2:], corpus]
        # Python reads a command line's stray bytes in the same way.
        atheris.Setup(
            [sys.argv[0], *options],
            lambda data: try_text(check, data.decode(errors="surrogateescape")),
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
