"""The one error that bad input raises."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class Place:
    """Where a user wrote something: a file or option, its line, and the dotted key."""

    file: str = ""
    line: int | None = None
    key: str = ""

    def __str__(self) -> str:
        source = self.file if self.line is None else f"{self.file}:{self.line}"
        return ": ".join(part for part in (source, self.key) if part)


class InputError(Exception):
    """Bad input. `problem` gives the value and the fix; the command line exits with status 2."""

    def __init__(self, problem: str, place: Place | None = None) -> None:
        super().__init__(problem, place)
        self.problem = problem
        self.place = place or Place()

    def __str__(self) -> str:
        return ": ".join(part for part in (str(self.place), self.problem) if part)


def suggest(name: str, valid: Iterable[str]) -> str:
    """The fix for an unknown name: the nearest valid one, or else the choices."""
    choices = {choice.casefold(): choice for choice in valid}
    if nearest := get_close_matches(name.casefold(), choices, n=1):
        return f'did you mean "{choices[nearest[0]]}"?'
    if not choices:
        return "none is defined"
    shown = sorted(choices.values())
    return f"choose from {', '.join(shown[:15])}{', ...' if len(shown) > 15 else ''}"
