"""Reports in a real browser: they draw, ask for nothing, and show the database's numbers."""

import json
import shlex
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from chromium import browser  # noqa: F401
from pytest import approx
from support import write_scenario
from typer.testing import CliRunner

import outreach_abm
from outreach_abm.cli.main import app

pytestmark = pytest.mark.slow

SMALL = "--set population.size=120 --set days=14 --replications 3"
LEVEL = '"human.inbound.service_level >= 80%"'
# Each kind's command, and a figure from its JSON as the page must show it.
KINDS = {
    "sweep": (
        f"sweep clinic {SMALL} --vary channels.human.shifts.0.staff=0,1",
        lambda found: "{mean:.1%}".format(
            **found["policies"][list(found["policies"])[-1]]["adherence"]
        ),
    ),
    "staff": (
        f"staff queue --set days=2 --channel human --target {LEVEL} --max-replications 10",
        lambda found: f"It takes {found['staff']} staff on human",
    ),
    "rota": (
        f"staff peak --set days=1 --channel human --shifts peak-shifts.csv --target {LEVEL} "
        "--replications 3 --max-replications 6",
        lambda found: f"costing {found['cost']:,.0f}",
    ),
    "sensitivity": (
        f'sensitivity clinic {SMALL} --range "patients.fatigue.half_life=2..14 days"',
        lambda found: f"{found['baseline'][found['best']]['mean']:.1%} under {found['best']}",
    ),
    "calibrate": (
        'calibrate queue --set days=2 --replications 3 --set "parameters={talk: 3}" '
        '--set "channels.human.talk_time=talk min" --fit talk=1..4 '
        "--observed human.utilization=0.7",
        lambda found: f"{found['fitted']['talk']['value']:.3f}",
    ),
    "rollout": (
        "rollout shared-queue --replications 3",
        lambda found: "{:+.1f} pts".format(
            100 * next(iter(found["trials"].values()))["effects"]["call"]["gap"]["mean"]
        ),
    ),
    "power": (
        "power campaign-ab --size 200 --trials 6",
        lambda found: f"{found['power']['200']['stage1']['main']['mean']:.1%} power",
    ),
    "predict": (
        "predict curtin --replications 2 --model logistic --set population.size=40 --set days=40",
        lambda found: f"{found['auroc']['mean']:.3f}",
    ),
    "reproduce": (
        "reproduce murphy --replications 2",
        lambda found: f"{sum(row['agrees'] for row in found['rows'])} of {len(found['rows'])}",
    ),
}


def outreach(command):
    words = [*shlex.split(command), "--workers", "1", "--json"]
    return json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)


@pytest.fixture
def opened(browser, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)

    @contextmanager
    def open_report(path):
        address, requests, complaints = Path(path).resolve().as_uri(), [], []
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(300_000)
        page.on("request", lambda request: requests.append(request.url))
        # A request that the page's own policy refuses shows here, and not above.
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.goto(address)
        drawn = page.locator(".chart:has(.main-svg)").count()
        assert drawn == page.locator(".chart").count() > 0
        yield page
        page.set_viewport_size({"width": 375, "height": 700})
        page.wait_for_function("() => charts.every(each => each.layout.width < 375)")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert (requests, complaints) == ([address], [])
        page.close()

    return open_report


def test_a_run_shows_the_numbers_of_its_database(opened):
    found = outreach(f"run clinic {SMALL}")
    with closing(sqlite3.connect(found["database"])) as database, opened(found["report"]) as page:
        for title, metric, scale in (
            ("Adherence, share", "adherence", 100),
            ("Total cost", "cost", 1),
        ):
            sql = "SELECT policy, avg(value) FROM metrics WHERE metric = ? GROUP BY policy"
            means = dict(database.execute(sql, [metric]))
            row = page.locator("section:has(h2:text-is('All figures')) tr", has_text=title)
            cells = row.locator("td").all_inner_texts()[1:]
            for policy, cell in zip(found["policies"], cells, strict=True):
                shown = cell.split()[0].rstrip("%").replace(",", "")
                decimals = len(shown.partition(".")[2])
                assert float(shown) == round(scale * means[policy], decimals)
        backlog = database.execute(
            "SELECT avg(value) FROM daily WHERE metric = 'voice.backlog' AND policy = 'stepped' "
            "GROUP BY day ORDER BY day"
        )
        drawn = page.locator("figure", has_text="Backlog on voice").locator(".chart")
        assert drawn.evaluate("chart => chart.data[1].y") == approx([y for (y,) in backlog])
        [(patients,)] = database.execute(
            "SELECT count(DISTINCT patient) FROM contacts WHERE policy = 'texts'"
        )
        assert page.locator(".annotation-text", has_text=f"sms: {patients} (").count()
        assert page.pdf().startswith(b"%PDF")


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_study_has_a_report_and_a_command_that_repeats_it(opened, kind):
    command, figure = KINDS[kind]
    found = outreach(command)
    with opened(found["report"]) as page:
        assert figure(found) in page.inner_text("body")
        shown = page.locator("pre").last.inner_text()
    assert outreach_abm.report(found["database"]).html == Path(found["report"]).read_text("utf-8")
    again = outreach(shown.removeprefix("outreach "))
    own = {"study": None, "report": None, "path": None}
    assert again | own == found | own


def test_names_stay_text(opened, tmp_path):
    names = ["<script>alert(1)</script>", "=1+1", "[bold]", "'; --", "<b>%{x}</b>"]
    scenario = {
        "name": "<img src=x onerror=alert(1)>",
        "days": 3,
        "replications": 2,
        "population": {"size": 90, "traits": {"group": {"choice": dict.fromkeys(names, 0.2)}}},
        "channels": {"sms": {"kind": "message"}},
        "actions": {"text": {"channel": "sms", "cost": 1, "respond": 0.3}},
        "policies": {
            name: {"kind": "random", "actions": ["text"], "who": f"day < {number}"}
            for number, name in enumerate(names)
        },
        "report": {"by": ["group"]},
    }
    path = write_scenario(tmp_path, scenario)
    printed = CliRunner().invoke(app, ["run", str(path), "--workers", "1", "--out", "a.sqlite"])
    with opened("a-1.html") as page:
        assert page.title().startswith(scenario["name"])
        assert page.locator(".chart").first.locator(".legendtext").all_text_contents() == names
        groups = " ".join(page.locator(".annotation-text").all_text_contents())
        for name in names:
            assert name in page.locator("th").all_inner_texts()
            assert name in groups
            assert f"\n  {name}" in printed.stdout
