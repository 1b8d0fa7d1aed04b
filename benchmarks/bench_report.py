"""The report of the clinic with 100,000 patients, against the study that it shows."""

from pathlib import Path
from tempfile import TemporaryDirectory

import outreach_abm
from benchmarks.timing import Ratio, interleave

MOST_BYTES = 10**7
# Twenty times the clinic. One replication is the hardest case, since only the first is logged.
CHANGES = {
    "population.size": 100_000,
    "days": 28,
    "channels.sms.per_second": 20,
    "channels.voice.shifts.0.staff": 100,
    "channels.human.shifts.0.staff": 80,
}


def measure(repeats):
    with TemporaryDirectory() as folder:
        path = Path(folder) / "clinic.sqlite"
        options = {"replications": 1, "workers": 1, "progress": False, "out": path}
        # Whatever is imported on first use loads here, off the clock.
        outreach_abm.run("clinic", set={"population.size": 50, "days": 2}, **options)
        outreach_abm.report(path)
        study, report = interleave(
            repeats,
            lambda _: outreach_abm.run("clinic", set=CHANGES, **options),
            lambda _: outreach_abm.report(path).path.stat().st_size,
        )
    size = max(report.results)
    yield Ratio("report v. its study", report.median_s, study.median_s, target=1, is_cost=True)
    yield Ratio("report's size v. 10 MB", size / 1e6, MOST_BYTES / 1e6, 1, is_cost=True, unit="MB")
