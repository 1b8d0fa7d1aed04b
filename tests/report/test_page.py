"""Charts, and the page that holds them."""

import os
import re
import shutil
import subprocess

import pandas as pd
import pytest

from outreach_abm.report.charts import Axis, add_line, new_chart, styles_for
from outreach_abm.report.page import Chart, Section, Table, render_page

NAME = '</script><a href="x">A & B</a>'
ESTIMATES = pd.DataFrame(
    {"mean": [2, 3, 4], "low": [1, 2, None], "high": [3, 5, None]}, index=[7, 8, 9], dtype=float
)


def chart_of(name):
    chart = new_chart(Axis("Time", "days"), Axis(name, "%"))
    add_line(chart, name, ESTIMATES, styles_for([name])[name])
    return chart


def page_of(name):
    blocks = [name, Table([name], [[name]]), Chart(name, chart_of(name))]
    return render_page(name, [name], [Section(name, blocks)])


def test_a_band_goes_out_along_high_and_back_along_low_where_they_are_known():
    band, line = chart_of("texts").data
    assert list(zip(band["x"], band["y"], strict=True)) == [(7, 3), (8, 5), (8, 2), (7, 1)]
    assert list(line["y"]) == [2, 3, 4]


def test_thirty_five_lines_all_look_different():
    assert len(set(styles_for(map(str, range(35))).values())) == 35


def test_a_name_adds_no_tag_to_the_page():
    assert page_of(NAME).count("<") == page_of("plain").count("<")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_draws_the_chart_with_a_name_as_typed(tmp_path):
    path = tmp_path / "page.html"
    path.write_text(page_of(NAME), encoding="utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--enable-logging=stderr",
        "--dump-dom",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=90, check=True)
    # A request that the page's policy refused would be logged to the console too.
    assert "CONSOLE" not in shown.stderr
    [legend] = re.findall(r'<text class="legendtext"(?:[^>"]|"[^"]*")*>(.*?)</text>', shown.stdout)
    assert legend == '&lt;/script&gt;&lt;a href="x"&gt;A &amp; B&lt;/a&gt;'
