"""A staged controller's choices as a trial's table: a row for each patient."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from outreach_abm.core.arrays import Categories, Column, Ints
from outreach_abm.policies.base import Choices
from outreach_abm.scenario import schema


def record_column(label: str) -> str:
    """The analyses keep the name `responded` for a response by the run's end."""
    return "responded_before" if label.lower() == "responded" else label


class TrialRecord:
    def __init__(self, stages: Sequence[schema.Stage], actions: Sequence[str], size: int) -> None:
        self._stages, self._size = stages, size
        self._labels = ("", schema.NO_ACTION, *actions)
        self._choices: list[list[Choices]] = [[] for _ in stages]
        self.responded = np.full((len(stages), size), np.nan)

    def add(self, choices: Choices) -> None:
        self._choices[choices.stage - 1].append(choices)

    def columns(self, taken: Collection[str]) -> dict[str, Column]:
        """A record gets its stage's number if its label is shared, or names something else."""
        columns: dict[str, Column] = {}
        uses = Counter(label for stage in self._stages for label in stage.record)
        for number, (stage, made) in enumerate(zip(self._stages, self._choices, strict=True), 1):
            rows = [choices.rows for choices in made]
            actions = [Categories(choices.actions + 2, self._labels) for choices in made]
            columns[f"stage{number}"] = self._spread(rows, actions)
            columns[f"probability{number}"] = self._spread(rows, [c.probability for c in made])
            columns[f"responded{number}"] = self.responded[number - 1]
            for label, expression in stage.record.items():
                if label in taken and expression.text == label:
                    continue  # A trait, which is there already.
                name = record_column(label)
                name += str(number) if uses[label] > 1 or name in taken else ""
                while name in taken or name in columns:
                    name += "_"
                columns[name] = self._spread(rows, [(c.recorded or {})[label] for c in made])
        return columns

    def _spread(self, rows: list[Ints], parts: Sequence[Column]) -> Column:
        """One column from batches of rows. Other rows are missing."""
        numbers, codes, labels = (
            np.full(self._size, np.nan),
            np.zeros(self._size, np.int64),
            {"": 0},
        )
        for some, part in zip(rows, parts, strict=True):
            if isinstance(part, Categories):
                recode = [labels.setdefault(label, len(labels)) for label in part.labels]
                codes[some] = np.array(recode)[part.codes]
            else:
                numbers[some] = part
        return Categories(codes, tuple(labels)) if len(labels) > 1 else numbers
