"""Reading a patient, and what an attempt does to them."""

from outreach_abm.channels.loop.records import (
    AHEAD_WIDTH,
    END,
    FOR_OCCURRENCE,
    FOR_VERSION,
    UNTIL_MS,
    VALUE,
    Change,
    Desk,
    Mark,
    Worker,
)
from outreach_abm.channels.loop.tables import Table
from outreach_abm.core.compiler import ask, compiled, flags, floats, ints, share, tell
from outreach_abm.core.uniforms import draw
from outreach_abm.patients import fading, fatigue
from outreach_abm.patients.history import Marking

share(fading.left_at, fatigue.level_at, fatigue.tire)


@compiled
def read(desk: Desk, number: int, row: int, occurrence: int, now_ms: int) -> float:
    reading = desk.readings[number]
    if not reading.read_anew:
        return reading.value
    if now_ms < reading.until_ms:
        return float(floats(reading.column)[row])
    if reading.ahead:
        ahead = floats(reading.ahead + 8 * AHEAD_WIDTH * row)
        if (
            now_ms < ahead[UNTIL_MS]
            and ahead[FOR_OCCURRENCE] == occurrence
            and ahead[FOR_VERSION] == ints(desk.board[0].versions)[row]
        ):
            return float(ahead[VALUE])
    return ask(reading.read_anew, row, occurrence, now_ms)


@compiled
def read_for_step(desk: Desk, number: int, row: int, now_ms: int) -> float:
    """An expression whose draws are keyed by the step. Most are constant, and need no division."""
    if not desk.readings[number].read_anew:
        return desk.readings[number].value
    return read(desk, number, row, now_ms // desk.board[0].step_ms, now_ms)


@compiled
def touch(desk: Desk, row: int) -> None:
    """What was read ahead for this patient may no longer hold."""
    if desk.board[0].versions:
        ints(desk.board[0].versions)[row] += 1


@compiled
def note(marks: Table[Mark], number: int, row: int, now_ms: int) -> None:
    """Make a list of marks in a patient's history."""
    while marks[number].kind != END:
        mark = marks[number]
        cells = ints(mark.column + 8 * mark.width * row)
        if mark.kind == Marking.COUNT:
            cells[0] += 1
        elif mark.kind == Marking.VALUE:
            cells[0] = mark.value
        elif mark.kind == Marking.FLOAT_TIME:
            floats(mark.column)[row] = now_ms
        elif mark.kind == Marking.EARLIEST_TIME:
            cells[0] = min(cells[0], now_ms)
        else:
            for place in range(mark.width - 1):
                cells[place] = cells[place + 1]
            cells[mark.width - 1] = now_ms + mark.value
        number += 1


@compiled
def read_effects(desk: Desk, worker: Worker, first: int, now_ms: int) -> None:
    """Values are read as an attempt starts, and take effect as it ends."""
    turn, number = int(floats(worker.luck)[0]), first
    while desk.effects[number].kind != END:
        effect = desk.effects[number]
        value = read(desk, effect.reading, worker.patient, turn, now_ms)
        floats(worker.values)[number - first] = value
        number += 1


@compiled
def play_effects(desk: Desk, worker_number: int, first: int, now_ms: int) -> None:
    worker, number, strength = desk.workers[worker_number], first, 1.0
    row, turn = worker.patient, int(floats(worker.luck)[0])
    touch(desk, row)
    while desk.effects[number].kind != END:
        effect = desk.effects[number]
        value, half_life_ms = floats(worker.values)[number - first], effect.half_life_ms
        if effect.kind == Change.TIRE:
            level, as_of_ms = floats(effect.column), floats(effect.timing)
            strength = fatigue.tire(level, as_of_ms, half_life_ms, row, now_ms, value)
        elif effect.kind == Change.FADE:
            period = ints(effect.timing)
            left = fading.left_at(period[fading.ENDS_MS] - now_ms, value * strength, half_life_ms)
            floats(effect.column)[row], period[fading.IN_USE] = left, 1
        else:
            chance = value * strength if effect.kind == Change.WEAKENED_CHANCE else value
            is_hit = draw(effect.key if worker.order else effect.call_in_key, row, turn) < chance
            if is_hit and (not effect.column or flags(effect.column)[row]):
                tell(effect.happen, row, worker_number, now_ms)
        number += 1
