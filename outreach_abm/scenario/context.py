"""What one part of a scenario needs to know about the rest while it is read."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Literal

from outreach_abm.core.errors import InputError
from outreach_abm.scenario.nodes import Node, Scalar, quote, text_of

if TYPE_CHECKING:
    from outreach_abm.scenario.tables import Table

DEFAULT_START = date(2027, 1, 4)
# Where this is set, a scenario can read these files, by their bare names, and no others.
UPLOADS: ContextVar[Mapping[str, Path] | None] = ContextVar("uploads", default=None)


@dataclass
class Context:
    parameters: dict[str, float] = field(default_factory=dict)
    actions: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    start: date = DEFAULT_START
    days: int = 1
    date_order: Literal["day_first", "month_first"] | None = None
    digests: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def path(self, node: Node) -> Path:
        """An existing file, relative to wherever its name was written."""
        name = text_of(node, "the name of a file")
        assert isinstance(node, Scalar)
        if (uploads := UPLOADS.get()) is not None:
            if upload := uploads.get(PureWindowsPath(name).name):  # It splits at either slash.
                return upload
            raise InputError(f"there is no file {quote(name)}; upload it", node.place)
        try:
            path = node.folder / Path(name).expanduser()
            if path.is_file():
                return path
        except OSError, RuntimeError:
            pass
        raise InputError(
            f"there is no file {quote(name)}; give its path from {node.folder.absolute()}",
            node.place,
        )

    def table(self, node: Node, expect: Sequence[str]) -> Table:
        """The table that `node` names, with its digest noted."""
        from outreach_abm.scenario.tables import read_table

        table = read_table(self.path(node), node.place, expect, date_order=self.date_order)
        self.digests[text_of(node, "the name of a file")] = table.digest
        return table
