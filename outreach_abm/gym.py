"""A Gymnasium environment in which the learner is one more controller of a policy."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from outreach_abm.core.clock import Phase
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.core.extras import require_extra
from outreach_abm.core.units import DAY_MS, MINUTE_MS
from outreach_abm.model import OutreachModel
from outreach_abm.policies.base import Choices, Observer, Order
from outreach_abm.policies.custom import Watching
from outreach_abm.policies.rewards import Rewards
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame
from outreach_abm.scenario.load import Source, load_scenario

require_extra("gym", "gymnasium")

import gymnasium  # noqa: E402

LARGEST = 1e6  # Stands for infinity, such as the days since a contact that never was.
_REWARD = "reward"
_POLICY = "gymnasium"

Observation = NDArray[np.float32]


class Learner(Watching):
    """Leaves each decision open, for the environment to make."""

    def __init__(self, spec: schema.Custom, observer: Observer) -> None:
        super().__init__(spec, observer)
        del self.observes[_REWARD]
        self.rewards = Rewards(spec.observes[_REWARD], observer)
        self.numbers = observer.numbers([schema.NO_ACTION, *spec.actions])
        self.open: tuple[Frame, Order] | None = None

    def decide(self, frame: Frame, order: Order) -> None:
        self.open = frame, order


class OutreachEnv(gymnasium.Env[Observation, NDArray[np.int64]]):
    """An episode is one replication, and a step goes from one wake of the learner to the next.

    An observation has a row for each patient: 1 if they may be contacted now, then `observes`.
    Rows of other patients are 0. An action gives each patient 0 for none, or n for the nth of
    `actions`. The reward is the sum of `reward` over patients in follow-up, read at the next wake.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]

    def __init__(
        self,
        scenario: Source,
        *,
        actions: Sequence[str],
        observes: Sequence[str],
        reward: str,
        beside: str | None = None,
        controller: Mapping[str, object] | None = None,
        set: Mapping[str, object] | None = None,
    ) -> None:
        """`beside` names a policy whose controllers also run, first. `controller` holds keys such
        as `at`, `every` and `who`. `set` changes the scenario by dotted keys."""
        others: list[object] = []
        if beside is not None:
            policies = load_scenario(scenario, changes=set or {}).resolved["policies"]
            if beside not in policies:
                fix = suggest(beside, policies)
                raise InputError(f'there is no policy "{beside}"; {fix}', Place(key="beside"))
            others = policies[beside] if isinstance(policies[beside], list) else [policies[beside]]
        own = {
            **(controller or {}),
            "kind": "custom",
            "class": Learner.__name__,
            "actions": [action for action in actions if action != schema.NO_ACTION],
            "observes": {str(n): each for n, each in enumerate(observes)} | {_REWARD: reward},
        }
        changes = {**(set or {}), f"policies.{_POLICY}": [*others, own]}
        self.scenario = load_scenario(scenario, changes=changes)
        self._phase = Phase.DECISIONS + len(others) + 1
        self._end_ms = self.scenario.days * DAY_MS
        self._start(0)
        size, choices = self.model.cohort.size, len(self._learner.numbers)
        if not size:
            raise InputError("there are no patients to decide for; add a population")
        self.action_names = (schema.NO_ACTION, *self._learner.actions)
        self.action_space = gymnasium.spaces.MultiDiscrete(np.full(size, choices))
        self.observation_space = gymnasium.spaces.Box(-LARGEST, LARGEST, (size, 1 + len(observes)))

    def _start(self, replication: int) -> None:
        self.model = OutreachModel(self.scenario, _POLICY, replication, plugins=[Learner])
        learner = self.model.controllers[-1].policy
        assert isinstance(learner, Learner)
        self._learner, self._now_ms, self._wake = learner, -1, -1

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """`options={"replication": n}` meets the patients and luck of that replication of a run."""
        super().reset(seed=seed)
        drawn = int(self.np_random.integers(2**31))
        replication = (options or {}).get("replication", drawn)
        self._start(replication)
        self._run_to_next_wake()
        return self._observe(), {"replication": replication, "time_min": self._now_ms / MINUTE_MS}

    def step(
        self, action: NDArray[np.int64]
    ) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """The last step is truncated, and its info holds the run's `metrics`."""
        if not 0 <= self._now_ms < self._end_ms:
            raise gymnasium.error.ResetNeeded("no episode is under way; call reset()")
        learner = self._learner
        try:
            chosen = np.asarray(action)
        except ValueError:  # It is ragged.
            chosen = np.zeros(0, np.int64)
        if chosen not in self.action_space:
            raise InputError(
                f"an action is {self.model.cohort.size} whole numbers, one for each patient, "
                f"from 0 to {len(learner.numbers) - 1}"
            )
        if learner.open is not None:
            frame, order = learner.open
            order(Choices(frame.rows, learner.numbers[chosen[frame.rows].astype(np.int64)]))
        rows = self.model.cohort.enrollment.enrolled(self._now_ms).rows
        pending = learner.rewards.expect(rows, self._wake)
        self._run_to_next_wake()
        rewards = np.zeros(len(chosen))
        rewards[rows] = np.nan_to_num(learner.rewards.read(pending, self._now_ms))
        info: dict[str, Any] = {"rewards": rewards, "time_min": self._now_ms / MINUTE_MS}
        observation = self._observe()
        if is_over := self._now_ms >= self._end_ms:
            info["metrics"] = self.model.run().metrics
        return observation, float(rewards.sum()), False, is_over, info

    def _run_to_next_wake(self) -> None:
        self._learner.open = None
        self._now_ms = min(self._learner.spec.wake_after(self._now_ms), self._end_ms)
        self._wake += 1
        self.model.run_until_phase(self._now_ms, self._phase)
        if self._now_ms == self._end_ms:
            # The last observation lets a learner estimate what would have followed.
            frame = self.model.cohort.enrollment.reachable(self._now_ms, self._wake)
            self._learner.open = frame, lambda choices: np.zeros(len(choices.rows), np.bool_)

    def _observe(self) -> Observation:
        observation = np.zeros(
            (self.model.cohort.size, 1 + len(self._learner.observes)), np.float32
        )
        if self._learner.open is not None:
            frame = self._learner.open[0]
            observation[frame.rows, 0] = 1
            for column, observed in enumerate(self._learner.observes.values(), 1):
                values = np.nan_to_num(observed.numbers(frame))
                observation[frame.rows, column] = np.clip(values, -LARGEST, LARGEST)
        return observation
