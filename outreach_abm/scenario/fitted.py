"""A fitted forecast as plain data: numbers in JSON, so that loading one runs no code."""

from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from scipy.special import expit

from outreach_abm.core.arrays import Floats, Ints
from outreach_abm.core.errors import InputError, Place

MAX_BYTES = 50_000_000


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Linear(_Data):
    """A missing feature counts as its `center`."""

    centers: list[float]
    weights: list[float]


class Trees(_Data):
    """The nodes of all trees. A leaf is its own children, and other nodes' children come later.

    A feature at or below its threshold goes left. `values` holds each node's mean score.
    """

    roots: list[int] = Field(min_length=1)
    features: list[int]
    thresholds: list[float]
    missing_go_left: list[bool]
    left: list[int]
    right: list[int]
    values: list[float]

    @cached_property
    def _arrays(self) -> tuple[Ints, Floats, Ints, Ints, Floats]:
        children = np.array([self.right, self.left]).T.ravel()
        parts = self.features, self.thresholds, self.missing_go_left, children, self.values
        return tuple(np.array(part) for part in parts)  # type: ignore[return-value]

    def descend(self, table: Floats, contributions: Floats | None = None) -> Floats:
        """Each column's score. A split's change in mean score is credited to its feature."""
        features, thresholds, missing_go_left, children, values = self._arrays
        cells, count = table.ravel(), table.shape[1]
        nodes = np.repeat(np.array(self.roots)[:, None], count, axis=1)
        while True:
            places = (features * count).take(nodes) + np.arange(count)
            seen = cells.take(places)
            goes_left = seen <= thresholds.take(nodes)
            goes_left |= np.isnan(seen) & missing_go_left.take(nodes)
            below = children.take(2 * nodes + goes_left)
            if contributions is not None:
                gains = values.take(below) - values.take(nodes)
                contributions.ravel()[:] += np.bincount(places.ravel(), gains.ravel(), table.size)
            nodes = below
            if (children[::2] == np.arange(len(values))).take(nodes).all():
                scores: Floats = values.take(nodes).sum(axis=0)
                return scores


class FittedModel(_Data):
    """The chance of a lapse is `expit(intercept + slope * score)`.

    Tables have a row for each of `features`, and a column for each forecast.
    """

    format: Literal["outreach-abm forecast 1"] = "outreach-abm forecast 1"
    window_min: float
    lead_min: float
    features: list[str] = Field(min_length=1)
    sources: list[str]  # What each feature summarizes, such as a survey's item.
    scorer: Linear | Trees
    intercept: float
    slope: float

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        scorer, count = self.scorer, len(self.features)
        if isinstance(scorer, Linear):
            is_whole = len(scorer.centers) == len(scorer.weights) == count
        else:
            nodes = len(scorer.values)
            parts = scorer.features, scorer.thresholds, scorer.missing_go_left
            is_whole = (
                all(len(part) == nodes for part in (*parts, scorer.left, scorer.right))
                and all(0 <= feature < count for feature in scorer.features)
                and all(0 <= root < nodes for root in scorer.roots)
                and all(
                    left == node == right or (node < left < nodes and node < right < nodes)
                    for node, (left, right) in enumerate(
                        zip(scorer.left, scorer.right, strict=True)
                    )
                )
            )
        if not is_whole or len(self.sources) != count:
            raise ValueError("its parts do not fit together")
        return self

    def chance(self, table: Floats) -> Floats:
        if isinstance(self.scorer, Trees):
            scores = self.scorer.descend(table)
        else:
            scores = _linear_parts(self.scorer, table).sum(axis=0)
        chances: Floats = expit(self.intercept + self.slope * scores)
        return chances

    def contributions(self, table: Floats) -> Floats:
        """What each feature adds to each forecast's log odds, against an average forecast."""
        if isinstance(self.scorer, Linear):
            return self.slope * _linear_parts(self.scorer, table)
        parts = np.zeros(table.shape)
        self.scorer.descend(table, parts)
        return self.slope * parts

    def by_source(self, contributions: Floats) -> dict[str, Floats]:
        """The contributions of each source's features, added up."""
        sources = np.array(self.sources)
        return {s: contributions[sources == s].sum(axis=0) for s in dict.fromkeys(self.sources)}


def _linear_parts(linear: Linear, table: Floats) -> Floats:
    centered = np.nan_to_num(table - np.array(linear.centers)[:, None])
    parts: Floats = centered * np.array(linear.weights)[:, None]
    return parts


def read_model(path: Path) -> tuple[FittedModel, bytes]:
    """The model in a file, and the file's bytes."""
    fix = "save one with `outreach predict --save FILE`"
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"this is too large for a model; {fix}", Place(str(path)))
    data = path.read_bytes()
    try:
        return FittedModel.model_validate_json(data), data
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
        raise InputError(f"this is not a model ({problem}); {fix}", Place(str(path))) from None
