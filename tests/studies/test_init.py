"""From a team's own roster and rota to a staffing answer."""

import re
import shlex
from datetime import date, time, timedelta
from pathlib import Path

import pytest
from manual import ROOT, blocks, commands
from openpyxl import Workbook

import outreach_abm
from outreach_abm import InputError, load_scenario
from outreach_abm.cli.main import main

HOUR_MS = 3_600_000
PLAIN = (
    "name,weekdays,hours,breaks,skills\n"
    'A,Mon-Wed,08:30-16:30,12:00-12:30,"English, Spanish"\n'
    "B,Tue,22:00-06:00,,English\n"
)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, *rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(name)
    return name


def write(name, text):
    Path(name).write_text(text)
    return name


def start(name="mine", **files):
    return load_scenario(outreach_abm.init(name, **files))


def shifts(rota):
    found = start(Path(rota).name, rota=rota).channels["human"].shifts
    return [(each.name, each.weekdays, each.hours, each.breaks, each.skills) for each in found]


def outreach(command, capsys):
    with pytest.raises(SystemExit) as ended:
        main(shlex.split(command, comments=True)[1:])
    printed, errors = capsys.readouterr()
    assert ended.value.code == 0, errors
    return printed


@pytest.mark.slow
def test_the_readme_takes_excel_files_to_an_answer_and_a_report(capsys):
    days = [date(2026, 10, 5) + timedelta(day) for day in range(28) if day % 7 < 5]
    save(
        "patients.xlsx",
        ["Overdue for screening"],
        [],
        ["Patient ID", "Patient name", "DOB", "Primary Language", "Date referred"],
        *(
            [f"{n:05}", f"Secret {n}", date(1950 + n % 40, 3, 1), "English", days[n % 20]]
            for n in range(4000)
        ),
    )
    save("rota.xlsx", ["Employee", "Mon", "Tue", "Wed", "Thu", "Fri"], ["A", *["9am-11am"] * 5])
    (block,) = [text for _, _, text in blocks(ROOT / "README.md") if "--roster" in text]
    init, _ = [line for line in commands(block) if "outreach samples" not in line]
    printed = outreach(init.replace(".csv", ".xlsx"), capsys).replace("\\\n", "")
    (staff,) = re.findall("outreach staff .*", printed)
    printed = outreach(f"{staff} --workers 1", capsys)
    # 200 patients a day take 1.7 attempts of 3.4 min each, or 19.6 h. The team has 2 h, and each
    # person adds 8: two more would fall behind, and three keep up.
    assert re.search(r"calls_only +3\n", printed)
    report = Path(re.search("Report: (.+)", printed)[1])
    assert "calls_only" in report.read_text(encoding="utf-8")
    assert not any(b"Secret" in file.read_bytes() for file in report.parent.iterdir())


def test_a_rota_means_the_same_in_each_layout():
    plain = shifts(write("plain.csv", PLAIN))
    assert plain[1] == ("B", {1}, (22 * HOUR_MS, 30 * HOUR_MS), (), {"english"})
    ends = save(
        "ends.xlsx",
        ["Staff", "Days", "Start time", "End time", "Hours", "Lunch", "Languages"],
        ["A", "Mon-Wed", time(8, 30), time(16, 30), 22.5, "12:00-12:30", "English, Spanish"],
        ["B", "Tue", time(22), time(6), 8, None, "English"],
    )
    grid = save(
        "grid.xlsx",
        ["Week 1"],
        ["Employee", "Monday", "Tue 5 Jan", "Wed", "Thu", "Break", "Skill"],
        ["A", *["8:30am - 4:30pm"] * 3, "OFF", "12:00-12:30", "English, Spanish"],
        ["B", None, "22:00-06:00", "-", None, None, "English"],
    )
    assert shifts(ends) == shifts(grid) == plain


@pytest.mark.parametrize(
    ("rota", "message"),
    [
        ("Name,Mon,Tue\nA,09:00-17:00,leave\n", "r.csv:2: Tue.*09:00-17:00"),
        ("Name,Mon 4,Mon 11\nA,09:00-17:00,09:00-17:00\n", "two columns for Mon"),
        ("Name,Mon,Tue\nA,off,off\n", "nobody works"),
        ("Name,Day,Start,End\nA,Mon,09:00,17:00\nB,Mon,09:00,\n", "r.csv:3: Start"),
        ("Date,Day,Hours,Staff\n2027-01-04,Mon,09:00-17:00,2\n", "repeats every week"),
        ('Name,Mon\nA,"9:00-12:00, 1:00-5:00"\n', "r.csv:2: Mon.*morning or afternoon"),
        ("Name,Days,Start,End\nA,Mon,9,5\n", 'r.csv:2: Start.*found "9-5"'),
        ("Name,Days,Start,End\nA,T,9am,5pm\n", "not a weekday"),
        ("Name,Start,End\nA,9am,5pm\n", 'head one "Days"'),
        ("Name,Days,In,Out\nA,Mon,9am,5pm\n", 'two "Start" and "End"'),
    ],
)
def test_a_bad_rota_is_refused_and_leaves_no_file(rota, message):
    with pytest.raises(InputError, match=message):
        start(rota=write("r.csv", rota))
    assert not Path("mine.yaml").exists()


