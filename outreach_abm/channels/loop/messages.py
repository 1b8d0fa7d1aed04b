"""A message channel sends in order, at its rate, within its hours."""

from outreach_abm.channels.loop.attempts import conclude, opens_ms, pick
from outreach_abm.channels.loop.heaps import due_ms
from outreach_abm.channels.loop.orders import release_held
from outreach_abm.channels.loop.records import Channel, Desk
from outreach_abm.core.compiler import compiled


@compiled
def _free_ms(channel: Channel) -> int:
    return channel.run_from_ms + int(channel.run_length * channel.gap_ms + 1e-6)


@compiled
def send(desk: Desk, channel: Channel, now_ms: int) -> int:
    """Send all that can go at this instant. Return when to look again."""
    while True:
        release_held(desk, channel, now_ms)
        number = desk.heaps[channel.first_lane].first
        if not number:
            return due_ms(desk, channel.held)
        free_ms = _free_ms(channel)
        next_ms = max(free_ms, opens_ms(channel, now_ms))
        if next_ms > now_ms:
            return next_ms
        if free_ms < now_ms:
            channel.run_from_ms, channel.run_length = now_ms, 0
        if pick(desk, channel.first_worker, number, now_ms):
            conclude(desk, channel.first_worker, now_ms)
            channel.run_length += 1
            if _free_ms(channel) > now_ms:
                return _free_ms(channel)
