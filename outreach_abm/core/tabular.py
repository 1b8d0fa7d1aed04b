"""How a command's result shows in Jupyter."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 200
_CAUTIONS = {
    "flags": "",
    "warnings": "",
    "oracles": "Reads hidden state, which no real program could: ",
    "notices": "",
    "notes": "",
}


class Tabular:
    """Shows the data frames that `_shown` names, and then the cautions in `to_dict`."""

    _shown: ClassVar[tuple[str, ...]] = ()

    def to_dict(self) -> Mapping[str, Any]:
        raise NotImplementedError

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in self._shown}

    def _repr_html_(self) -> str:
        tables = self._tables()
        filled = {title: table for title, table in tables.items() if not table.empty}
        parts = [
            f"<p><b>{escape(title)}</b></p>{_html(table)}"
            for title, table in (filled or tables).items()
        ]
        document = self.to_dict()
        for key, opening in _CAUTIONS.items():
            parts += [f"<p>{escape(text)}</p>" for text in _sentences(document.get(key), opening)]
        # The classes keep Jupyter from typesetting what lies between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html(table: pd.DataFrame) -> str:
    return table.to_html(
        escape=True,
        index=any(table.index.names) or table.index.dtype.kind != "i",
        max_rows=_MOST_ROWS,
        show_dimensions=len(table) > _MOST_ROWS,
        float_format=lambda value: f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}",
        na_rep="",
        border=0,
    )


def _sentences(value: object, opening: str) -> Iterator[str]:
    """Texts, or flags with a `message`, in lists and under the names of policies."""
    if isinstance(value, str):
        yield opening + value
    elif isinstance(value, Mapping) and isinstance(value.get("message"), str):
        yield opening + value["message"]
    elif isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _sentences(inner, f"{opening}{name}: ")
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _sentences(inner, opening)
