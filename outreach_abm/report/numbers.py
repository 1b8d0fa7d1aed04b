"""Estimates as text."""

from collections.abc import Iterable
from math import floor, log10

from outreach_abm.analysis.intervals import Estimate

UNDEFINED = Estimate(mean=None, low=None, high=None)


class Numbers:
    """Writes one measure's numbers, all to the same decimal place."""

    def __init__(
        self, is_share: bool, means: Iterable[Estimate], changes: Iterable[Estimate] = ()
    ) -> None:
        self.scale = 100 if is_share else 1
        self._unit, self._change_unit = ("%", " pts") if is_share else ("", "")
        largest = max((abs(each["mean"] or 0) for each in means), default=0) * self.scale
        # Three digits of the largest mean, and up to two more to show the smallest difference.
        decimals = max(1 if is_share else 0, 2 - floor(log10(largest or 100)))
        sizes = [abs(each["mean"]) * self.scale for each in changes if each["mean"]]
        needed = -floor(log10(min(sizes))) if sizes else 0
        self._decimals = min(max(decimals, needed), decimals + 2)

    def text(self, value: float, sign: str = "") -> str:
        return f"{value * self.scale:{sign if value else ''},.{self._decimals}f}"

    def mean(self, estimate: Estimate) -> tuple[str, str]:
        """Such as "76.8%" and "±0.3"."""
        mean, high = estimate["mean"], estimate["high"]
        if mean is None:
            return "n/a", ""
        return self.text(mean) + self._unit, "" if high is None else f"±{self.text(high - mean)}"

    def change(self, estimate: Estimate) -> tuple[str, str]:
        """Such as "+2.7 pts" and "(+2.6 to +2.8)"."""
        mean, low, high = estimate["mean"], estimate["low"], estimate["high"]
        if mean is None:
            return "", ""
        change = self.text(mean, "+") + self._change_unit
        if low is None or high is None:
            return change, ""
        return change, f"({self.text(low, '+')} to {self.text(high, '+')})"

    def in_words(
        self, estimate: Estimate, more: str = "higher", less: str = "lower", unit: str = ""
    ) -> str:
        """A difference, such as "2.7 points higher (2.6 to 2.8)"."""
        mean, low, high = estimate["mean"] or 0, estimate["low"], estimate["high"]
        unit = " points" if self._unit else unit
        text = f"{self.text(abs(mean))}{unit} {less if mean < 0 else more}"
        if low is None or high is None or low == high:
            return text
        low, high = (-high, -low) if mean < 0 else (low, high)
        return f"{text} ({self.text(low + 0.0)} to {self.text(high + 0.0)})"
