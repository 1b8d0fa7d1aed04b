"""`outreach app` in a real browser: it asks nothing of the network, and shows stored numbers."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest
from chromium import browser  # noqa: F401
from playwright.sync_api import expect
from support import write_scenario

pytestmark = pytest.mark.slow
PATIENCE_MS = 180_000

# The real command, in a process that refuses and reports any address but this machine's.
WATCHED = """
import sys
from outreach_abm.cli.main import main

def watch(event, details):
    if event in ("socket.connect", "socket.sendto") and isinstance(details[1], tuple):
        host = details[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = details[0]
    else:
        return
    if host != "127.0.0.1":
        print("tried to reach", host, file=sys.stderr)
        raise PermissionError(host)

sys.addaudithook(watch)
main()
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home, temporary = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("temporary")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["app", "--no-browser", "--workers", "1", "--port", str(port)]
    process = subprocess.Popen(
        [sys.executable, "-c", WATCHED, *options],
        cwd=home,
        env=os.environ | {"TMPDIR": str(temporary), "STREAMLIT_BROWSER_GATHER_USAGE_STATS": "true"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    try:
        url = f"http://127.0.0.1:{port}"
        assert url in process.stdout.readline()
        yield SimpleNamespace(url=url, port=port, pid=process.pid, temporary=temporary)
        process.send_signal(signal.SIGTERM)
        printed = process.communicate(timeout=60)[0]
    finally:
        process.kill()
    assert "tried to reach" not in printed
    assert "Traceback" not in printed
    assert list(temporary.iterdir()) == list(home.iterdir()) == []


@pytest.fixture
def page(browser, server):  # noqa: F811
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS)

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    def note_socket(opened):
        if not opened.url.startswith(f"ws://127.0.0.1:{server.port}/"):
            faults.append(opened.url)

    page.route(lambda url: not url.startswith(f"{server.url}/"), refuse)
    page.on("websocket", note_socket)
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.goto(server.url)
    page.get_by_role("button", name="Run", exact=True).wait_for()
    yield page
    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("document.querySelector('[data-testid=stMain]').scrollWidth <= 375")
    assert faults == []
    page.close()


def settle(page):
    page.wait_for_timeout(400)  # The page takes a moment to show that it is running anew.
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def click(page, text):
    """Until the page has settled, what is clicked may be about to be replaced."""
    settle(page)
    page.get_by_text(text).click()


def enter(page, label, value):
    field = page.get_by_label(label, exact=True).first
    field.fill(str(value))
    field.press("Enter")
    settle(page)


def upload(page, label, path):
    page.get_by_test_id("stFileUploader").filter(has_text=label).locator("input").set_input_files(
        path
    )


def press_run(page):
    settle(page)
    page.get_by_role("button", name="Run", exact=True).click()
    report = page.frame_locator("iframe")
    report.locator(".main-svg").first.wait_for()
    return report


def download(page, what, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name=f"Download the {what}").first.click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_it_listens_on_this_machine_only(server):
    sockets = psutil.Process(server.pid).net_connections()
    assert [each.laddr for each in sockets if each.status == "LISTEN"] == [
        ("127.0.0.1", server.port)
    ]


def test_a_comparison_shows_the_numbers_of_its_database(page, tmp_path):
    click(page, "Size of the simulation")
    for label, value in {"Patients": 150, "Days": 14, "Replications": 3, "Staff": 1}.items():
        enter(page, label, value)
    report = press_run(page)
    with closing(sqlite3.connect(download(page, "database", tmp_path))) as database:
        sql = "SELECT variant || '/' || policy, avg(value) FROM metrics WHERE metric = ? GROUP BY 1"
        stored = {
            title: {key: scale * mean for key, mean in database.execute(sql, [metric])}
            for title, metric, scale in (
                ("Adherence, share", "adherence", 100),
                ("Total cost", "cost", 1),
                ("Staff hours", "human.staff_hours", 1),
            )
        }
    hours = stored.pop("Staff hours")
    assert (hours["current/stepped"], hours["changed/stepped"]) == (4 * 80, 80)
    for title, means in stored.items():
        shown = {}
        for table in report.locator("section:has(h2:text-is('All figures')) table").all():
            cells = table.locator("tr", has_text=title).locator("td").all_inner_texts()
            shown |= zip(table.locator("thead th").all_inner_texts()[1:], cells[1:], strict=True)
        assert shown.keys() == means.keys()
        for key, cell in shown.items():
            figure = cell.split()[0].rstrip("%").replace(",", "")
            assert float(figure) == round(means[key], len(figure.partition(".")[2]))
    saved = stored["Total cost"]["current/stepped"] - stored["Total cost"]["changed/stepped"]
    expect(page.get_by_role("note").last).to_contain_text(f"total cost is {saved:,.0f}")
    headline = report.locator("h1").inner_text()
    assert headline in download(page, "report", tmp_path).read_text("utf-8")
    assert "changed:" in download(page, "scenario", tmp_path).read_text("utf-8")

    report.get_by_role("link", name="All figures").click()
    expect(report.get_by_role("heading", name="All figures")).to_be_in_viewport()


def test_a_long_run_shows_progress_and_can_be_stopped(page, server):
    click(page, "Size of the simulation")
    enter(page, "Replications", 10_000)
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_text("runs of 30,000").wait_for()
    assert list(server.temporary.iterdir())
    page.get_by_test_id("stMain").get_by_role("button", name="Stop").click()
    expect(page.get_by_text("runs of 30,000")).to_have_count(0)
    while list(server.temporary.iterdir()):
        page.wait_for_timeout(100)


def test_names_stay_text_from_upload_to_answer(page, server, tmp_path):
    names = ["<script>alert(1)</script>", "=1+1", "[bold]", "'; --", "**a** `b` ![c](c) :red[$d$]"]
    channel = "*nurse* --"
    scenario = {
        "days": 2,
        "replications": 2,
        "population": {"size": 5, "traits": {"group": {"choice": {"all": 1}}}},
        "channels": {
            channel: {"kind": "call", "staff": 1, "talk_time": "1 h", "service_target": "1 h"}
        },
        "actions": {"call": {"channel": channel, "respond": 0.5}},
        "policies": {name: {"kind": "random", "actions": ["call"]} for name in names},
        "report": {"by": ["group"]},
    }
    (tmp_path / "people.csv").write_text("\n".join(["group", *names, *names]))
    upload(page, "Or upload a scenario", write_scenario(tmp_path, scenario))
    page.get_by_text("Staff on *nurse* --").wait_for()
    upload(page, "Roster: a row", tmp_path / "people.csv")
    page.get_by_text("Patient ID").wait_for()
    click(page, "The policies' rules")
    expect(page.get_by_test_id("stTextArea").locator("label code")).to_have_text(names)
    for name in names:
        expect(page.get_by_test_id("stMultiSelect")).to_contain_text(name)

    enter(page, "Hours", names[0])
    expect(page.get_by_role("alert").filter(has_text="hours")).to_contain_text(names[0])
    enter(page, "Hours", "")
    expect(page.locator(".said.error")).to_have_count(0)

    report = press_run(page)
    groups = " ".join(report.locator(".annotation-text").all_text_contents())
    for name in names:
        assert name in report.locator("th").all_inner_texts()
        assert name in groups
    settle(page)
    assert list(server.temporary.iterdir()) == []


def test_a_shift_edited_in_the_table_reaches_the_staffing_search(page, tmp_path):
    page.get_by_label("Start from an example").fill("peak")
    page.get_by_role("option", name="peak").click()
    page.get_by_text("A nurse line with a morning peak").wait_for()
    click(page, "Size of the simulation")
    enter(page, "Days", 1)
    click(page, "Several shifts")
    grid = page.get_by_test_id("stDataFrame")
    grid.wait_for()
    settle(page)
    grid.click(position={"x": 60, "y": 52})
    for _ in ("staff", "weekdays", "hours"):
        page.keyboard.press("ArrowRight", delay=200)
    page.keyboard.press("Enter")
    page.locator("#portal textarea").fill("06:00-23:00")
    page.keyboard.press("Enter")
    expect(grid.locator("td", has_text="06:00-23:00")).to_have_count(1)
    click(page, "Find the fewest staff")
    page.get_by_label("Limit").wait_for()
    report = press_run(page)
    with closing(sqlite3.connect(download(page, "database", tmp_path))) as database:
        [(summary,)] = database.execute("SELECT summary FROM studies")
    expect(report.locator("h1")).to_contain_text(f"It takes {json.loads(summary)['staff']} staff")
    assert "hours: 06:00-23:00" in download(page, "scenario", tmp_path).read_text("utf-8")
