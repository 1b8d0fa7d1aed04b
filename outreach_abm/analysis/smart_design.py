"""A sequential trial's design, found from who got what after which response."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from outreach_abm.core.arrays import Categories, Ints

UNASSIGNED = ""


@dataclass(eq=False)
class Group:
    """Patients with one history as a stage begins. Stages count from 0.

    Those who got no arm are a group of their own, whose only arm is `UNASSIGNED`.
    """

    stage: int
    earlier_arms: tuple[str, ...]
    responses: tuple[str, ...]
    rows: Ints
    arms: dict[str, Ints]
    after: dict[str, list[Group]] = field(default_factory=dict)

    @property
    def is_randomized(self) -> bool:
        return len(self.arms) > 1

    @property
    def is_assigned(self) -> bool:
        return UNASSIGNED not in self.arms

    def walk(self) -> Iterator[Group]:
        yield self
        for groups in self.after.values():
            for group in groups:
                yield from group.walk()

    def at(self, stage: int) -> list[Group]:
        return [group for group in self.walk() if group.stage == stage]


def find_design(arms: Sequence[Categories], responses: Sequence[Categories]) -> Group:
    """The tree of histories. Everybody has a first arm; a response stands between two stages."""

    def grow(stage: int, earlier: tuple[str, ...], seen: tuple[str, ...], rows: Ints) -> Group:
        group = Group(stage, earlier, seen, rows, split(arms[stage], rows))
        for arm, got in group.arms.items():
            later = (split(column, got) for column in arms[stage + 1 :])
            if stage + 1 == len(arms) or (not arm and not any(map(any, later))):
                continue
            group.after[arm] = []
            following = arms[stage + 1]
            has_arm = np.array([bool(label) for label in following.labels])
            for response, same in split(responses[stage], got).items():
                assigned = has_arm[following.codes[same]]
                for part in (same[assigned], same[~assigned]):
                    if len(part):
                        child = grow(stage + 1, (*earlier, arm), (*seen, response), part)
                        group.after[arm].append(child)
        return group

    return grow(0, (), (), np.arange(len(arms[0])))


def split(column: Categories, rows: Ints) -> dict[str, Ints]:
    """The rows that have each label: numbers in rising order, and then words."""
    codes = column.codes[rows]
    parts = {column.labels[code]: rows[codes == code] for code in np.unique(codes).tolist()}
    return {label: parts[label] for label in sorted(parts, key=label_order)}


def label_order(label: str) -> tuple[float, str]:
    try:
        number = float(label)
    except ValueError:
        number = np.inf
    return number if np.isfinite(number) else np.inf, label.casefold()
