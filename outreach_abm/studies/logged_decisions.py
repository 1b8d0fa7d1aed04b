"""Logged decisions in one form, from a run in a results file or from a user's own table."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outreach_abm.core.arrays import Categories, Column, Floats, Ints
from outreach_abm.core.draws import Draws
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.core.records import LEAST_CHANCE
from outreach_abm.core.units import DAY_MS, MINUTE_MS
from outreach_abm.scenario import cells
from outreach_abm.scenario.binding import Binding, column_name
from outreach_abm.scenario.evaluation import Compiled, Frame, compile_expression
from outreach_abm.scenario.expressions import Expression, Node, Reference, parse_expression
from outreach_abm.scenario.tables import read_table
from outreach_abm.scenario.usage import Use
from outreach_abm.store.logged_run import LoggedRun


def expression_of(text: str, option: str) -> Expression:
    expression = parse_expression(text, Place(option), {})
    if expression.draws:
        raise expression.error("nothing may be drawn; for chances, write weights such as a=1,b=3")
    return expression


def action_key(name: str) -> str:
    """The same text for every spelling of an action: Call and call, or yes, 1 and 1.0."""
    name = cells.tidy(name).casefold()
    readings = cells.YES_NO.get(name), cells.read_number(name, "."), cells.read_number(name, ",")
    for number in readings:
        if number is not None:
            return f"{number:.15g}"
    return name


@dataclass
class Decisions:
    """Equally long columns, with a row for each decision."""

    source: dict[str, Any]
    patient: Categories
    action: Categories
    probability: Floats  # Of the action that was chosen.
    reward: Floats
    has: Callable[[str], bool]
    compile: Callable[[Expression, Use], Compiled]
    place: Callable[[int, str], Place]  # Of a row's patient, action or probability.
    results: set[str]  # Columns that come with or after the choice, by `cells.name_key`.
    # For each action, 1 where it had a real chance, 0 where it had not, and NaN if unknown.
    possible: dict[str, Floats] = field(default_factory=dict)
    context: dict[str, Column] = field(default_factory=dict)
    day: Ints | None = None  # Only a run has days.
    is_date: Callable[[str], bool] = lambda name: False

    @property
    def frame(self) -> Frame:
        return Frame(np.arange(len(self.action)), everybody=True)

    def before(self, expression: Expression, use: Use) -> Compiled:
        """An expression that may read only what was known before the choice."""
        for name in map(column_name, expression.references):
            if cells.name_key(name) in self.results:
                raise expression.error(
                    f"{name} was not known before the choice, so it would bias the answer; "
                    "use only what was"
                )
        return self.compile(expression, use)


def from_table(
    path: Path,
    names: Mapping[str, str],
    reward: str,
    chances: Mapping[str, str],
    others: Sequence[str],
) -> Decisions:
    """`names` gives the columns for id, action and probability. `others` may be asked for later."""
    expect = [*names.values(), reward, *chances.values(), *others]
    table = read_table(path, Place(str(path)), expect)
    for option, name in names.items():
        table.require(name, Place(f"--{option}"))
    binding = Binding(table)
    results = [names["action"], names["probability"]]
    if table.has(reward):
        rewards = table.numbers(reward)
        results.append(reward)
    else:
        expression = expression_of(reward, "--reward")
        rewards = binding.compile(expression, "number").numbers(binding.frame)
        if len(expression.references) == 1:
            results.append(column_name(expression.references[0]))
    possible = {}
    for action, name in chances.items():
        table.require(name, Place("--chance"))
        chance = table.numbers(name)
        if len(wrong := np.flatnonzero(~((chance >= 0) & (chance <= 1)))):
            raise InputError("give a chance from 0 to 1", table.place(int(wrong[0]), name))
        possible[action] = (chance >= LEAST_CHANCE).astype(np.float64)
    return Decisions(
        {"file": str(path)},
        table.categories(names["id"]),
        table.verbatim(names["action"]),
        table.numbers(names["probability"]),
        rewards,
        table.has,
        binding.compile,
        lambda row, role: table.place(row, names[role]),
        set(map(cells.name_key, results)),
        possible,
        is_date=lambda name: table.kind(name) == "date",
    )


def from_run(
    run: LoggedRun, controller: str | None, reward: str | None, option: str = "--reward"
) -> Decisions:
    """`reward` is an expression to use in place of the logged one, as given by `option`."""
    rows, recorded = run.decisions(controller)
    name, place = rows["controller"][0], Place(str(run.path))
    if rows["probability"].isna().any():
        raise InputError(
            f'"{name}" logged no chances for its choices; choose a controller that randomizes, '
            "or in a class of your own return each probability",
            place,
        )
    if reward is None and rows["reward"].isna().all():
        raise InputError(
            f'"{name}" logged no reward; give the controller "reward", with an "after" that ends '
            "within the run, and run it again",
            place,
        )
    patient = rows["patient"].to_numpy()
    traits, outcomes = (_columns(each.loc[patient]) for each in run.patients())
    context = traits | _columns(recorded)
    day = (rows["time_min"].to_numpy() // (DAY_MS // MINUTE_MS)).astype(np.int64)
    results = outcomes | _columns(rows[["action", "probability", "reward"]])
    results = {label: column for label, column in results.items() if label not in context}
    clock = _columns(rows[["patient", "time_min", "stage"]].assign(day=day))
    columns = _RunColumns(clock | results | context)
    decisions = Decisions(
        {"file": str(run.path), **run.key, "controller": name},
        _categories(rows["patient"]),
        _categories(rows["action"]),
        rows["probability"].to_numpy(np.float64),
        rows["reward"].to_numpy(np.float64),
        columns.columns.__contains__,
        columns.compile,
        lambda row, role: place,
        set(map(cells.name_key, results)) - set(map(cells.name_key, context)),
        context=context,
        day=day,
    )
    if reward is not None:
        read = columns.compile(expression_of(reward, option), "number")
        decisions.reward = read.numbers(decisions.frame)
    lists = _categories(rows["possible"])
    sets = [json.loads(text) if text else None for text in lists.labels]
    for action in {*decisions.action.labels, *(a for each in sets for a in each or ())}:
        could = [np.nan if each is None else action in each for each in sets]
        decisions.possible[action] = np.array(could, np.float64)[lists.codes]
    return decisions


class _RunColumns:
    """A value that was recorded under its own text, such as adherence(7), is read by that text."""

    def __init__(self, columns: dict[str, Column]) -> None:
        self.columns = columns
        self._labels: dict[Node, str] = {}
        for label in columns:
            with suppress(InputError):
                if (parsed := parse_expression(label, Place(), {})).references:
                    self._labels[parsed.tree] = label

    def compile(self, expression: Expression, use: Use) -> Compiled:
        def resolve(node: Node) -> Node:
            if node in self._labels:
                return Node("reference", value=Reference(self._labels[node]))
            if node.kind != "reference":
                return node._replace(children=tuple(map(resolve, node.children)))
            name, args = node.value
            name = str(args[0]) if name == "col" and args else name
            if name not in self.columns or (args and node.value.name != "col"):
                raise expression.error(
                    f"the log does not hold this {name}; {suggest(name, self.columns)} "
                    '(the controller\'s "record" saves more)'
                )
            return Node("reference", value=Reference(name))

        resolved = replace(expression, tree=resolve(expression.tree))
        return compile_expression(
            resolved, lambda ref: lambda _: self.columns[ref.name], Draws(0, 0)
        )


def _categories(values: pd.Series[Any]) -> Categories:
    codes, labels = pd.factorize(values)
    texts = tuple(map(str, labels))
    if (codes < 0).any() and "" not in texts:
        texts += ("",)
    return Categories(np.where(codes < 0, texts.index("") if "" in texts else 0, codes), texts)


def _columns(table: pd.DataFrame) -> dict[str, Column]:
    return {
        str(name): _categories(values)
        if pd.api.types.infer_dtype(values) == "string"
        else values.to_numpy(np.float64, na_value=np.nan)
        for name, values in table.items()
    }
