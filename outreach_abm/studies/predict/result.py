"""What `predict` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from outreach_abm.analysis.intervals import Estimates
from outreach_abm.analysis.prediction.scores import ALARM_PERCENTS, CALIBRATION_BINS
from outreach_abm.analysis.prediction.validation import FOLDS
from outreach_abm.analysis.prediction.windows import Question
from outreach_abm.core.tabular import Tabular
from outreach_abm.core.units import MINUTE_MS

EVERYBODY = "everybody"
AT_A_THRESHOLD = ("threshold", "sensitivity", "specificity", "ppv")
MEASURES = (
    *("people", "windows", "positive_share", "auroc", "within_person_auroc"),
    *(*AT_A_THRESHOLD, "mean_forecast", "brier"),
)


@dataclass(repr=False)
class Prediction(Tabular):
    """Each data frame but `forecast` has a `group` column, and `mean`, `low` and `high`."""

    source: Mapping[str, Any]  # The scenario with its policy, or the two tables.
    question: Question
    model: str
    estimates: Estimates
    explained: Mapping[str, Any] | None  # patient, time, chance, and `adds` by source.
    notices: Sequence[str] = ()
    saved: Path | None = None
    database: Path | None = None
    study: int | None = None

    _shown = ("summary",)

    def __repr__(self) -> str:
        return f"Prediction(auroc={self.estimates['auroc']})"

    @property
    def summary(self) -> pd.DataFrame:
        """By `metric`: auroc, within_person_auroc, positive_share, sensitivity and so on."""
        return self._frame("metric", [({}, "")], MEASURES)

    @property
    def thresholds(self) -> pd.DataFrame:
        """By `alarm_share` and `metric`: alarms on that share of all windows."""
        rows = [({"alarm_share": each / 100}, f"top {each}%.") for each in ALARM_PERCENTS]
        return self._frame("metric", rows, AT_A_THRESHOLD)

    @property
    def calibration(self) -> pd.DataFrame:
        """By `tenth` of the forecasts, and `metric`: forecast or observed."""
        rows = [({"tenth": n}, f"tenth {n}.") for n in range(1, CALIBRATION_BINS + 1)]
        return self._frame("metric", rows, ("forecast", "observed"))

    @property
    def importance(self) -> pd.DataFrame:
        """By `source`, the largest first: how far it moves a forecast's log odds, on average."""
        return self._frame("source", [({}, "importance.")], self._ranked("importance."))

    @property
    def features(self) -> pd.DataFrame:
        """The same by `feature`, for everybody."""
        return self._frame("feature", [({}, "feature.")], self._ranked("feature."))

    @property
    def forecast(self) -> pd.DataFrame:
        """What each `source` `adds` to the log odds of the forecast in `explained`."""
        adds = self.explained["adds"] if self.explained else {}
        return pd.DataFrame(list(adds.items()), columns=["source", "adds"])

    @property
    def _suffixes(self) -> dict[str, str]:
        """Each group's name, and how its estimates' names end."""
        found = [name[len("auroc") :] for name in self.estimates if name.startswith("auroc[")]
        return {EVERYBODY: "", **{suffix[1:-1]: suffix for suffix in sorted(found)}}

    def _ranked(self, prefix: str) -> list[str]:
        of_groups = tuple(filter(None, self._suffixes.values()))
        names = [n for n in self.estimates if n.startswith(prefix) and not n.endswith(of_groups)]
        names.sort(key=lambda name: -(self.estimates[name]["mean"] or 0))
        return [name.removeprefix(prefix) for name in names]

    def _frame(
        self, column: str, rows: Sequence[tuple[Mapping[str, float], str]], names: Sequence[str]
    ) -> pd.DataFrame:
        frame = pd.DataFrame(
            {"group": group, **labels, column: name, **self.estimates[prefix + name + suffix]}
            for group, suffix in self._suffixes.items()
            for labels, prefix in rows
            for name in names
            if prefix + name + suffix in self.estimates
        )
        return frame.astype(dict.fromkeys(("mean", "low", "high"), float))

    def _scores(self, suffix: str) -> dict[str, Any]:
        def named(prefix: str, names: Sequence[str]) -> dict[str, Any]:
            return {name: self.estimates[prefix + name + suffix] for name in names}

        return {
            **named("", MEASURES),
            "thresholds": [
                {"alarm_share": percent / 100, **named(f"top {percent}%.", AT_A_THRESHOLD)}
                for percent in ALARM_PERCENTS
            ],
            "calibration": [
                named(f"tenth {number}.", ("forecast", "observed"))
                for number in range(1, CALIBRATION_BINS + 1)
            ],
            "importance": named("importance.", self._ranked("importance.")),
        }

    def to_dict(self) -> dict[str, Any]:
        window_ms, lead_ms, near_ms = self.question
        return {
            "database": None if self.database is None else str(self.database),
            "study": self.study,
            "source": dict(self.source),
            "model": self.model,
            "folds": FOLDS,
            "window_min": window_ms / MINUTE_MS,
            "lead_min": lead_ms / MINUTE_MS,
            "drop_near_min": None if near_ms is None else near_ms / MINUTE_MS,
            **self._scores(""),
            "features": {n: self.estimates[f"feature.{n}"] for n in self._ranked("feature.")},
            "groups": {name: self._scores(end) for name, end in self._suffixes.items() if end},
            "forecast": self.explained,
            "saved": None if self.saved is None else str(self.saved),
            "notices": list(self.notices),
        }
