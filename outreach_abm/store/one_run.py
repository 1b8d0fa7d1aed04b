"""Choosing one logged run of a results file, so that replications are never pooled."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.store.reader import read_view
from outreach_abm.store.views import RUN_COLUMNS


@dataclass(frozen=True)
class OneRun:
    path: Path
    study: int
    variant: str
    policy: str
    replication: int

    def read(self, view: str) -> pd.DataFrame:
        """This run's rows of a public view, without the columns that name the run."""
        key = {name: getattr(self, name) for name in RUN_COLUMNS}
        return read_view(self.path, view, **key).drop(columns=list(RUN_COLUMNS))

    def __str__(self) -> str:
        arm = f"{self.variant}/{self.policy}" if self.variant else self.policy
        return f"{self.path} (study {self.study}, {arm}, replication {self.replication})"


def choose_run(
    path: Path,
    study: int | None = None,
    variant: str | None = None,
    policy: str | None = None,
    replication: int | None = None,
) -> OneRun:
    """By default the latest study with a log, and its first logged replication.

    The variant and the policy must be given where there are several.
    """
    runs, place = read_view(path, "runs"), Place(str(path))
    wanted = {"study": study, "variant": variant, "policy": policy, "replication": replication}
    for name, value in wanted.items():
        if value is not None:
            if not (runs[name] == value).any():
                known = runs[name].unique().tolist()
                fix = suggest(value, filter(None, known)) if isinstance(value, str) else ""
                fix = fix or f"they go from {min(known, default=0)} to {max(known, default=0)}"
                raise InputError(f'has no {name} "{value}"; {fix}', place)
            runs = runs[runs[name] == value]
    runs = runs[runs["logged"] == 1]
    if runs.empty:
        raise InputError("kept no event log for this run; run it again with --events all", place)
    runs = runs[runs["study"] == runs["study"].max()]
    for name in ("variant", "policy"):
        if len(choices := runs[name].unique()) > 1:
            problem = f"study {runs['study'].iloc[0]} has more than one {name}"
            raise InputError(f"{problem}; add --{name} and {suggest('', choices)}", place)
    first = runs.sort_values("replication").iloc[0]
    return OneRun(
        path, int(first["study"]), first["variant"], first["policy"], int(first["replication"])
    )
