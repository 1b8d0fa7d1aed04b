"""The sentences that open a comparison: which option, by how much, and at what cost."""

from collections.abc import Iterator, Sequence

from outreach_abm.analysis.equity import clear_sign
from outreach_abm.analysis.intervals import Estimate
from outreach_abm.report.numbers import Numbers
from outreach_abm.report.page import Tile
from outreach_abm.report.pages.compared import Compared
from outreach_abm.report.pages.words import axis_of, label, listed, noun, unit_after


class Contest:
    """Some options on the leading metric. The first of `keys` is the baseline."""

    def __init__(self, compared: Compared, keys: Sequence[str]) -> None:
        self._compared, self._metric = compared, compared.lead.metric
        self.ranked = compared.ranked(keys)
        self.best = self.ranked[0] if self.ranked else keys[0]
        self._leads = {
            key: compared.difference(self.best, key, self._metric)
            for key in keys
            if key != self.best and compared.mean(key, self._metric)["mean"] is not None
        }
        # Those that the best is not clearly ahead of.
        self.ties = [key for key in self.ranked[1:] if not clear_sign(self._leads[key])]
        others = [key for key in (keys[0], *self.ranked) if key in self.ranked[1:]]
        self._others = list(dict.fromkeys(others))[:2]  # The baseline, and the next best.
        self._numbers = Numbers(
            compared.lead.is_share,
            [compared.mean(key, self._metric) for key in keys],
            [self._leads[key] for key in self._others],
        )

    @property
    def has_intervals(self) -> bool:
        return all(self._leads[key]["low"] is not None for key in self.ranked[1:])

    def headline(self) -> str:
        what, better = noun(self._metric), self._compared.better
        if not self.ranked:
            return f"No option has a value for {what}."
        if len(self.ranked) == 1:
            return f"Under {self.best}, {what} is {self._level(self.best)}."
        top = "lowest" if better == "lower" else "highest"
        if not self.has_intervals:
            return f"{label(self._metric)} is {top} under {self.best}, but that may be luck."
        if self.ties:
            names = listed([self.best, *self.ties])
            rest = "" if len(self.ties) == len(self.ranked) - 1 else f", where it is {top}"
            return f"There is no clear difference in {what} between {names}{rest}."
        other = self._others[0]
        change = self._change(self._leads[other] | {"low": None, "high": None})
        if better is None:
            return f"{label(self._metric)} is highest under {self.best}: {change} than {other}."
        return f"{self.best} does best on {what}: {change} than {other}."

    def paragraphs(self) -> Iterator[str]:
        if self._others:
            yield " ".join(self._margins())
        if costs := " ".join(self._costs()):
            yield costs

    def tiles(self) -> Iterator[Tile]:
        if not self.ranked:
            return
        best, name, unit = self.best, label(self._metric), axis_of(self._compared.lead).unit
        value, margin = self._numbers.mean(self._compared.mean(best, self._metric))
        yield Tile(
            f"{name} under {best}",
            value,
            ", ".join(filter(None, (margin, unit.replace("%", "share")))),
        )
        for other in self._others[:1]:
            yield Tile(f"Against {other}", *self._numbers.change(self._leads[other]))
        if (cost := self._compared.mean(best, "cost"))["mean"]:
            value, margin = Numbers(False, [cost]).mean(cost)
            yield Tile(
                f"Total cost under {best}", value, ", ".join(filter(None, (margin, "over the run")))
            )

    def _level(self, key: str) -> str:
        value, _ = self._numbers.mean(self._compared.mean(key, self._metric))
        return value + unit_after(self._metric)

    def _change(self, change: Estimate) -> str:
        return self._numbers.in_words(change, unit=unit_after(self._metric))

    def _margins(self) -> Iterator[str]:
        yield f"Under {self.best}, {noun(self._metric)} is {self._level(self.best)}."
        for key, opening in zip(self._others, ("That is", "It is"), strict=False):
            lead = self._leads[key]
            is_second = self.ranked[1:2] == [key] and len(self.ranked) > 2
            theirs = f"the {self._level(key)} under {key}{', which comes second' * is_second}"
            if lead["mean"] == lead["low"] == 0:
                yield f"{opening} the same as {theirs}."
            elif lead["low"] is None or clear_sign(lead):
                yield f"{opening} {self._change(lead)} than {theirs}."
            else:
                size, interval = self._numbers.change(lead)
                yield f"There is no clear difference from {theirs}: {size} {interval}."

    def _costs(self) -> Iterator[str]:
        compared, best = self._compared, self.best
        costs = {key: compared.mean(key, "cost") for key in (best, *self._others, *self.ties)}
        if self._metric == "cost" or not any(each["mean"] for each in costs.values()):
            return
        numbers = Numbers(False, costs.values())
        yield f"{best} costs {numbers.mean(costs[best])[0]} over the run."
        for key in self._others:
            added = compared.difference(key, best, "cost")
            if added["mean"] == 0:
                yield f"{key} costs the same."
            elif added["low"] is not None and not clear_sign(added):
                yield f"There is no clear difference in cost from {key}."
            elif costs[key]["mean"] == 0:
                yield f"{key} costs nothing."
            else:
                total, change = numbers.mean(costs[key])[0], numbers.in_words(added, "more", "less")
                yield f"{key} costs {total}, which is {change}."
        if self.ties and self.has_intervals and compared.better:
            cheapest = min([best, *self.ties], key=lambda key: costs[key]["mean"] or 0)
            rivals = [key for key in (best, *self.ties) if key != cheapest]
            if all(clear_sign(compared.difference(key, cheapest, "cost")) for key in rivals):
                yield f"Of the options that cannot be told apart, {cheapest} is the cheapest."


def change_sentence(compared: Compared, key: str, other: str) -> str:
    """What going from one option to another does to the leading metric, and to the cost."""
    parts = []
    for metric in dict.fromkeys((compared.lead.metric, "cost")):
        change = compared.difference(key, other, metric)
        is_share = metric != "cost" and compared.lead.is_share
        numbers = Numbers(is_share, [compared.mean(key, metric)], [change])
        if change["mean"] is None or change["mean"] == compared.mean(key, metric)["mean"] == 0:
            continue
        if change["low"] is None or clear_sign(change):
            parts.append(f"{noun(metric)} is {numbers.in_words(change, unit=unit_after(metric))}")
        else:
            parts.append(f"there is no clear difference in {noun(metric)}")
    return f"From {other} to {key}, {', and '.join(parts)}." * bool(parts)
