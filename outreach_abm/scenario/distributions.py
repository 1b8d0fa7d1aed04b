"""Distributions, each drawn by turning a uniform number into its quantile."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outreach_abm.core.arrays import Categories, Column, Floats, Ints


class Distribution(ABC):
    """Durations are in milliseconds, and never negative."""

    @abstractmethod
    def quantile(self, u: Floats) -> Floats:
        """The value for each number strictly between 0 and 1. It never falls as `u` rises."""

    @property
    @abstractmethod
    def mean(self) -> float: ...

    @property
    def constant(self) -> float | None:
        """The only value, if there is no need to draw."""
        return None

    def column(self, u: Floats) -> Column:
        return self.quantile(u)


@dataclass(frozen=True)
class Constant(Distribution):
    value: float

    def quantile(self, u: Floats) -> Floats:
        return np.full(u.shape, self.value, dtype=np.float64)

    @property
    def mean(self) -> float:
        return self.value

    @property
    def constant(self) -> float:
        return self.value


@dataclass(frozen=True)
class Exponential(Distribution):
    scale: float

    def quantile(self, u: Floats) -> Floats:
        return -self.scale * np.log1p(-u)

    @property
    def mean(self) -> float:
        return self.scale


@dataclass(frozen=True)
class Lognormal(Distribution):
    """`average` and `sd` are those of the value, not of its log."""

    average: float
    sd: float

    def quantile(self, u: Floats) -> Floats:
        from scipy.special import ndtri

        variance = math.log1p((self.sd / self.average) ** 2)
        return self.average * np.exp(math.sqrt(variance) * ndtri(u) - variance / 2)

    @property
    def mean(self) -> float:
        return self.average


@dataclass(frozen=True)
class Gamma(Distribution):
    average: float
    sd: float

    def quantile(self, u: Floats) -> Floats:
        from scipy.special import gammaincinv

        shape = (self.average / self.sd) ** 2
        return np.asarray(gammaincinv(shape, u) * (self.average / shape), np.float64)

    @property
    def mean(self) -> float:
        return self.average


@dataclass(frozen=True)
class Normal(Distribution):
    center: float
    sd: float

    def quantile(self, u: Floats) -> Floats:
        from scipy.special import ndtri

        return self.center + self.sd * ndtri(u)

    @property
    def mean(self) -> float:
        return self.center


@dataclass(frozen=True)
class NormalDuration(Normal):
    """A normal whose negative draws count as 0."""

    def quantile(self, u: Floats) -> Floats:
        return np.maximum(super().quantile(u), 0.0)

    @property
    def mean(self) -> float:
        z = self.center / self.sd
        density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        return self.center * math.erfc(-z / math.sqrt(2)) / 2 + self.sd * density


@dataclass(frozen=True)
class Uniform(Distribution):
    low: float
    high: float

    def quantile(self, u: Floats) -> Floats:
        return self.low + (self.high - self.low) * u

    @property
    def mean(self) -> float:
        return (self.low + self.high) / 2


@dataclass(frozen=True)
class Integers(Distribution):
    """Whole multiples of `unit`, from `low` to `high` of them, inclusive."""

    low: int
    high: int
    unit: int = 1

    def quantile(self, u: Floats) -> Floats:
        steps = np.minimum(np.floor(u * (self.high - self.low + 1)), self.high - self.low)
        return np.asarray((self.low + steps) * self.unit, np.float64)

    @property
    def mean(self) -> float:
        return (self.low + self.high) / 2 * self.unit


@dataclass(frozen=True)
class Beta(Distribution):
    a: float
    b: float

    def quantile(self, u: Floats) -> Floats:
        from scipy.special import betaincinv

        return betaincinv(self.a, self.b, u)

    @property
    def mean(self) -> float:
        return self.a / (self.a + self.b)


@dataclass(frozen=True)
class Bernoulli(Distribution):
    p: float

    def quantile(self, u: Floats) -> Floats:
        return (u > 1 - self.p).astype(np.float64)

    @property
    def mean(self) -> float:
        return self.p


@dataclass(frozen=True)
class Choice(Distribution):
    """Numbers in rising order, each with its probability: a `choice`, or an `empirical` column."""

    values: tuple[float, ...]
    probabilities: tuple[float, ...]

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        totals = np.cumsum(self.probabilities)
        return np.array(self.values, dtype=np.float64), totals[:-1] / totals[-1]

    def _positions(self, u: Floats) -> Ints:
        return np.searchsorted(self._table[1], u, side="right").astype(np.int64, copy=False)

    def quantile(self, u: Floats) -> Floats:
        return self._table[0][self._positions(u)]

    @property
    def mean(self) -> float:
        return float(np.dot(self.values, self.probabilities))


@dataclass(frozen=True)
class TextChoice(Choice):
    """A choice of text. Its numbers are positions in `labels`."""

    labels: tuple[str, ...]

    def column(self, u: Floats) -> Categories:
        return Categories(self._positions(u), self.labels)
