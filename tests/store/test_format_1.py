"""A results file of format 1, kept as it was written. Every later release must open it whole."""

import csv
import shutil
from pathlib import Path

import pytest

import outreach_abm
from outreach_abm.store.reader import read_view

FOLDER = Path(__file__).parent / "format-1"
RUN = "study variant policy replication"
# Each view's rows, its columns, and its last row. Patient 2 joins on the second day, when the
# policy "texts" wakes at minute 1980. The letter that follows expires an hour later.
VIEWS = {
    "metrics": (404, f"{RUN} metric value", None),
    "daily": (280, f"{RUN} day metric value", None),
    "contacts": (
        11,
        f"{RUN} patient action channel attempt ordered_min start_min end_min worker outcome cost "
        "source",
        [2, "letter", "clerk", None, 1980, None, 2040, None, "expired", 0, "text reached"],
    ),
    "decisions": (
        8,
        f"{RUN} time_min patient controller stage action probability recorded reward possible",
        [1980, 2, "random", None, "text", 1, '{"language": "en"}', 0, '["text"]'],
    ),
    "events": (2, f"{RUN} time_min patient kind detail", [570, 0, "inbound_call", "answered"]),
    "inbound_calls": (
        1,
        f"{RUN} time_min patient channel action wait_min end_min worker outcome cost",
        [570, 0, "human", "call", 0, 580, "1", "answered", 0],
    ),
    "surveys": (20, f"{RUN} time_min patient survey item value", [2640, 2, "check", "mood", 5]),
    "patients": (6, f"{RUN} patient id language called", [2, "009", "en", 0]),
    "runs": (4, f"{RUN} oracle logged", ["texts", 1, 0, 0]),
    "flags": (
        2,
        f"{RUN} kind channel message",
        ["expiring", "clerk", "over a tenth of orders expire, which hides the backlog"],
    ),
    "studies": (1, "study kind name started arguments versions summary", None),
    "variants": (1, "study variant seed scenario digests", None),
}


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(FOLDER / "frozen.sqlite", tmp_path))


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_opens_whole(path, view):
    rows, columns, last = VIEWS[view]
    frame = read_view(path, view)[columns.split()]
    assert len(frame) == rows
    if last:
        assert frame.iloc[-1].to_numpy(object, na_value=None).tolist()[-len(last) :] == last


def test_costs_are_those_of_five_calls_and_three_texts(path):
    assert read_view(path, "metrics", metric="cost")["value"].tolist() == [10, 10, 0.75, 0.75]
    days = read_view(path, "daily", metric="cost", replication=1)
    assert days["value"].tolist() == [4, 6, 0.5, 0.25]


def test_report(path):
    report = outreach_abm.report(path).to_dict()
    page = Path(report["report"]).read_text("utf-8")
    # All three patients are called under one policy, and one calls back under the other.
    assert "0.67" in report["headline"]
    assert "0.67" in page and "over a tenth of orders expire" in page


def test_trace_has_the_dates_that_the_roster_set(path):
    _, texts = outreach_abm.trace(path, id="007").to_dict()["stories"]
    told = [(entry["time"], entry["kind"]) for entry in texts["entries"]]
    assert told[:6] == [
        *(("2027-03-03T09:00:00", kind) for kind in ("decision", "contact", "event", "order")),
        ("2027-03-03T09:30:00", "inbound_call"),
        ("2027-03-03T10:00:00", "closed"),
    ]


def test_export(path):
    tables = {}
    for written in outreach_abm.export(path).written:
        with open(written["file"], encoding="utf-8-sig", newline="") as file:
            tables[written["view"]] = list(csv.DictReader(file))
    assert {view: len(tables[view]) for view in VIEWS} == {v: n for v, (n, *_) in VIEWS.items()}
    assert [row["id"] for row in tables["patients"]] == ["007", "008", "009"] * 2
    assert path.read_bytes() == (FOLDER / "frozen.sqlite").read_bytes()


def test_a_new_study_joins_it_and_keeps_its_start_date(path):
    before = read_view(path, "contacts")
    assert outreach_abm.run(FOLDER / "frozen.yaml", out=path, workers=1).study == 2
    assert read_view(path, "contacts", study=1).equals(before)
    [story, _] = outreach_abm.trace(path, id="009").to_dict()["stories"]
    assert (story["study"], story["entries"][0]["time"]) == (2, "2027-03-04T09:00:00")
