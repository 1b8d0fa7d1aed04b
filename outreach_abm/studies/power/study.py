"""`power`: how often a simulated trial finds what is there, and how many patients that takes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from math import inf
from numbers import Integral
from typing import Any, Unpack

import pandas as pd

from outreach_abm.analysis.rejections import rate
from outreach_abm.core.arrays import Flags
from outreach_abm.core.errors import InputError, Place, suggest
from outreach_abm.core.extras import require_extra
from outreach_abm.scenario.load import Source
from outreach_abm.studies.comparison import count_flags
from outreach_abm.studies.power.design import Question
from outreach_abm.studies.power.rates import STAGES, Judge, formula
from outreach_abm.studies.power.regimes import BEST, REGIMES, regime_label
from outreach_abm.studies.power.result import Power
from outreach_abm.studies.power.search import LEAST_SIZE, smallest_size
from outreach_abm.studies.power.sizes import Design, read_sizes
from outreach_abm.studies.running.arms import Arm, notices_of
from outreach_abm.studies.running.options import Options, SharedOptions
from outreach_abm.studies.running.study import Study, open_study
from outreach_abm.studies.smart_data import Names, listed

TRIALS, MOST_TRIALS, FEWEST_TO_SEARCH = 1000, 1_000_000, 20
MAX_SIZE = 20_000
_LARGEST_START = 500  # A search climbs cheaply, and descends at great cost.


@dataclass(frozen=True)
class Request:
    """The arguments of `power` that are its own."""

    size: int | str | Sequence[int | str] | None = None
    trials: int | None = None
    moderators: Names | None = None
    outcome: str | None = None
    controls: Names | None = None
    alpha: float = 0.05
    gee: bool = False
    regimes: bool = False
    minimize: bool = False
    within: float | None = None
    power: float | None = None
    test: str | None = None
    holm: bool = False
    max_size: int | None = None
    variant: str | None = None

    def __post_init__(self) -> None:
        for option, value, low, high, example in (
            ("--alpha", self.alpha, 0, 0.5, 0.05),
            ("--power", self.power, self.alpha, 1, 0.8),
        ):
            if value is not None and not low < value < high:
                fix = f"give a share between {low:g} and {high:g}, such as {example}"
                raise InputError(f"is {value:g}; {fix}", Place(option))
        if self.within is not None and not 0 <= self.within < inf:
            raise InputError(f"is {self.within:g}; give 0 or more", Place("--within"))
        if self.max_size is not None and self.max_size < LEAST_SIZE:
            raise InputError(f"is {self.max_size}; give {LEAST_SIZE} or more", Place("--max-size"))
        for option, is_given, needed, is_met in (
            ("--minimize", self.minimize, "--regimes", self.has_regimes),
            ("--within", self.within is not None, "--regimes", self.has_regimes),
            ("--test", self.test is not None, "--power", self.power),
            ("--holm", self.holm, "--power", self.power),
            ("--max-size", self.max_size is not None, "--power", self.power),
        ):
            if is_given and not is_met:
                raise InputError(f"is only for {needed}; add that, or remove this", Place(option))
        if self.holm and self.test == BEST:
            raise InputError("picking the best is not a test; remove this", Place("--holm"))

    @property
    def has_regimes(self) -> bool:
        return self.regimes or (self.test or "").startswith(f"{REGIMES}.")


def power(
    scenario: Source,
    *,
    size: int | str | Sequence[int | str] | None = None,
    trials: int | None = None,
    moderators: Names | None = None,
    outcome: str | None = None,
    controls: Names | None = None,
    alpha: float = 0.05,
    gee: bool = False,
    regimes: bool = False,
    minimize: bool = False,
    within: float | None = None,
    power: float | None = None,
    test: str | None = None,
    holm: bool = False,
    max_size: int | None = None,
    variant: str | None = None,
    **options: Unpack[SharedOptions],
) -> Power:
    """Simulate and analyze a trial many times. It also takes the options of `run`.

    Bad input raises InputError, and adds nothing to any database.

    Args:
        scenario: A path, a bundled name or a mapping, with a policy that randomizes in stages.
        size: The numbers of patients to try; by default the scenario's.
        trials: How many to simulate at each size; by default 1,000.
        moderators: Traits or records whose interaction with the arm is tested at each stage.
        outcome: One of `outcomes`, or "responded"; by default response before the next stage.
        controls: Baseline columns to adjust for, without testing them.
        alpha: The two-sided level of each test.
        gee: Whether to fit all stages' responses in one exchangeable GEE.
        regimes: Whether to compare the embedded regimes too, and pick the best.
        minimize: Whether the best regime has the lowest outcome.
        within: A regime this close to the best counts as best.
        power: Search for the smallest size that has this power, such as 0.8.
        test: What the search is for, such as "stage2.race", "regimes.1v3" or "regimes.best"; by
            default the first main effect.
        holm: Whether the search is for the power after Holm's correction.
        max_size: Where the search gives up; by default 20,000.
        variant: Which of the scenario's variants; by default the first.
    """
    given = locals()
    request = Request(**{name: given[name] for name in Request.__dataclass_fields__})
    return run_power(Options(scenario, **options), request)


def run_power(options: Options, request: Request) -> Power:
    trials = _trials(options, request)
    sizes: list[int | None] = [*read_sizes(request.size)]
    moderators, controls = (
        tuple(dict.fromkeys(listed(names))) for names in (request.moderators, request.controls)
    )
    question = Question(request.outcome, moderators, controls, request.gee)
    design = Design(options, question, request.variant)
    if request.gee:
        require_extra("gee", "statsmodels")
    if request.power is not None:
        design.trial = replace(design.trial, formula_for=request.test or design.trial.tests[0])
    judge = _judge(design, request, sizes[-1] if sizes else None)
    if not sizes and request.power is None:
        sizes = [None]
    arms = {size or design.own_size: design.at(size) for size in sizes}

    arguments = asdict(replace(request, size=None)) | asdict(question) | {"size": sizes}
    with open_study("power", design.written.scenario.name, options, **arguments) as study:
        study.simulate((arm, range(trials)) for arm in arms.values())
        runs = {size: arm.frame() for size, arm in arms.items()}
        smallest = None
        if request.power is not None:
            smallest, size, last = _search(study, design, judge, request, trials)
            if smallest["size"] is not None or not runs:
                arms.setdefault(size, design.at(size))
                runs.setdefault(size, last)
        runs = dict(sorted(runs.items()))
        parts = {str(size): judge.summary(frame) for size, frame in runs.items()}
        notices = [design.notice, *notices_of(arms.values()), *_notices(judge, runs, smallest)]
        result = Power(
            {
                "scenario": design.written.scenario.name,
                "design": design.written.key,
                **asdict(question),
                "alpha": request.alpha,
                "minimize": request.minimize,
                "within": judge.within,
                "trials": {str(size): len(frame) for size, frame in runs.items()},
                **{
                    field: {size: part[field] for size, part in parts.items()}
                    for field in next(iter(parts.values()))
                },
                "smallest": smallest,
                "flags": {str(size): count_flags(arms[size]) for size in runs},
                "notices": [text for text in notices if text],
            }
        )
        study.finish(result, result.to_dict)
    return result


def _trials(options: Options, request: Request) -> int:
    given = {each for each in (request.trials, options.replications) if each is not None}
    if len(given) > 1:
        raise InputError("says the same as --replications; give one of them", Place("--trials"))
    trials = given.pop() if given else TRIALS
    fewest = 1 if request.power is None else FEWEST_TO_SEARCH
    if not isinstance(trials, Integral) or not fewest <= trials <= MOST_TRIALS:
        raise InputError(f"is {trials}; give {fewest} to {MOST_TRIALS:,}", Place("--trials"))
    return int(trials)


def _judge(design: Design, request: Request, largest: int | None) -> Judge:
    families, labels = {STAGES: design.trial.tests}, []
    if request.has_regimes:
        design.regimes = design.find_regimes(largest, request.minimize)
        families[REGIMES] = list(design.regimes.pairs)
        labels = [regime_label(regime) for regime in design.regimes.regimes]
    judge = Judge(families, request.alpha, labels, request.minimize, request.within or 0.0)
    if request.test is not None and request.test not in judge.tests:
        fix = suggest(request.test, judge.tests)
        raise InputError(f'no test is named "{request.test}"; {fix}', Place("--test"))
    if request.test == BEST and (request.power or 0) <= 1 / len(labels):
        problem = f"a blind pick among {len(labels)} regimes does as well"
        raise InputError(f"{problem}; ask for more, such as 0.8", Place("--power"))
    return judge


def _search(
    study: Study, design: Design, judge: Judge, request: Request, trials: int
) -> tuple[dict[str, Any], int, pd.DataFrame]:
    """The answer, with the last size simulated and its trials."""
    test, target = design.trial.formula_for, request.power
    assert test is not None and target is not None
    tried: dict[int, pd.DataFrame] = {}

    def simulated(arm: Arm, replications: range) -> pd.DataFrame:
        study.simulate([(arm, replications)])
        return arm.frame().loc[list(replications)]

    def succeeded(size: int, count: int) -> Flags:
        tried[size] = simulated(design.at(size), range(count))
        return judge.succeeded(tried[size], request.holm)[test]

    if test == BEST:
        by_chance = 1 / len(judge.regimes)
    else:
        family = next(tests for tests in judge.families.values() if test in tests)
        by_chance = judge.alpha / 2 / (len(family) if request.holm else 1)
    most = min(request.max_size or MAX_SIZE, design.most)
    start = min(design.own_size, _LARGEST_START)
    found = smallest_size(succeeded, target, by_chance, start, most, trials)
    size, runs = found.last_tried, tried[found.last_tried]
    if found.size is not None:
        size, runs = found.size, simulated(design.at(found.size), range(trials, 2 * trials))
    answer = {
        "test": test,
        "power": target,
        "holm": request.holm,
        **asdict(found),
        "confirmed": rate(judge.succeeded(runs, request.holm)[test]),
        "formula": formula(runs, target, judge.alpha),
    }
    return answer, size, runs


def _notices(
    judge: Judge, runs: dict[int, pd.DataFrame], smallest: dict[str, Any] | None
) -> list[str]:
    notices = []
    size, largest = max(runs.items())
    if not largest.filter(regex=r"^p\.").count().sum():
        notices.append(
            "No trial could be analyzed: its outcome never varied, or too few patients had one. "
            "Check --outcome and --size."
        )
    if judge.regimes and (rivals := judge.rivals(largest)):
        notices.append(
            f"At {size:,} patients, these regimes may be as good as the best but count as wrong "
            f"picks: {', '.join(map(str, rivals))}. --within sets how close is good enough."
        )
    if smallest and smallest["size"] and smallest["confirmed"]["high"] < smallest["power"]:
        notices.append("Fresh trials fell short at the size found; check larger ones with --size.")
    return notices
