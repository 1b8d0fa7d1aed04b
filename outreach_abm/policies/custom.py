"""A user's own policy: what it is shown, and the checking of what it returns."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from outreach_abm.core.arrays import Categories, Floats, Ints
from outreach_abm.core.errors import InputError, suggest
from outreach_abm.core.units import DAY_MS, MINUTE_MS
from outreach_abm.policies.base import Choices, Observer, Order, Policy
from outreach_abm.policies.plugins import users_code
from outreach_abm.scenario import schema
from outreach_abm.scenario.evaluation import Frame

_EXPECTED = "return Orders(patient, action), or None"


class Orders(NamedTuple):
    """What to order. All but `patient` may be one value for everybody.

    With a `probability`, each choice is logged as a decision.
    """

    patient: ArrayLike
    action: ArrayLike
    priority: ArrayLike | None = None
    probability: ArrayLike | None = None


class View:
    """The patients whom a controller may contact now. `view[name]` is a column of `observes`."""

    def __init__(
        self, frame: Frame, columns: Mapping[str, NDArray[Any]], luck: Callable[[str], Floats]
    ) -> None:
        self.patient: Ints = frame.rows.copy()
        self.time_min = int(frame.now_ms) / MINUTE_MS
        self.day = int(frame.now_ms) // DAY_MS
        self._columns, self._luck = columns, luck
        for column in (self.patient, *columns.values()):
            column.flags.writeable = False

    def __len__(self) -> int:
        return len(self.patient)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._columns:
            known = ", ".join(self._columns) or "nothing"
            raise LookupError(f'add "{name}" to the controller\'s observes, which has {known}')
        return self._columns[name]

    def uniform(self, purpose: str = "") -> Floats:
        """A keyed draw for each patient: the same for one purpose, patient and wake."""
        return self._luck(purpose)


class Watching(Policy):
    """Reads the `observes` of a custom controller."""

    def __init__(self, spec: schema.Custom, observer: Observer) -> None:
        super().__init__(spec, observer)
        self.spec = spec
        self.actions = spec.actions
        self.observes = {
            name: observer.bind(value, f"observes/{name}") for name, value in spec.observes.items()
        }


class Custom(Watching):
    def __init__(self, spec: schema.Custom, observer: Observer, user_class: type) -> None:
        super().__init__(spec, observer)
        if not callable(getattr(user_class, "decide", None)):
            raise self._error("has no method decide(self, view); add one")
        with users_code(spec.class_name, spec.place):
            self._users = user_class(**spec.settings)
        names = list(dict.fromkeys([*spec.actions, schema.NO_ACTION]))
        self._numbers = dict(zip(names, observer.numbers(names).tolist(), strict=True))

    def decide(self, frame: Frame, order: Order) -> None:
        columns = {name: value.column(frame) for name, value in self.observes.items()}
        view = View(
            frame,
            {n: c.texts() if isinstance(c, Categories) else c.copy() for n, c in columns.items()},
            lambda name: self.observer.stream(f"own/{name}").uniform(frame.rows, frame.occurrence),
        )
        with users_code(self.spec.class_name, self.spec.place):
            returned = self._users.decide(view)
        if returned is not None:
            order(self._check(returned, frame.rows))

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.spec.class_name} {problem}", self.spec.place)

    def _check(self, returned: object, shown: Ints) -> Choices:
        if not isinstance(returned, tuple) or not 2 <= len(returned) <= 4:
            raise self._error(f"returned a {type(returned).__name__}; {_EXPECTED}")
        orders = Orders(*returned)
        rows = self._patients(orders.patient, shown)
        names = self._column("action", orders.action, len(rows), str)
        labels, codes = np.unique(names, return_inverse=True)
        for label in labels.tolist():
            if label not in self._numbers:
                fix = suggest(label, self._numbers)
                raise self._error(f'ordered "{label}", which is not among its actions; {fix}')
        numbers = np.array([self._numbers[label] for label in labels.tolist()], np.int64)
        choices = Choices(rows, numbers[codes])
        if orders.priority is not None:
            choices.priority = self._column("priority", orders.priority, len(rows), float)
            if not np.isfinite(choices.priority).all():
                raise self._error("gave a priority that is infinite or NaN; try numpy.clip")
        if orders.probability is not None:
            chance = self._column("probability", orders.probability, len(rows), float)
            if len(wrong := chance[~((chance > 0) & (chance <= 1))]):
                raise self._error(f"gave a probability of {wrong[0]:g}; give above 0, up to 1")
            choices.probability = chance
        return choices

    def _patients(self, given: ArrayLike, shown: Ints) -> Ints:
        patients = self._array("patient", given, None)
        if patients.dtype == np.bool_:
            raise self._error("gave true and false as patients; give view.patient[chosen]")
        if patients.ndim != 1 or (patients.size and patients.dtype.kind not in "iu"):
            raise self._error("gave patients that are no list of whole numbers; use view.patient")
        rows = patients.astype(np.int64)
        if len(strangers := rows[~np.isin(rows, shown)]):
            raise self._error(f"chose patient {strangers[0]}, who is not in view.patient")
        if len(rows) and (counts := np.bincount(rows)).max() > 1:
            raise self._error(f"chose patient {counts.argmax()} twice; choose each at most once")
        return rows

    def _array(self, field: str, given: ArrayLike, dtype: type | None) -> NDArray[Any]:
        try:
            return np.asarray(given, dtype)
        except TypeError, ValueError, OverflowError:
            raise self._error(f"gave a {field} that is no array of numbers; {_EXPECTED}") from None

    def _column(self, field: str, given: ArrayLike, count: int, dtype: type) -> NDArray[Any]:
        values = self._array(field, given, dtype)
        if values.shape not in ((), (count,)):
            raise self._error(
                f"gave {values.size:,} values of {field} for {count:,} patients; "
                "give one, or one for each"
            )
        return np.broadcast_to(values, count)
