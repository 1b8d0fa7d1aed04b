"""What a page calls a metric, and how it lists names and warnings."""

from collections.abc import Iterable, Mapping, Sequence

from outreach_abm.report.charts import Axis
from outreach_abm.report.measures import Measure
from outreach_abm.report.terminal import flag_sentence
from outreach_abm.studies.comparison import RaisedFlag

# A metric's name in a sentence, and its unit on an axis.
_WORDS = {
    "adherence": ("adherence", "% of patient-days"),
    "lapsed": ("time spent lapsed", "% of patient-days"),
    "responded": ("response", "% of patients"),
    "opted_out": ("opting out", "% of patients"),
    "dropped_out": ("dropout", "% of patients"),
    "never_reached": ("the share never reached", "% of patients"),
    "cost": ("total cost", "currency units"),
    "orders": ("the number of orders", "orders"),
    "expired": ("the number of expired orders", "orders"),
    "backlog": ("final backlog", "orders"),
    "wait_mean_min": ("mean wait", "minutes"),
    "wait_p90_min": ("90th-percentile wait", "minutes"),
    "overtime_min": ("overtime", "minutes"),
    "service_level": ("service level", "% of orders"),
    "reached_in_target": ("reach within target", "% of orders"),
    "utilization": ("utilization", "% of time on duty"),
    "inbound.calls": ("the number of callers", "calls"),
    "inbound.wait_mean_min": ("callers' mean wait", "minutes"),
    "inbound.service_level": ("callers' service level", "% of callers"),
    "inbound.abandoned": ("the share who hang up", "% of callers"),
}


def _words(metric: str) -> tuple[str, str]:
    base, _, group = metric.partition("[")
    channel, _, name = base.partition(".") if "." in base else ("", "", base)
    if name not in _WORDS:
        return metric, "" if channel else "mean over patients"
    noun, unit = _WORDS[name]
    among = f" for every {group[:-3]}" if group.endswith("=*]") else f" where {group[:-1]}"
    return noun + f" on {channel}" * bool(channel) + among * bool(group), unit


def noun(metric: str) -> str:
    """Such as "mean wait on human"."""
    return _words(metric)[0]


def label(metric: str) -> str:
    """`noun`, to open a line. A name of the user's own keeps its letters."""
    text = noun(metric)
    return text if text == metric and metric not in _WORDS else _opening(text.removeprefix("the "))


def axis_of(measure: Measure) -> Axis:
    """Without the channel or group, which the caption gives."""
    base = measure.metric.partition("[")[0]
    name = base.partition(".")[2]
    return Axis(
        _opening(_WORDS[name][0].removeprefix("the ")) if name in _WORDS else label(base),
        _words(base)[1],
    )


def unit_after(metric: str) -> str:
    return " minutes" if metric.partition("[")[0].endswith("_min") else ""


def _opening(text: str) -> str:
    return text[:1].upper() + text[1:]


def listed(names: Sequence[str], most: int = 4, joint: str = "and") -> str:
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} {joint} {len(names) - most + 1:,} others"
    return f" {joint} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def flag_sentences(flags: Mapping[str, Sequence[RaisedFlag]]) -> list[str]:
    """Each kind of flag once for each channel, in the words of the first policy to raise it."""
    raised: dict[tuple[str, str], list[tuple[str, RaisedFlag]]] = {}
    for key, own in flags.items():
        for flag in own:
            raised.setdefault((flag["kind"], flag["channel"]), []).append((key, flag))
    sentences = []
    for first, *others in raised.values():
        also = f" Also flagged: {listed([key for key, _ in others], 8)}." if others else ""
        sentences.append(f"{flag_sentence(*first)}.{also}")
    return sentences


def warnings_of(flags: Iterable[str], oracles: Sequence[str] = ()) -> list[str]:
    """What goes at the top of the page."""
    texts = [text.removesuffix(".") + "." for text in flags]
    if oracles:
        verb = "reads" if len(oracles) == 1 else "read"
        texts.append(f"{listed(oracles)} {verb} hidden state, which no real program could.")
    return texts
