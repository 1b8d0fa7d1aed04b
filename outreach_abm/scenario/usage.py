"""How an expression uses each name, so that a roster's column is read as what it is meant to be."""

import re
from collections.abc import Iterator
from typing import Literal, get_args

from outreach_abm.scenario.expressions import Expression, Node, Reference

# From the weakest demand to the strongest. "compared" is with another column, or by order.
Use = Literal["missing", "text", "result", "compared", "date", "number"]
_USES = get_args(Use)

_EQUALITIES = ("Eq", "NotEq", "In")
_ORDERINGS = ("Lt", "LtE", "Gt", "GtE")


def uses(expression: Expression, result: Use = "result") -> dict[Reference, Use]:
    """The strongest use of each reference, where the whole expression is used as `result`."""
    return dict(sorted(_walk(expression.tree, result), key=lambda pair: _USES.index(pair[1])))


def texts_compared(expression: Expression) -> Iterator[tuple[Reference, list[str]]]:
    """Each name that is tested for being some quoted texts, with those texts."""
    for node in expression.tree.walk():
        if node.kind in _EQUALITIES:
            texts = [each.value for each in node.children if _is_text(each)]
            for side in node.children[: 1 if node.kind == "In" else 2]:
                if side.kind == "reference" and texts:
                    yield side.value, texts


def _walk(node: Node, use: Use) -> Iterator[tuple[Reference, Use]]:
    children = node.children
    if node.kind == "reference":
        yield node.value, use
    if node.kind == "IfExp":
        yield from _walk(children[0], "number")
        children = children[1:]
        use = _beside(children) or use
    elif node.kind in _EQUALITIES or node.kind in _ORDERINGS:
        use = _beside(children) or "compared"
        use = "compared" if use == "text" and node.kind in _ORDERINGS else use
    else:
        use = "missing" if node.kind == "missing" else "number"
    for child in children:
        yield from _walk(child, use)


def _beside(nodes: tuple[Node, ...]) -> Use | None:
    """What values that must be of one kind are, if one of them tells."""
    for node in nodes:
        if _is_text(node):
            return "date" if re.match(r"\d{4}-\d\d-\d\d\b", node.value) else "text"
        if node.kind not in ("reference", "IfExp"):
            return "number"
    return None


def _is_text(node: Node) -> bool:
    return node.kind == "literal" and isinstance(node.value, str)
