"""What a run's stored scenario says of its trial."""

from copy import deepcopy
from typing import Any

from outreach_abm.policies.trial_record import record_column
from outreach_abm.store.logged_run import LoggedRun
from outreach_abm.studies.smart_data import run_column


class StoredTrial:
    """`policy` is a copy of the run's controllers, and `controller` the first with stages."""

    def __init__(self, run: LoggedRun) -> None:
        scenario = run.scenario()
        self.traits = list((scenario.get("population") or {}).get("traits") or ())
        self._outcomes = list(scenario.get("outcomes") or ())
        self.policy: list[dict[str, Any]] = _as_list(
            deepcopy(scenario["policies"][run.key["policy"]])
        )
        staged = (each for each in self.policy if "stages" in each)
        self.controller: dict[str, Any] = next(staged, {"stages": []})
        self.controller["stages"] = self.stages = _as_list(self.controller["stages"])

    def recorded(self, number: int) -> dict[str, Any]:
        """The expressions that a stage records, by each name that their columns may have."""
        record = self.stages[number - 1].get("record") or {}
        if not isinstance(record, dict):
            record = {text: text for text in _as_list(record)}
        named = {record_column(str(label)): text for label, text in record.items()}
        return {f"{name}{end}": text for end in (number, "") for name, text in named.items()}

    def still_to_come(self, stage: str) -> set[str]:
        """The columns that are filled in only after this stage's arm is drawn."""
        late, early = {*self._outcomes, "responded"}, set(self.traits)
        if (digits := run_column(stage, "") or "").isdigit():
            for number in range(1, len(self.stages) + 1):
                own = {f"probability{number}", *self.recorded(number)}
                (early if number <= int(digits) else late).update(own)
                if number >= int(digits):
                    late |= {f"stage{number}", f"responded{number}"}
        return late - early


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
