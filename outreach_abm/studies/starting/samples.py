"""`samples`: made-up files, laid out as a clinic would keep them."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path
from random import Random

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.context import DEFAULT_START

Row = Sequence[object]


def samples(folder: str | Path = ".") -> list[Path]:
    """Write a roster, a rota and some logs as CSV, and return their paths. Never overwrites."""
    surveys, lapses = _surveys_and_lapses()
    tables: dict[str, Iterable[Row]] = {
        "patients.csv": _patients(),
        "rota.csv": _rota(),
        "calls.csv": _calls(),
        "decisions.csv": _decisions(),
        "surveys.csv": surveys,
        "lapses.csv": lapses,
    }
    paths = [Path(folder).expanduser() / name for name in tables]
    for path in filter(Path.exists, paths):
        raise InputError("already exists; name another folder", Place(str(path)))
    for path, rows in zip(paths, tables.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
    return paths


def _weekdays(weeks: int) -> list[date]:
    return [DEFAULT_START + timedelta(day) for day in range(7 * weeks) if day % 7 < 5]


def _patients() -> Iterator[Row]:
    random = Random(1)
    yield "MRN", "Date of birth", "Preferred language", "Referral date", "Clinic"
    for number, referred in enumerate(sorted(random.choices(_weekdays(4), k=4000)), 1):
        born = referred - timedelta(random.randint(18 * 366, 90 * 365))
        language = random.choices(["English", "Spanish", "Vietnamese"], [75, 22, 3])[0]
        yield f"{number:06}", born, language, referred, random.choice(["North", "South"])


def _rota() -> Iterator[Row]:
    yield "Name", "Days", "Start", "End", "Lunch", "Languages"
    yield "Seat 1", "Mon-Fri", "8:30 AM", "4:30 PM", "12:00-12:30", "English"
    yield "Seat 2", "Tue, Thu", "9:00 AM", "1:00 PM", "", "English, Spanish"


def _calls() -> Iterator[Row]:
    """Outbound calls, of which 35% are answered and last 10 minutes on average."""
    random = Random(2)
    yield "started", "result", "talk_seconds"
    for day in _weekdays(2):
        for minute in sorted(random.sample(range(9 * 60, 17 * 60), 80)):
            started = datetime.combine(day, time()) + timedelta(minutes=minute)
            if random.random() < 0.35:
                yield started, "answered", round(random.gammavariate(4, 150))
            else:
                yield started, "no answer", 0


def _decisions() -> Iterator[Row]:
    """A micro-randomized trial: a text goes with chance 0.6, and adds 200 steps."""
    random = Random(3)
    yield "id", "decision", "available", "sent", "action", "chance", "steps_before", "steps"
    for patient in range(1, 81):
        for decision in range(1, 31):
            available = random.random() < 0.8
            sent = available and random.random() < 0.6
            action, chance = ("text", 0.6) if sent else ("none", 0.4 if available else 1)
            before = random.randint(0, 2000)
            steps = before // 2 + 200 * sent + random.randint(0, 1000)
            yield patient, decision, int(available), int(sent), action, chance, before, steps


def _surveys_and_lapses() -> tuple[list[Row], list[Row]]:
    """A survey each morning. Craving brings lapses that evening, and stress does not."""
    random = Random(4)
    surveys: list[Row] = [("id", "time", "sex", "craving", "stress")]
    lapses: list[Row] = [("id", "onset")]
    first = datetime.combine(DEFAULT_START, time(8))
    for patient in range(1, 61):
        sex = random.choice(["female", "male"])
        for morning in (first + timedelta(day) for day in range(42)):
            craving = random.randint(0, 10)
            surveys.append((patient, morning, sex, craving, random.randint(0, 10)))
            if random.random() < 0.3 * (craving / 10) ** 3:
                lapses.append((patient, morning + timedelta(hours=11)))
    return surveys, lapses
