"""Staffing targets, such as `human.service_level >= 80%`."""

import operator
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from difflib import get_close_matches

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.core.units import MINUTE_MS
from outreach_abm.scenario.cells import tidy
from outreach_abm.scenario.nodes import quote
from outreach_abm.scenario.values import UNITS_MS

MAX_LENGTH = 500
_PLACE = Place("--target")
_EXAMPLE = '"human.service_level >= 80%"'
_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_SPELLINGS = {"≥": ">=", "=>": ">=", "≤": "<=", "=<": "<="}
# A group's label may itself hold a sign, as in adherence[age >= 65=true].
_TARGET = re.compile(
    r"(?P<metric>[^<>=≥≤!\[\]]+(?:\[.*\])?) ?(?P<sign>[<>=≥≤!]+)(?P<limit>[^\[\]]*)"
)
_LIMIT = re.compile(
    r"\$?(?P<number>[-+]?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?|[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
    r"(?:e[-+]?[0-9]{1,3})?) ?(?P<unit>%|[a-z]*)"
)
_PATIENT_SHARES = ("adherence", "lapsed", "responded", "opted_out", "never_reached")
_CHANNEL_SHARES = (".service_level", ".reached_in_target", ".utilization", ".abandoned")


@dataclass(frozen=True)
class Target:
    """A limit on a metric's mean over runs. `metric` may end in `[trait=*]`, for each group."""

    metric: str
    sign: str
    limit: float
    percent: bool = False  # Whether the limit was written as one.

    def __str__(self) -> str:
        limit = f"{self.limit * 100:.12g}%" if self.percent else f"{self.limit:.12g}"
        return f"{self.metric} {self.sign} {limit}"

    @property
    def base(self) -> str:
        """The metric without its group."""
        return self.metric.partition("[")[0]

    @property
    def group(self) -> str:
        """Such as "[language=es]", or empty."""
        return self.metric[len(self.base) :]

    @property
    def channel(self) -> str:
        """Empty unless the metric is a channel's."""
        return self.base.rpartition(".")[0].removesuffix(".inbound")

    @property
    def is_share(self) -> bool:
        return self.percent or _is_share(self.base)

    @property
    def wants_more(self) -> bool:
        return self.sign.startswith(">")

    def holds(self, value: float) -> bool:
        return bool(_SIGNS[self.sign](value, self.limit))

    def expand(self, metrics: Collection[str]) -> list[Target]:
        """One target for each of a run's `metrics` that this names, or else an InputError."""
        wanted = _loose(self.metric)
        if self.metric in metrics:
            found = [self.metric]
        elif wanted.endswith("=*]"):
            found = [name for name in metrics if _loose(name).startswith(wanted[:-2])]
        else:
            found = [name for name in metrics if _loose(name) == wanted]
        if not found:
            raise InputError(
                f"there is no metric {quote(self.metric)}; {self._fix(metrics)}", _PLACE
            )
        return [replace(self, metric=name) for name in found]

    def _fix(self, metrics: Collection[str]) -> str:
        bases = [name for name in metrics if "[" not in name]
        base = next((name for name in bases if _loose(name) == _loose(self.base)), None)
        if base is None:
            longer = [name for name in bases if name.endswith(f".{_loose(self.base)}")]
            if longer:
                return f"name the channel: {', '.join(longer)}"
            return suggest(self.base, bases)
        groups = [name for name in metrics if name.startswith(f"{base}[")]
        if not any("[" in name for name in metrics):
            return "groups come from the scenario's report.by, as in report: {by: [language]}"
        if not groups:
            return f"{base} is not given by group"
        each = dict.fromkeys(f"{name.rpartition('=')[0]}=*]" for name in groups)
        trait = _loose(self.metric).rpartition("=")[0]
        labels = [name for name in groups if _loose(name).rpartition("=")[0] == trait]
        return suggest(self.metric, labels or each)


def parse_targets(texts: Sequence[str]) -> list[Target]:
    """At least one target, each once."""
    if not texts:
        raise InputError(f"give at least one, such as {_EXAMPLE}", _PLACE)
    return list(dict.fromkeys(map(parse_target, [texts] if isinstance(texts, str) else texts)))


def parse_target(text: str) -> Target:
    """Read `METRIC >= LIMIT`. Whether the metric exists is known only to `Target.expand`."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"{quote(text)} is over {MAX_LENGTH} characters; shorten it", _PLACE)

    def refusal(problem: str) -> InputError:
        return InputError(f"{quote(text)} {problem}", _PLACE)

    found = _TARGET.fullmatch(" ".join(text.split()))
    if found is None:
        raise refusal(f"is not a metric, a sign and a limit; write it in quotes, like {_EXAMPLE}")
    metric, sign = found["metric"].strip(), _SPELLINGS.get(found["sign"], found["sign"])
    if sign not in _SIGNS:
        raise refusal(f"compares with {quote(sign)}; use >=, <=, > or <")
    if re.search("[<>≥≤]", found["limit"]):
        raise refusal("has two comparisons; give each as a target of its own")
    limit = _LIMIT.fullmatch(found["limit"].strip().lower())
    if limit is None or abs(number := Decimal(limit["number"].replace(",", ""))) > 10**15:
        raise refusal("does not end in a limit; write a number such as 0.8, 80% or 2 h")
    base, unit = _loose(metric.partition("[")[0]), limit["unit"]
    if unit == "%":
        if (base == "cost" or "." in base) and not _is_share(base):
            shares = [share[1:] for share in _CHANNEL_SHARES]
            near = get_close_matches(base.rpartition(".")[2], shares, n=1, cutoff=0.75)
            fix = f'did you mean "{near[0]}"?' if near else "give a plain number"
            raise refusal(f"gives a percentage, but the metric is not a share; {fix}")
        number /= 100
    elif unit:
        if not base.endswith("_min") or unit not in UNITS_MS:
            fix = "use s, min, h or days" if base.endswith("_min") else "give a plain number"
            raise refusal(f"ends in {quote(unit)}, which is no unit of the metric; {fix}")
        number = number * Decimal(UNITS_MS[unit]) / MINUTE_MS
    if _is_share(base) and not 0 <= number <= 1:
        fix = f"write {number}% or {number / 100}" if 1 < number <= 100 else "use 0% to 100%"
        raise refusal(f"is out of range, as the metric is a share from 0 to 1; {fix}")
    return Target(metric, sign, float(number), percent=unit == "%")


def _is_share(base: str) -> bool:
    return base in _PATIENT_SHARES or base.endswith(_CHANNEL_SHARES)


def _loose(name: str) -> str:
    return tidy(name).casefold().replace(" ", "")
