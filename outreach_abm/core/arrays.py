"""Names for the arrays that the engine passes around."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]

# A number for one patient, or an array for many: code that takes it serves calls and batches alike.
type OneOrMany = Any


@dataclass(frozen=True)
class Categories:
    """A column of text: `labels[codes]`. Missing text is the label "", and labels are distinct."""

    codes: Ints
    labels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Ints | Flags | slice) -> Categories:
        return Categories(self.codes[rows], self.labels)

    def texts(self) -> NDArray[np.object_]:
        return np.array(self.labels, dtype=object)[self.codes]


# Numbers (missing is NaN; yes and no are 1 and 0), or text.
type Column = Floats | Categories


def as_labels(column: Column) -> Categories:
    """A column as text, in which each distinct number is a category."""
    if isinstance(column, Categories):
        return column
    numbers, codes = np.unique(column + 0.0, return_inverse=True)
    return Categories(codes, tuple("" if n != n else f"{n:.15g}" for n in numbers))
