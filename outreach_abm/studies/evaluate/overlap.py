"""Whether a log can speak for a target policy, and where it cannot."""

from dataclasses import dataclass

import numpy as np

from outreach_abm.analysis.off_policy import departs_from_zero
from outreach_abm.core.arrays import Flags, Floats, Ints
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.core.records import LEAST_CHANCE
from outreach_abm.scenario.tables import quote
from outreach_abm.studies.evaluate.target import MOST_ACTIONS, TargetPolicy
from outreach_abm.studies.logged_decisions import Decisions, action_key


@dataclass
class Overlap:
    """A log beside a target. Tables have a row for each action and a column for each decision."""

    log: Decisions
    names: list[str]
    action: Ints
    target: Floats
    possible: Floats

    @classmethod
    def of(cls, log: Decisions, policy: TargetPolicy) -> Overlap:
        # A run's actions are exact names, and a table's were typed.
        exact = {*log.action.labels, *log.possible} if log.day is not None else set()

        def key(name: str) -> str:
            return name if name in exact else action_key(name)

        if len(log.action.labels) > MOST_ACTIONS:
            problem = f"this has over {MOST_ACTIONS} different values; name the column of actions"
            raise InputError(problem, Place("--action"))
        spelled: dict[str, str] = {}
        for name in (*log.action.labels, *log.possible, *policy.chances):
            spelled.setdefault(key(name), name)
        number = {each: position for position, each in enumerate(spelled)}
        target = np.zeros((len(number), len(log.action)))
        for name, chance in policy.chances.items():
            target[number[key(name)]] += chance
        possible = np.full(target.shape, np.nan)
        for name, could in log.possible.items():
            if log.day is None and key(name) not in map(key, log.action.labels):
                problem = f"{quote(name)} is never logged; {suggest(name, log.action.labels)}"
                raise InputError(problem, Place("--chance"))
            possible[number[key(name)]] = could
        action = np.array([number[key(name)] for name in log.action.labels])[log.action.codes]
        return cls(log, list(spelled.values()), action, target, possible)

    def shared(self, rows: Ints) -> Flags:
        """The rows in which all that the target may do had a real chance."""
        wanted, possible = self.target[:, rows] >= LEAST_CHANCE, self.possible[:, rows]
        # Where only the chosen action's chance is known, trimming would select on the choice.
        if (wanted & np.isnan(possible)).any():
            fix = "use --where" if self.log.day is not None else "add --chance ACTION=COLUMN"
            raise InputError(f"this needs each action's chance; {fix}", Place("--trim"))
        shared: Flags = ~(wanted & (possible == 0)).any(axis=0)
        return shared

    def require_logged(self, rows: Ints) -> None:
        logged = np.unique(self.action[rows]).tolist()
        for number, name in enumerate(self.names):
            wanted = np.count_nonzero(self.target[number, rows])
            if wanted and number not in logged:
                raise self.refusal(
                    f"the target chooses {quote(name)} in {wanted:,} of {len(rows):,} decisions, "
                    f"and none of them logged it; {suggest(name, (self.names[n] for n in logged))}"
                )

    def require(self, rows: Ints, patient: Ints) -> None:
        """Refuse unless these rows, whose patients are numbered from 0, cover the target."""
        action, probability = self.action[rows], self.log.probability[rows]
        for number, name in enumerate(self.names):
            wanted, chosen = self.target[number, rows], action == number
            possible = self.possible[number, rows]
            ruled_out = np.where(
                np.isnan(possible), ~chosen & (1 - probability < LEAST_CHANCE), possible == 0
            )
            if (gap := ruled_out & (wanted >= LEAST_CHANCE)).any():
                can_trim = not np.isnan(possible).any()
                raise self.refusal(
                    f"in {gap.sum():,} of {len(rows):,} decisions ({self._where(rows[gap])}) the "
                    f"target chooses {quote(name)}, which had no chance, or under "
                    f"{LEAST_CHANCE:.1%}: the logger was set on another action, or had no budget "
                    "for this one. Log with a policy that explores, such as epsilon_greedy, or "
                    f"leave those decisions out with {'--trim' if can_trim else '--where'}"
                )
        for number, name in enumerate(self.names):
            # With overlap and true chances, weighting gives each action its share of the target.
            wanted = self.target[number, rows]
            found = wanted * (action == number) / probability
            if wanted.any() and departs_from_zero(found - wanted, patient):
                share = found.sum() / wanted.sum()
                facts = (
                    f"weighted by their chances, the logged choices of {quote(name)} stand for "
                    f"{share:.0%} of the decisions in which the target chooses it, not 100%"
                )
                if share < 1:
                    raise self.refusal(
                        f"{facts}; it had next to no chance in the rest, or the probabilities are "
                        "wrong. Use --where to keep the decisions in which it was open"
                    )
                raise InputError(
                    f"{facts}; give the chance of the action that was chosen, and a row for every "
                    "decision, including those to do nothing",
                    Place(self.log.source["file"]),
                )

    def refusal(self, problem: str) -> InputError:
        return InputError(f"no overlap: {problem}", Place(self.log.source["file"]))

    def _where(self, rows: Ints) -> str:
        log = self.log
        patients = f"{len(np.unique(log.patient.codes[rows])):,} of the patients"
        if log.day is None:
            return f"{patients}, first on line {log.place(int(rows[0]), 'action').line}"
        first, last = log.day[rows].min(), log.day[rows].max()
        return f"{patients}, " + (f"day {first}" if first == last else f"days {first} to {last}")
