"""Policies side by side: what `run` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Final, TypedDict

import pandas as pd

from outreach_abm.analysis.equity import Gap, gaps
from outreach_abm.analysis.intervals import Estimates, estimates, paired_differences
from outreach_abm.core.errors import InputError
from outreach_abm.core.tabular import Tabular
from outreach_abm.store.reader import read_view
from outreach_abm.studies.running.arms import Arm, notices_of

_GAP_NAMES: Final = ("metric", "by", "group", "reference", "against", "verdict")


class RaisedFlag(TypedDict):
    """A flag that `replications` out of `of` raised, in the words of the first."""

    kind: str
    channel: str
    message: str
    replications: int
    of: int


@dataclass(repr=False)
class Comparison(Tabular):
    """Every policy under every variant. Intervals are 95%, and NaN or None is undefined."""

    arms: Sequence[Arm]
    database: Path | None = None
    study: int | None = None  # Its number in the database.
    _frames: dict[str, pd.DataFrame] = field(init=False)

    def __post_init__(self) -> None:
        self._frames = {arm.key: arm.frame() for arm in self.arms}

    def __repr__(self) -> str:
        return f"Comparison({', '.join(self._frames)}; database={self.database})"

    @property
    def summary(self) -> pd.DataFrame:
        """variant, policy, metric, mean, low, high."""
        return self._tidy(self.means)

    @property
    def differences(self) -> pd.DataFrame:
        """Like `summary`, for each policy less the very first."""
        return self._tidy(self.against_first)

    @property
    def differences_within_variant(self) -> pd.DataFrame:
        """Like `summary`, for each policy less the first of its own variant."""
        return self._tidy(self.against_first_in_variant)

    @property
    def equity(self) -> pd.DataFrame:
        """A row for each policy, metric and group of `report.by`: see `analysis.equity.Gap`.

        An estimate `x` has the columns x, x_low and x_high.
        """
        rows = [
            (
                arm.variant,
                arm.policy,
                *(gap[name] for name in _GAP_NAMES),
                *gap["gap"].values(),
                *gap["change"].values(),
            )
            for arm in self.arms
            for gap in self.gaps[arm.key]
        ]
        numbers = [name + end for name in ("gap", "change") for end in ("", "_low", "_high")]
        frame = pd.DataFrame(rows, columns=["variant", "policy", *_GAP_NAMES, *numbers])
        return frame.astype(dict.fromkeys(numbers, float))

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each run, indexed by variant, policy and replication."""
        frames = {(arm.variant, arm.policy): self._frames[arm.key] for arm in self.arms}
        return pd.concat(frames, names=["variant", "policy", "replication"]).sort_index()

    @property
    def flags(self) -> pd.DataFrame:
        """variant, policy, kind, channel, message, and in how many `replications` `of` all."""
        rows = [
            {"variant": arm.variant, "policy": arm.policy, **flag}
            for arm in self.arms
            for flag in self.raised[arm.key]
        ]
        return pd.DataFrame(rows, columns=["variant", "policy", *RaisedFlag.__annotations__])

    @property
    def oracles(self) -> list[str]:
        """The policies that read hidden state, which no real program could."""
        return [arm.key for arm in self.arms if arm.scenario.is_oracle(arm.policy)]

    @property
    def notices(self) -> list[str]:
        """What loading the scenario had to say, such as roster rows that were left out."""
        return notices_of(self.arms)

    def view(self, name: str, **equal_to: str | int) -> pd.DataFrame:
        """This study's rows of a database view: `view("contacts", policy="stepped")`."""
        if self.database is None or self.study is None:
            raise InputError("this study was not stored; run it again without out=False")
        return read_view(self.database, name, study=self.study, **equal_to)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        has_variants = any(arm.variant for arm in self.arms)
        within = {"differences_within_variant": self.against_first_in_variant}
        return {
            "database": None if self.database is None else str(self.database),
            "study": self.study,
            "policies": self.means,
            "differences": self.against_first,
            **(within if has_variants else {}),
            "equity": self.gaps,
            "flags": self.raised,
            "oracles": self.oracles,
            "notices": self.notices,
        }

    @cached_property
    def means(self) -> dict[str, Estimates]:
        return {key: estimates(frame) for key, frame in self._frames.items()}

    @cached_property
    def against_first(self) -> dict[str, Estimates]:
        return {arm.key: self._paired(arm, self.arms[0]) for arm in self.arms[1:]}

    @cached_property
    def first_in_variant(self) -> dict[str, Arm]:
        return {arm.variant: arm for arm in reversed(self.arms)}

    @cached_property
    def against_first_in_variant(self) -> dict[str, Estimates]:
        pairs = [(arm, self.first_in_variant[arm.variant]) for arm in self.arms]
        return {arm.key: self._paired(arm, first) for arm, first in pairs if arm is not first}

    @cached_property
    def gaps(self) -> dict[str, list[Gap]]:
        """Changes are from the first policy of the variant, or for that one, the very first."""
        found = {}
        for arm in self.arms:
            first = self.first_in_variant[arm.variant]
            first = self.arms[0] if arm is first else first
            baseline = None if arm is first else (first.key, self._frames[first.key])
            groupings = list(arm.scenario.report.by)
            found[arm.key] = list(gaps(self._frames[arm.key], groupings, baseline))
        return found

    @cached_property
    def raised(self) -> dict[str, list[RaisedFlag]]:
        return {arm.key: count_flags(arm) for arm in self.arms}

    def _paired(self, arm: Arm, baseline: Arm) -> Estimates:
        return paired_differences(self._frames[arm.key], self._frames[baseline.key])

    def _tidy(self, by_key: Mapping[str, Estimates]) -> pd.DataFrame:
        rows = [
            {"variant": arm.variant, "policy": arm.policy, "metric": metric, **estimate}
            for arm in self.arms
            for metric, estimate in by_key.get(arm.key, {}).items()
        ]
        numbers = dict.fromkeys(("mean", "low", "high"), float)
        return pd.DataFrame(rows, columns=["variant", "policy", "metric", *numbers]).astype(numbers)

    def _tables(self) -> dict[str, pd.DataFrame]:
        """A column for each policy, since the long form would run to hundreds of rows."""
        parts = {"summary": self.means, "differences": self.against_first}
        return {
            title: pd.concat({k: pd.DataFrame(v, dtype=float).T for k, v in part.items()}, axis=1)
            for title, part in parts.items()
            if part
        }


def count_flags(arm: Arm) -> list[RaisedFlag]:
    messages: dict[tuple[str, str], dict[int, str]] = {}
    for replication, flags in sorted(arm.flags.items()):
        for flag in flags:
            messages.setdefault((flag.kind, flag.channel), {}).setdefault(replication, flag.message)
    return [
        RaisedFlag(
            kind=kind,
            channel=channel,
            message=texts[min(texts)],
            replications=len(texts),
            of=len(arm.flags),
        )
        for (kind, channel), texts in messages.items()
    ]
