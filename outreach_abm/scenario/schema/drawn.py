"""Read a distribution of numbers, of text or of durations."""

import math

import numpy as np

from outreach_abm.core.errors import InputError
from outreach_abm.scenario import distributions as d
from outreach_abm.scenario import values
from outreach_abm.scenario.cells import tidy
from outreach_abm.scenario.context import Context
from outreach_abm.scenario.nodes import Items, Node, Scalar, Section, quote, text_of, wrong
from outreach_abm.scenario.schema.base import given_keys

FAMILY_KEYS = {
    "exponential": ("mean",),
    "lognormal": ("mean", "sd"),
    "gamma": ("mean", "sd"),
    "normal": ("mean", "sd"),
    "uniform": ("low", "high"),
    "integers": ("low", "high"),
    "beta": ("a", "b"),
}
FAMILIES = (*FAMILY_KEYS, "bernoulli", "choice", "empirical")


def drawn_duration(node: Node, context: Context) -> d.Distribution:
    return _read(node, context, timed=True)


def drawn_value(node: Node, context: Context) -> d.Distribution:
    return _read(node, context, timed=False)


def _read(node: Node, context: Context, timed: bool) -> d.Distribution:
    value = values.exact_duration if timed else values.number
    if not isinstance(node, Section):
        return d.Constant(value(node, context))
    if len(node.entries) != 1:
        example = "{mean: 8 min, sd: 3 min}" if timed else "{mean: 8, sd: 3}"
        raise InputError(f"name one distribution, as in {{lognormal: {example}}}", node.place)
    ((family, body),) = node.entries.items()
    values.known(family, FAMILIES, "distribution", body.place)
    if timed and family in ("beta", "bernoulli"):
        raise InputError(f"{family} gives no duration; try lognormal or choice", body.place)
    if family == "choice":
        return _choice(body, context, timed)
    if family == "empirical":
        return _empirical(body, context, timed)
    if family == "bernoulli":
        p = given_keys(body, ["p"], ["p"])["p"] if isinstance(body, Section) else body
        values.chance(p, context)
        return d.Bernoulli(values.number(p, context))
    given = given_keys(body, FAMILY_KEYS[family], FAMILY_KEYS[family])
    if family == "beta":
        return d.Beta(values.positive(given["a"], context), values.positive(given["b"], context))
    numbers = [value(given[key], context) for key in FAMILY_KEYS[family]]
    if "mean" in given:
        return _from_moments(family, given, numbers, timed)
    low, high = numbers
    if not 0 <= high - low < math.inf:
        raise wrong(given["high"], "a value no less than low")
    if family == "uniform":
        return d.Uniform(low, high) if low < high else d.Constant(low)
    return _integers(given, low, high, timed)


def _from_moments(
    family: str, given: dict[str, Node], numbers: list[float], timed: bool
) -> d.Distribution:
    mean, sd = numbers[0], numbers[-1]
    if family != "normal" and mean <= 0:
        raise wrong(given["mean"], "a mean above 0")
    if family == "exponential":
        return d.Exponential(mean)
    if sd < 0:
        raise wrong(given["sd"], "an sd of 0 or more")
    if sd <= abs(mean) * 1e-12:
        return d.Constant(mean)
    if family == "normal":
        return (d.NormalDuration if timed else d.Normal)(mean, sd)
    if sd > mean * 1e6:
        raise wrong(given["sd"], "an sd of at most a million times the mean")
    return (d.Lognormal if family == "lognormal" else d.Gamma)(mean, sd)


def _integers(given: dict[str, Node], low: float, high: float, timed: bool) -> d.Integers:
    unit = 1
    if timed:
        words = [text_of(end, "a duration").lower() for end in given.values()]
        unit = min(
            size
            for spelling, size in values.UNITS_MS.items()
            for word in words
            if word.endswith(spelling) and not word.removesuffix(spelling)[-1:].isalpha()
        )
    for key, end in (("low", low / unit), ("high", high / unit)):
        if abs(end - round(end)) > 1e-9 or abs(end) > 2**52:
            raise wrong(given[key], "a whole number")
    return d.Integers(round(low / unit), round(high / unit), unit)


def _choice(node: Node, context: Context, timed: bool) -> d.Distribution:
    if isinstance(node, Items):
        pairs = [(Scalar(text_of(item, "a value"), item.place), 1.0) for item in node.items]
    elif isinstance(node, Section):
        pairs = [
            (Scalar(key, weight.place), values.amount(weight, context))
            for key, weight in node.entries.items()
        ]
    else:
        raise wrong(node, "values with weights, as in {en: 0.8, es: 0.2}")
    options = [option for option, _ in pairs]
    shares = values.shares([weight for _, weight in pairs], node.place)
    labels = tuple(tidy(option.text) for option in options)
    if timed:
        numbers = [values.exact_duration(option, context) for option in options]
    elif all(_is_quantity(label) for label in labels):
        numbers = [values.number(option, context) for option in options]
    elif {label.lower() for label in labels} <= {"true", "false"}:
        numbers = [float(label.lower() == "true") for label in labels]
    else:
        seen: set[str] = set()
        for option in options:
            if tidy(option.text).casefold() in seen:
                raise InputError(f"{quote(option.text)} is given twice; keep one", option.place)
            seen.add(tidy(option.text).casefold())
        return d.TextChoice(tuple(map(float, range(len(labels)))), shares, labels)
    ordered = sorted(zip(numbers, shares, strict=True))
    return d.Choice(tuple(number for number, _ in ordered), tuple(share for _, share in ordered))


def _is_quantity(label: str) -> bool:
    # A leading zero marks a code, such as a ZIP code.
    return values.is_number(label) and not (label[0] == "0" and label[1:2].isdigit())


def _empirical(node: Node, context: Context, timed: bool) -> d.Distribution:
    keys = ("file", "column", "unit") if timed else ("file", "column")
    refused = {} if timed else {"unit": "is only for durations; remove it"}
    given = given_keys(node, keys, keys, refused)
    name = values.text(given["column"], context)
    table = context.table(given["file"], [name])
    table.require(name, given["column"].place)
    numbers = table.numbers(name)
    if timed:
        numbers = numbers * float(values.unit_ms(given["unit"], context))
    bad = np.isinf(numbers) | (timed & ((numbers < 0) | (numbers > values.MAX_DURATION_MS)))
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"{quote(table.texts(name)[row])} is out of range; correct it or empty the cell",
            table.place(row, name),
        )
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if not len(distinct):
        raise InputError(
            f"column {quote(name)} has no numbers; name another", given["column"].place
        )
    return d.Choice(tuple(distinct.tolist()), tuple((counts / counts.sum()).tolist()))
