"""Plain text for the terminal. Nothing is read as markup, so users' names show as typed."""

import json
import re
import sys
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

WIDTH = 80
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class Folded(str):
    """A line of a paragraph or table. The first line holds the `whole`, for a page to lay out."""

    whole: Any = None


def folded(lines: Iterable[str], whole: object) -> list[str]:
    marked = list(map(Folded, lines))
    if marked:
        marked[0].whole = whole
    return list(marked)


def wrap(text: str, indent: int = 0, hang: int = 0) -> list[str]:
    """Fold text at spaces only, so that no number or path is split."""
    lines = textwrap.wrap(
        text,
        WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hang),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return folded(lines, text)


def under_headings(sections: Mapping[str, Iterable[str]]) -> list[str]:
    """Each heading after a blank line, with its sentences indented below it."""
    lines = []
    for heading, sentences in sections.items():
        lines += ["", heading]
        lines += [line for text in sentences for line in wrap(text, indent=2, hang=2)]
    return lines


def show(lines: Iterable[str]) -> None:
    """Print a command's answer."""
    _write("\n".join(lines), sys.stdout)


def show_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def tell(message: str) -> None:
    """Print a notice or an error."""
    _write(message, sys.stderr)


def tell_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        tell(f"note: {notice}")


def _write(text: str, stream: TextIO) -> None:
    # A control character in a name could otherwise drive the terminal.
    text = _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)
