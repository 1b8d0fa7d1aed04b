"""Check the names that a scenario defines, and every name that its expressions use."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.scenario.distributions import TextChoice
from outreach_abm.scenario.expressions import Expression, Reference
from outreach_abm.scenario.nodes import Node, entries_at, quote
from outreach_abm.scenario.schema import NO_ACTION, CallChannel, Drift, Population, Scenario, Staged
from outreach_abm.scenario.schema.base import Settings
from outreach_abm.scenario.vocabulary import RESERVED, TRUTHS, VOCABULARY

_METRICS = (
    "patients",
    "adherence",
    "lapsed",
    "responded",
    "opted_out",
    "never_reached",
    "cost",
    "dropped_out",
    "follow_up_unfinished",
)
# The `patients` view has these beside a column for each trait and outcome.
_COLUMNS = ("patient", "id", "study", "variant", "policy", "replication")
_DOSES = ("missed_days", "adherence", "adherence_after")
_LAPSES = ("lapsed", "lapses", "days_since_lapse")
_SURVEYS = ("mean_answer", "missed_surveys", "days_since_survey")
_REPORTS = ("reported_lapses", "days_since_reported_lapse")


def check_name(name: str, kind: str, place: Place) -> None:
    """Refuse a name that could not stand in an expression."""
    if not name.isidentifier():
        fix = "use letters, digits and _, starting with a letter"
        raise InputError(f"{quote(name)} cannot name a {kind}; {fix}", place)
    if name in RESERVED or name.casefold() in TRUTHS:
        raise InputError(f"{quote(name)} is a built-in name; rename this {kind}", place)


def check_names(scenario: Scenario, document: Node) -> None:
    """Refuse a name that is reserved, or that means two things."""
    kinds: dict[str, str] = dict.fromkeys(scenario.parameters, "parameter")
    has_stages = any(isinstance(c, Staged) for each in scenario.policies.values() for c in each)
    columns = dict.fromkeys(_COLUMNS, "a column of the results")
    for kind, keys in (
        ("trait", ("population", "traits")),
        ("hidden value", ("patients", "hidden")),
        ("state variable", ("patients", "state")),
        ("outcome", ("outcomes",)),
        ("model", ("models",)),
    ):
        for name, node in entries_at(document, *keys).items():
            place = node.place
            if kind == "outcome" and name in _METRICS:
                raise InputError(f"{quote(name)} is a built-in metric; rename this outcome", place)
            check_name(name, kind, place)
            if name in kinds:
                raise InputError(f"{quote(name)} is also a {kinds[name]}; rename one", place)
            kinds[name] = kind
            if kind in ("trait", "outcome"):
                # SQLite's column names ignore letter case.
                clash = columns.get(name.lower())
                if has_stages and re.fullmatch(r"(stage|responded|probability)\d+", name.lower()):
                    clash = "a column that a stage fills"
                if clash:
                    raise InputError(f"{quote(name)} clashes with {clash}; rename it", place)
                columns[name.lower()] = f"{kind} {quote(name)}"
    for survey in scenario.patients.surveys.values():
        for name, item in survey.items.items():
            check_name(name, "survey item", item.place)
            if name in kinds:
                raise InputError(f"{quote(name)} is also a {kinds[name]}; rename one", item.place)
            kinds[name] = "survey item"
    for name, action in scenario.actions.items():
        if name.lower() == NO_ACTION:
            raise InputError('"none" means no action; rename this one', action.place)
    for name, channel in scenario.channels.items():
        if set(name) & set(".[]"):
            raise InputError("a channel's name starts its metrics; leave out . [ ]", channel.place)


def check_population(population: Population, parameters: Collection[str]) -> None:
    """Traits may name earlier traits, `patient` and columns. The roster checks its own columns."""
    earlier = {"patient": None} | dict.fromkeys(parameters)
    allowed = "earlier traits, parameters, patient and the columns of a roster"
    entries = [("", population.where), ("", population.joins), *population.traits.items()]
    for trait, expression in entries:
        if isinstance(expression, Expression):
            for name, args in expression.references:
                word = VOCABULARY.get(name)
                column = word.access == "roster" if word and args is not None else args is None
                if name in earlier or (column and population.file):
                    continue
                if word and word.access == "roster":
                    raise expression.error(f'{name} reads a roster; add "file" to population')
                if word or name in population.traits:
                    raise expression.error(f"{name} is not known yet; name only {allowed}")
                fix = suggest(name, earlier)
                if expression.text == name and not fix.startswith("did"):
                    fix = f"for text, write \"'{name}'\""
                raise expression.error(f'"{name}" is unknown; {fix}')
        if trait:
            earlier[trait] = None


def expressions_in(part: object) -> Iterator[Expression]:
    if isinstance(part, Expression):
        yield part
    elif isinstance(part, Settings):
        yield from expressions_in(vars(part))
    elif isinstance(part, dict | tuple):
        for inner in part.values() if isinstance(part, dict) else part:
            if not isinstance(inner, int | float | str):
                yield from expressions_in(inner)


def check_expressions(scenario: Scenario) -> None:
    """Every name outside `population` exists, has a meaning, and may be read where it stands."""
    scope = _Scope.of(scenario)
    parts = (
        "patients",
        "channels",
        "actions",
        "scheduled",
        "policies",
        "outcomes",
        "report",
        "models",
    )
    for expression in expressions_in(tuple(getattr(scenario, part) for part in parts)):
        for reference in expression.references:
            scope.check(reference, expression)
        if scenario.roster:
            # Only these take text; everywhere else a stray cell is named by its line.
            keys = expression.place.key.split(".")
            takes_text = keys[0] == "report" or keys[-1] == "needs" or "record" in keys
            scenario.roster.check_use(expression, "result" if takes_text else "number")
    for expression in expressions_in((scenario.population, *(getattr(scenario, p) for p in parts))):
        _check_texts(expression, scope.choices)

    observed: list[object] = [action.cancel_when for action in scenario.actions.values()]
    for channel in scenario.channels.values():
        observed.append(channel.eligible)
        if isinstance(channel, CallChannel):
            observed.append(channel.needs)
            _allow(channel.absent, ("day", "weekday"), "is not about a shift; use day or weekday")
    seen = scope.names - scope.hidden
    _allow(tuple(observed), seen, "is hidden, so a program cannot see it; use what is observed")
    for controllers in scenario.policies.values():
        plain = tuple(controller for controller in controllers if not controller.oracle)
        _allow(plain, seen, 'is hidden from a policy; use what is observed, or add "oracle: true"')
    _allow(
        scenario.report,
        scope.fixed,
        "changes during the run; group by traits or by hidden values that are drawn once",
    )
    _allow(scenario.models, scope.fixed, "changes during the run; name traits")
    forecasts = {*scenario.models, "top_risk"}
    _allow(scenario.patients, scope.names - forecasts, "is a forecast, which patients cannot see")
    _check_starts(scenario, scope.names)


def _check_starts(scenario: Scenario, names: frozenset[str]) -> None:
    """What is taken at the start cannot read what is taken after it."""
    patients = scenario.patients
    ready = set(names - {*patients.state, "has", "reports"})
    later = "is not set yet at the start; name traits, hidden values or earlier state"
    if patients.barriers and patients.barriers.profiles:
        ready |= {"has", "reports"}
    for name, state in patients.state.items():
        _allow(state.start, ready, later)
        ready.add(name)
    if patients.barriers:
        _allow(patients.barriers.has, ready, later)
        _allow(patients.barriers.reports, ready | {"has"}, later)


def _items(scenario: Scenario) -> list[str]:
    return [item for survey in scenario.patients.surveys.values() for item in survey.items]


def _allow(part: object, names: Collection[str], problem: str) -> None:
    for expression in expressions_in(part):
        for name, _ in expression.references:
            if name not in names:
                raise expression.error(f"{name} {problem}")


def _check_texts(expression: Expression, choices: Mapping[str, tuple[str, ...]]) -> None:
    """A comparison with a value that a `choice` never gives is a slip that no run would show."""
    for node in expression.tree.walk():
        if node.kind not in ("Eq", "NotEq", "In"):
            continue
        sides = node.children
        for side in sides[:1] if node.kind == "In" else sides:
            if side.kind != "reference" or side.value.name not in choices:
                continue
            name = side.value.name
            labels = {label.casefold() for label in choices[name]}
            for value in (other.value for other in sides if other.kind == "literal"):
                if not isinstance(value, str):
                    raise expression.error(f"{name} is text; compare it with a value in quotes")
                if value.casefold() not in labels:
                    fix = suggest(value, choices[name])
                    raise expression.error(f"{name} is never {quote(value)}; {fix}")


@dataclass(frozen=True)
class _Scope:
    scenario: Scenario
    names: frozenset[str]
    hidden: frozenset[str]
    fixed: frozenset[str]  # The same throughout a run.
    lacking: dict[str, str]  # Built-in names, and the section that would give each a meaning.
    choices: dict[str, tuple[str, ...]]

    @classmethod
    def of(cls, scenario: Scenario) -> _Scope:
        patients = scenario.patients
        traits = scenario.population.traits if scenario.population else {}
        once = {name: v for name, v in patients.hidden.items() if not isinstance(v, Drift)}
        lacking: dict[str, str] = {}
        for present, names, section in (
            (patients.fatigue, ("fatigue",), "patients.fatigue"),
            (patients.lapse, (*_LAPSES, *_REPORTS), "patients.lapse"),
            (patients.surveys, (*_SURVEYS, *_REPORTS), "patients.surveys"),
            (patients.barriers, ("has", "reports"), "patients.barriers"),
            (patients.barriers or patients.lapse, _DOSES, "patients.barriers or patients.lapse"),
        ):
            if not present:
                lacking |= dict.fromkeys(names, section)
        words = {name: word for name, word in VOCABULARY.items() if word.access != "roster"}
        hidden = [name for name, word in words.items() if word.access == "hidden"]
        hidden += [name for name, state in patients.state.items() if not state.observed]
        drawn = {**traits, **once}
        return cls(
            scenario,
            names=frozenset(
                [
                    *words,
                    *traits,
                    *patients.hidden,
                    *patients.state,
                    *_items(scenario),
                    *scenario.models,
                ]
            ),
            hidden=frozenset([*hidden, *patients.hidden]),
            fixed=frozenset(["patient", *drawn]),
            lacking=lacking,
            choices={name: v.labels for name, v in drawn.items() if isinstance(v, TextChoice)},
        )

    def check(self, reference: Reference, expression: Expression) -> None:
        name, args = reference
        word = VOCABULARY.get(name)
        if word and word.access == "roster":
            raise expression.error(f"{name} reads the roster; use it in a trait, and name that")
        if name not in self.names:
            raise expression.error(f'"{name}" is unknown; {self._fix(name)}')
        if name in self.lacking:
            raise expression.error(f"{name} has no meaning here; add {self.lacking[name]}")
        if word is None or word.args is None:
            return
        if args is None:
            raise expression.error(f"{name} needs arguments; write {word.example}")
        kinds = [kind for kind in word.args if kind != "expression"]
        for kind, argument in zip(kinds, args, strict=True):
            if isinstance(argument, str):
                self._check_argument(kind, argument, expression)

    def _fix(self, name: str) -> str:
        scenario = self.scenario
        for trait, labels in self.choices.items():
            if name in labels:
                return f"to compare {trait} with text, write '{name}' in quotes"
        if name in scenario.outcomes:
            return "an outcome cannot be named, so repeat its expression"
        fix = suggest(name, sorted({*self.names, *scenario.parameters} - self.lacking.keys()))
        if fix.startswith("did"):
            return fix
        if scenario.roster is not None:
            return "to use a roster's column, name it under population.traits"
        return "define it under parameters, population.traits or patients"

    def _check_argument(self, kind: str, name: str, expression: Expression) -> None:
        actions, channels = self.scenario.actions, self.scenario.channels
        barriers = self.scenario.patients.barriers
        valid: Collection[str] = {
            "action": [*actions],
            "channel": [*channels],
            "action_or_channel": [*actions, *channels],
            "barrier": [*barriers.names] if barriers else [],
            "item": _items(self.scenario),
            "model": [name for name, model in self.scenario.models.items() if model.fitted],
        }[kind]
        if name not in valid:
            what = "fitted model" if kind == "model" else kind.replace("_", " ")
            raise expression.error(f"there is no {what} {quote(name)}; {suggest(name, valid)}")
        if kind == "action_or_channel" and name in actions and name in channels:
            carried = [other for other, action in actions.items() if action.channel == name]
            if carried != [name]:
                raise expression.error(f"{quote(name)} is an action and a channel; rename one")
