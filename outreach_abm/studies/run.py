"""`run`: every policy under every variant, for every replication."""

from collections.abc import Sequence
from typing import Unpack

from outreach_abm.scenario.load import Source
from outreach_abm.studies.comparison import Comparison
from outreach_abm.studies.running.arms import Arm, load_arms
from outreach_abm.studies.running.options import Options, SharedOptions
from outreach_abm.studies.running.study import open_study


def run(scenario: Source, **options: Unpack[SharedOptions]) -> Comparison:
    """Compare a scenario's policies on the same patients, with the same luck.

    Bad input raises InputError, and adds nothing to any database.

    Args:
        scenario: A path, a bundled name, or the scenario as a mapping.
        policies: Those to run; by default all. Differences are against the first.
        set: Changes, as `{"days": 30}` or `["days=30"]`.
        replications: Replaces the scenario's number.
        seed: Replaces the scenario's seed.
        workers: Processes to use; by default all cores, where that is quicker. Changes no result.
        events: The replications that keep their event log: "first", "all" or "none".
        out: The database to add to; by default results/NAME.sqlite. False stores nothing.
        patient_class: A subclass of PatientAgent to use for every patient.
        plugins: Classes, or files of them, that `custom` controllers name.
        progress: Whether to show a bar, when standard error is a terminal. A function is
            called in its place, with the runs done and those asked for so far.
        resume: Whether to finish the latest interrupted study in `out`, given the same arguments.
        cluster: The address of a Dask scheduler to run on, in place of this machine.
    """
    shared = Options(scenario, **options)
    return compare("run", load_arms(shared), shared)


def compare(kind: str, arms: Sequence[Arm], options: Options, **arguments: object) -> Comparison:
    """Run each arm for its scenario's replications, as one stored study."""
    with open_study(kind, arms[0].scenario.name, options, **arguments) as study:
        study.simulate((arm, range(arm.scenario.replications)) for arm in arms)
        comparison = Comparison(arms)
        study.finish(comparison, comparison.to_dict)
    return comparison
