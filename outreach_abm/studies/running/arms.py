"""A study's arms: each policy under each variant."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.core.records import Flag, LogSink
from outreach_abm.model import OutreachModel
from outreach_abm.patients.agent import PatientAgent
from outreach_abm.scenario.load import load_variants
from outreach_abm.scenario.schema import Scenario
from outreach_abm.store.views import arm_key
from outreach_abm.studies.running.jobs import Analysis
from outreach_abm.studies.running.options import Options, as_sequence


@dataclass
class Arm:
    """One policy under one variant, with its results so far, by replication."""

    variant: str
    scenario: Scenario
    policy: str
    metrics: dict[int, dict[str, float | None]] = field(default_factory=dict)
    flags: dict[int, tuple[Flag, ...]] = field(default_factory=dict)
    analysis: Analysis | None = None  # Runs in the worker, and gives each run's metrics.

    @property
    def key(self) -> str:
        return arm_key(self.variant, self.policy)

    def frame(self) -> pd.DataFrame:
        """A row for each replication and a column for each metric, whichever finished first."""
        order = sorted(self.metrics)
        return pd.DataFrame([self.metrics[each] for each in order], index=order, dtype=float)


def load_arms(options: Options) -> list[Arm]:
    """Each chosen policy under each of the file's variants."""
    return arms_of(load_variants(options.scenario, changes=options.changes()), options.policies)


def arms_of(variants: Mapping[str, Scenario], policies: Sequence[str] | None) -> list[Arm]:
    """Each of `policies`, in that order, under each variant that has it; by default all."""
    chosen = list(dict.fromkeys(as_sequence(policies or ())))
    known = [name for scenario in variants.values() for name in scenario.policies]
    for name in chosen:
        if name not in known:
            raise InputError(f'no policy is named "{name}"; {suggest(name, known)}')
    arms: dict[str, Arm] = {}
    for variant, scenario in variants.items():
        for policy in chosen or scenario.policies:
            if policy in scenario.policies:
                arm = Arm(variant, scenario, policy)
                if arms.setdefault(arm.key, arm) is not arm:
                    raise InputError(f'two policies would be shown as "{arm.key}"; rename one')
    return list(arms.values())


def require_variant(arms: Sequence[Arm], variant: str | None) -> None:
    """Refuse a `--variant` that none of the arms is under."""
    variants = list(dict.fromkeys(arm.variant for arm in arms))
    if variant is not None and variant not in variants:
        fix = suggest(variant, filter(None, variants))
        raise InputError(f'no variant is named "{variant}"; {fix}', Place("--variant"))


def notices_of(arms: Iterable[Arm]) -> list[str]:
    """What loading their scenarios had to say, each thing once."""
    return list(dict.fromkeys(text for arm in arms for text in arm.scenario.notices))


def model_of(
    arm: Arm, options: Options, replication: int, log: LogSink | None = None
) -> OutreachModel:
    """For a run that a study needs in its own process, and does not store."""
    return OutreachModel(
        arm.scenario,
        arm.policy,
        replication,
        patient_class=options.patient_class or PatientAgent,
        plugins=options.loaded_plugins,
        log=log,
    )
