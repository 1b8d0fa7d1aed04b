"""Write the rosters of the bundled scenarios. Every row is random, and none is a real patient."""

import csv
import random
from datetime import datetime, timedelta
from pathlib import Path

START = datetime(2027, 1, 4)
DISCHARGES_BY_WEEKDAY = (30, 32, 32, 32, 38, 18, 14)


def members(rng: random.Random) -> list[dict[str, object]]:
    """A health plan's export, with children and the deceased, whom a scenario must leave out."""
    rows: list[dict[str, object]] = []
    for number in range(1, 1001):
        age_days = int(rng.random() * 90 * 365)
        died = rng.random() < 0.002 * age_days / 365
        died_days_ago = 1 + int(rng.random() * min(age_days, 3000))
        rows.append(
            {
                "id": f"M{number:04}",
                "birthdate": START.date() - timedelta(age_days + 1),
                "deathdate": START.date() - timedelta(died_days_ago) if died else "",
                "ethnicity": "hispanic" if rng.random() < 0.15 else "nonhispanic",
            }
        )
    return rows


def discharges(rng: random.Random) -> list[dict[str, object]]:
    """Six weeks of discharges between 10:00 and 19:00, most on Fridays and fewest at weekends."""
    times = sorted(
        START + timedelta(days=day, minutes=600 + int(rng.random() * 540))
        for day in range(42)
        for _ in range(round(DISCHARGES_BY_WEEKDAY[day % 7] * (0.7 + 0.6 * rng.random())))
    )
    return [
        {
            "id": f"D{number:04}",
            "discharged": f"{time:%Y-%m-%d %H:%M}",
            "risk": "high" if rng.random() < 0.25 else "usual",
        }
        for number, time in enumerate(times, 1)
    ]


def write_rosters(folder: Path) -> None:
    for name, make in (("program-roster.csv", members), ("discharge-roster.csv", discharges)):
        # Only `random()` is promised to give the same numbers in every version of Python.
        rows = make(random.Random(1))
        with (folder / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    write_rosters(Path(__file__).parent)
