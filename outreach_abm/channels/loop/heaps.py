"""Pairing heaps (Fredman and others 1986), whose nodes can leave from anywhere."""

from outreach_abm.channels.loop.records import Desk, Heap, Node
from outreach_abm.channels.loop.tables import Table
from outreach_abm.core.compiler import compiled


@compiled
def precedes(nodes: Table[Node], one: int, other: int) -> bool:
    mine, theirs = nodes[one], nodes[other]
    if mine.key != theirs.key:
        return mine.key < theirs.key
    if mine.second_key != theirs.second_key:
        return mine.second_key < theirs.second_key
    return mine.third_key < theirs.third_key


@compiled
def due_ms(desk: Desk, heap: int) -> int:
    """The first key of a heap of times, or NEVER_MS."""
    return int(desk.nodes[desk.heaps[heap].first].key)


@compiled
def _hang(nodes: Table[Node], top: int, under: int) -> None:
    parent, child = nodes[top], nodes[under]
    child.sibling, child.before = parent.child, top
    nodes[parent.child].before = under
    parent.child = under


@compiled
def _join(nodes: Table[Node], top: int, under: int) -> int:
    if precedes(nodes, under, top):
        top, under = under, top
    _hang(nodes, top, under)
    return top


@compiled
def push(
    nodes: Table[Node],
    heaps: Table[Heap],
    heap: int,
    number: int,
    keys: tuple[float, int, float],
) -> None:
    node, first, latest = nodes[number], heaps[heap].first, heaps[heap].latest
    is_there = latest != number and nodes[latest].heap == heap
    node.key, node.second_key, node.third_key = keys
    node.heap, node.child = heap, 0
    heaps[heap].latest = number
    if is_there and not precedes(nodes, number, latest):
        # Nodes that come in order make a chain, from which each leaves at no cost.
        _hang(nodes, latest, number)
    else:
        heaps[heap].first = _join(nodes, first, number) if first else number


@compiled
def remove(nodes: Table[Node], heaps: Table[Heap], number: int) -> None:
    """Take a node out of its heap, if it is in one."""
    node = nodes[number]
    if not node.heap:
        return
    heap, node.heap = heaps[node.heap], 0
    rest = _join_siblings(nodes, node.child)
    if heap.first == number:
        heap.first = rest
        return
    before = nodes[node.before]
    if before.child == number:
        before.child = node.sibling
    else:
        before.sibling = node.sibling
    nodes[node.sibling].before = node.before
    if rest:
        heap.first = _join(nodes, heap.first, rest)


@compiled
def _join_siblings(nodes: Table[Node], left: int) -> int:
    """Join them in pairs from the left, and then the pairs from the right."""
    pairs = 0
    while left:
        pair, right = left, nodes[left].sibling
        left = 0
        if right:
            left = nodes[right].sibling
            pair = _join(nodes, pair, right)
        nodes[pair].sibling, pairs = pairs, pair
    top = 0
    while pairs:
        pair, pairs = pairs, nodes[pairs].sibling
        top = _join(nodes, top, pair) if top else pair
    return top
