"""The names that every expression knows, and who may use them."""

from collections.abc import Mapping
from dataclasses import dataclass
from keyword import kwlist
from typing import Literal

type Argument = Literal[
    "action",
    "channel",
    "action_or_channel",
    "barrier",
    "days",
    "expression",
    "column",
    "item",
    "model",
]
type Access = Literal["anywhere", "observed", "hidden", "roster"]


@dataclass(frozen=True)
class Word:
    """A built-in name. `args` is None if it is written without parentheses."""

    access: Access
    example: str
    args: tuple[Argument, ...] | None = None


VOCABULARY: Mapping[str, Word] = {
    word.example.partition("(")[0]: word
    for word in (
        Word("anywhere", "patient"),
        Word("anywhere", "day"),
        Word("anywhere", "weekday"),
        Word("anywhere", "hour"),
        Word("anywhere", "days_enrolled"),
        Word("observed", "missed_days"),
        Word("observed", "adherence(7)", ("days",)),
        Word("observed", "adherence_after('reminder', 5, 0.6)", ("action", "days", "expression")),
        Word("observed", "responded"),
        Word("observed", "reports('forgetting')", ("barrier",)),
        Word("observed", "assigned('reminder')", ("action",)),
        Word("observed", "received('reminder')", ("action",)),
        Word("observed", "times_received('reminder')", ("action",)),
        Word("observed", "open('reminder')", ("action",)),
        Word("observed", "days_since_reached('sms')", ("action_or_channel",)),
        Word("observed", "days_since_attempt('sms')", ("action_or_channel",)),
        Word("observed", "contacts(7)", ("days",)),
        Word("observed", "attempts(7)", ("days",)),
        Word("observed", "backlog('human')", ("channel",)),
        Word("observed", "mean_answer('craving', 7)", ("item", "days")),
        Word("observed", "missed_surveys(7)", ("days",)),
        Word("observed", "days_since_survey"),
        Word("observed", "reported_lapses(7)", ("days",)),
        Word("observed", "days_since_reported_lapse"),
        Word("observed", "top_risk('risk')", ("model",)),
        Word("hidden", "fatigue"),
        Word("hidden", "lapsed"),
        Word("hidden", "lapses"),
        Word("hidden", "days_since_lapse"),
        Word("hidden", "has('forgetting')", ("barrier",)),
        Word("roster", "col('Date of birth')", ("column",)),
        Word("roster", "years_since(birthdate)", ("column",)),
    )
}

# The fewest and most arguments of each function, and how it is written.
FUNCTIONS: Mapping[str, tuple[int, int, str]] = {
    "abs": (1, 1, "abs(x)"),
    "exp": (1, 1, "exp(x)"),
    "log": (1, 1, "log(x)"),
    "logit": (1, 1, "logit(p)"),
    "expit": (1, 1, "expit(x)"),
    "cos": (1, 1, "cos(x)"),
    "round": (1, 2, "round(x) or round(x, digits)"),
    "min": (2, 100, "min(x, y)"),
    "max": (2, 100, "max(x, y)"),
    "clip": (3, 3, "clip(x, low, high)"),
    "missing": (1, 1, "missing(x)"),
    "normal": (2, 2, "normal(mean, sd)"),
    "uniform": (0, 0, "uniform()"),
    "bernoulli": (1, 1, "bernoulli(p)"),
}
DRAWS = frozenset({"normal", "uniform", "bernoulli"})
TRUTHS: Mapping[str, bool] = {"true": True, "false": False}

RESERVED = frozenset({*VOCABULARY, *FUNCTIONS, *TRUTHS, *kwlist})
