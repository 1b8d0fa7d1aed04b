"""What `calibrate` returns for a call log."""

from dataclasses import dataclass, field
from io import StringIO
from typing import Any

import pandas as pd
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from outreach_abm.core.tabular import Tabular
from outreach_abm.studies.frames import records


@dataclass(repr=False)
class Calibration(Tabular):
    """What a call log says. A part that was not asked for is None, or an empty frame.

    `settings` maps dotted keys to values, ready for `run(scenario, set=settings)`.
    """

    channel: str
    rows: int
    calls: int  # The rows that pass `where`.
    notices: list[str]
    settings: dict[str, Any] = field(default_factory=dict)
    talk: dict[str, Any] | None = None
    queue: dict[str, Any] | None = None
    answer: dict[str, Any] | None = None
    arrival: dict[str, Any] | None = None
    talk_fits: pd.DataFrame = field(default_factory=pd.DataFrame)
    patience_curve: pd.DataFrame = field(default_factory=pd.DataFrame)
    answer_by_hour: pd.DataFrame = field(default_factory=pd.DataFrame)
    arrivals: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __repr__(self) -> str:
        return f"Calibration({self.calls:,} calls; {', '.join(self.settings)})"

    @property
    def fragment(self) -> str:
        """The settings as YAML. Add `days`, `policies` and the staff to make a scenario."""
        channel: dict[str, Any] = {"kind": "call"}
        for key, value in self.settings.items():
            *inbound, name = key.removeprefix(f"channels.{self.channel}.").split(".")
            if name == "per_hour":
                value = {day: _in_line(CommentedSeq(rates)) for day, rates in value.items()}
            elif isinstance(value, dict):
                value = _in_line(CommentedMap(value))
            (channel.setdefault("inbound", {}) if inbound else channel)[name] = value
        yaml, text = YAML(), StringIO()
        yaml.width = 72
        yaml.dump({"channels": {self.channel: channel}}, text)
        return "".join(f"{line.rstrip()}\n" for line in text.getvalue().splitlines())

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        talk, queue, answer = self.talk or {}, self.queue or {}, self.answer or {}
        frames = ("talk_fits", "patience_curve", "answer_by_hour", "arrivals")
        return {
            "rows": self.rows,
            "calls": self.calls,
            "talk_mean_min": talk.get("mean_min", {}).get("mean"),
            "patience_mean_min": queue.get("patience_mean_min", {}).get("mean"),
            "abandoned": queue.get("abandoned", {}).get("mean"),
            "answered": answer.get("answered", {}).get("mean"),
            **{name: getattr(self, name) for name in ("talk", "queue", "answer", "arrival")},
            **{name: records(getattr(self, name)) for name in frames},
            "settings": self.settings,
            "fragment": self.fragment,
            "notices": self.notices,
        }

    def _tables(self) -> dict[str, pd.DataFrame]:
        settings = pd.DataFrame(self.settings.items(), columns=["key", "value"])
        return {"settings": settings, "talk_fits": self.talk_fits}


def _in_line(node: CommentedMap | CommentedSeq) -> CommentedMap | CommentedSeq:
    node.fa.set_flow_style()
    return node
