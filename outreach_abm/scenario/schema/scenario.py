"""The top level of a scenario."""

from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, ClassVar

from pydantic import Field

from outreach_abm.core.errors import InputError
from outreach_abm.core.units import DAY_MS, MINUTE_MS
from outreach_abm.scenario import times, values
from outreach_abm.scenario.context import DEFAULT_START, Context
from outreach_abm.scenario.nodes import Node, wrong
from outreach_abm.scenario.roster import Roster
from outreach_abm.scenario.schema import fields as f
from outreach_abm.scenario.schema.actions import Action, Scheduled
from outreach_abm.scenario.schema.base import DERIVED, Settings, reads
from outreach_abm.scenario.schema.channels import Channel, Limit, read_channel
from outreach_abm.scenario.schema.patients import Patients, Population
from outreach_abm.scenario.schema.policies import Controller, PatientModel, read_policy
from outreach_abm.scenario.schema.surveys import Forecast

MAX_DAYS = 36_525
read_days = values.whole(1, MAX_DAYS)


def _step(node: Node, context: Context) -> int:
    step_ms = values.duration(node, context)
    if step_ms < MINUTE_MS or DAY_MS % step_ms:
        raise wrong(node, 'a step of 1 min or more that divides a day, such as "1 h" or "1 day"')
    return step_ms


def _warmup(node: Node, context: Context) -> int:
    warmup_ms = values.duration(node, context)
    if warmup_ms >= context.days * DAY_MS:
        raise InputError(
            f"a warmup of {warmup_ms / DAY_MS:g} days leaves nothing of the run's {context.days}; "
            'shorten it, or raise "days"',
            node.place,
        )
    return warmup_ms


def _name(node: Node, context: Context) -> str:
    name = values.text(node, context)
    if "/" in name or "\\" in name or len(name.encode(errors="replace")) > 200:
        raise wrong(node, "a short name with no slash, since it names the results file")
    return name


def _policies(node: Node, context: Context) -> dict[str, tuple[Controller, ...]]:
    if not (policies := values.named(read_policy)(node, context)):
        raise InputError('there is no policy; add one, such as "usual: {kind: none}"', node.place)
    return policies


class Report(Settings):
    """`by` maps each grouping's label to its expression."""

    by: f.Labeled = Field({})


class Scenario(Settings):
    """A valid scenario. It can be pickled, and needs no file once loaded."""

    other_keys: ClassVar[tuple[str, ...]] = ("variants",)
    refused: ClassVar[Mapping[str, str]] = {"surveys": 'goes under "patients"; indent it there'}

    name: Annotated[str, reads(_name)] = "scenario"
    start: Annotated[date, reads(times.calendar_date)] = DEFAULT_START
    days: Annotated[int, reads(read_days)]
    warmup_ms: Annotated[int, reads(_warmup)] = Field(0, alias="warmup")
    step_ms: Annotated[int, reads(_step)] = Field(DAY_MS, alias="step")
    replications: Annotated[int, reads(values.whole(1, 1_000_000))] = 10
    seed: Annotated[int, reads(values.whole(0, 2**63 - 1))] = 1
    parameters: Annotated[dict[str, float], reads(values.named(values.number))] = Field({})
    population: Annotated[Population | None, reads(Population.read)] = None
    patients: Annotated[Patients, reads(Patients.read)] = Patients()
    channels: Annotated[dict[str, Channel], reads(values.named(read_channel))] = Field({})
    limits: Annotated[tuple[Limit, ...], reads(values.listed(Limit.read))] = ()
    actions: Annotated[dict[str, Action], reads(values.named(Action.read))] = Field({})
    scheduled: Annotated[tuple[Scheduled, ...], reads(values.listed(Scheduled.read))] = ()
    policies: Annotated[dict[str, tuple[Controller, ...]], reads(_policies)]
    models: Annotated[dict[str, Forecast], reads(values.named(Forecast.read))] = Field({})
    outcomes: f.Formulas = Field({})
    report: Annotated[Report, reads(Report.read)] = Report()

    variant: Annotated[str, DERIVED] = ""
    roster: Annotated[Roster | None, DERIVED] = None
    # The document after every change, as JSON data.
    resolved: Annotated[dict[str, Any], DERIVED] = Field({})
    # The SHA-256 of each input file, by its name as written.
    digests: Annotated[dict[str, str], DERIVED] = Field({})
    notices: Annotated[tuple[str, ...], DERIVED] = ()

    @property
    def patient_model(self) -> PatientModel:
        return PatientModel(self.patients, self.actions, self.channels)

    @property
    def most_patients(self) -> int:
        if self.population is not None and self.population.size is not None:
            return self.population.size
        return 0 if self.roster is None else len(self.roster)

    def is_oracle(self, policy: str) -> bool:
        """Whether the policy may read hidden state."""
        return any(controller.oracle for controller in self.policies[policy])
