"""Data frames as JSON can hold them."""

from typing import Any

import pandas as pd


def records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """A dict for each row, with None for what is missing."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