@pytest.mark.parametrize(
    "rota",
    [
        "Days,Start,End,Lunch,Headcount\nM/W/F,0900,1700,noon-1p,2\n",
        "Days,Start,End,Lunch,People\nMWF,9.00,17.00,12.00-13.00,2\nM-F,9.00,17.00,N/A,0\n",
        'Days,Time in,Time out,Lunch start,Lunch end,Number of staff\n"M, W, F",9a,5p,12p,1p,2\n',
    ],
)
def test_a_rota_may_be_in_a_teams_own_shorthand(rota):
    shift = start(rota=write("r.csv", rota)).channels["human"].shifts[0]
    assert (shift.weekdays, shift.staff) == ({0, 2, 4}, 2)
    assert shift.hours == (9 * HOUR_MS, 17 * HOUR_MS)
    assert shift.breaks == ((12 * HOUR_MS, 13 * HOUR_MS),)


@pytest.mark.parametrize("begins", [9, 1])
def test_five_oclock_typed_in_a_workbook_is_not_taken_for_dawn(begins):
    rota = save("r.xlsx", ["Name", "Days", "Start", "End"], ["A", "Mon", time(begins), time(5)])
    with pytest.raises(InputError, match="morning or afternoon"):
        start(rota=rota)


def test_every_dated_row_joins_within_the_run():
    roster = write("p.csv", "MRN,Referred,Age\n1,2026-03-02,70\n2,,30\n3,2026-05-01,40\n")
    scenario = start("elsewhere/mine", roster=roster)
    assert (scenario.start, scenario.days) == (date(2026, 3, 2), 61)
    assert list(scenario.roster.ids.texts()) == ["1", "3"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("Referred\n1,46300", "day number"), ("Date of referral\n1,5-Oct", "not a date")],
)
def test_dates_that_cannot_be_read_are_not_replaced_by_an_even_pace(rows, message):
    with pytest.raises(InputError, match=message):
        start(roster=write("p.csv", f"MRN,{rows}\n"))


@pytest.mark.parametrize("rows", ["Referred\n1,yes", "Referral date\n1,"])
def test_a_column_with_no_dates_in_it_is_passed_over(rows):
    assert start(roster=write("p.csv", f"MRN,{rows}\n")).population.joins is None


@pytest.mark.parametrize(
    ("others", "first", "days"),
    [
        (["2026-02-03", "2026-09-30", "2026-11-04", "2062-10-15"], date(2026, 10, 5), 26),
        (["2026-10-03", "2026-11-01"], date(2026, 10, 3), 30),
        (["2026-10-05"] * 5000, date(2026, 10, 5), 26),  # The flow is small beside this backlog.
    ],
)
def test_stray_dates_add_no_idle_weeks_to_the_run(others, first, days):
    flow = [str(date(2026, 10, 5) + timedelta(day)) for day in range(28) if day % 7 < 5] * 20
    scenario = start(roster=write("p.csv", "\n".join(["Referral date", *flow, *others])))
    assert (scenario.start, scenario.days) == (first, days)


def test_a_batch_has_two_weeks_to_finish():
    assert start(roster=write("p.csv", "MRN,Referred\n1,2026-03-02\n2,2026-03-03\n")).days == 16


def test_a_roster_with_no_known_column_enters_over_four_weeks():
    scenario = start(roster=write("p.csv", "Surname,Town\n" + "Ash,Ely\n" * 280))
    assert (len(scenario.roster), scenario.population.enroll_per_day) == (280, 10)


def test_a_roster_that_is_refused_can_be_tried_again():
    with pytest.raises(InputError, match="also on line 2"):
        start(roster=write("p.csv", "MRN,Age\n1,70\n1,70\n"))
    roster = write("p.csv", "MRN,Referred\n1,01/02/2027\n")
    with pytest.raises(InputError, match="day or the month"):
        start(roster=roster)
    assert start(roster=roster, date_order="day_first").start == date(2027, 2, 1)


@pytest.mark.parametrize(
    ("skills", "is_matched"),
    [
        (("English", "english; Spanish"), True),
        (("", "Spanish"), False),
        (("English", ""), False),
        (("en", "es"), False),
    ],
)
def test_languages_are_matched_only_where_the_rota_lists_everybodys(skills, is_matched):
    roster = write("p.csv", "id,Language\n1,English\n2,English\n3,Spanish\n4,Hmong\n5,\n")
    rows = "".join(f"Mon-Fri,09:00-17:00,1,{each}\n" for each in skills)
    scenario = start(roster=roster, rota=write("r.csv", f"days,hours,staff,languages\n{rows}"))
    assert (scenario.channels["human"].needs is not None) == is_matched
    metrics = outreach_abm.OutreachModel(scenario, "calls_only").run().metrics
    assert (metrics["human.orders"] > 0, metrics["human.never_attempted"]) == (True, 0)


def test_first_slips_name_the_command_that_works():
    with pytest.raises(InputError, match="outreach init NAME --roster"):
        load_scenario(write("p.csv", "MRN\n1\n"))
    with pytest.raises(InputError, match=r"write parameters\.talk"):
        load_scenario(outreach_abm.init("mine"), changes=["talk=12"])


def test_samples_never_overwrite():
    write("rota.csv", "mine")
    with pytest.raises(InputError, match="already exists"):
        outreach_abm.samples()
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [("rota.csv", "mine")]


def test_pickup_and_talk_reach_the_channel():
    human = start(pickup=0.4, talk=12.5).channels["human"]
    assert (human.answer.constant, human.talk_time_ms.mean) == (0.4, 750_000)
    with pytest.raises(InputError, match=r"write 0\.35"):
        start("other", pickup=35)
