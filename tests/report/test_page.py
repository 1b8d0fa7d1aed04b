"""Charts, and the page that holds them."""

import pandas as pd

from outreach_abm.report.charts import Axis, add_line, new_chart, styles_for
from outreach_abm.report.columns import Column, table_lines
from outreach_abm.report.page import (
    Chart,
    Code,
    Finding,
    Section,
    Settings,
    Table,
    Tile,
    blocks_of,
    render_page,
)
from outreach_abm.report.text import wrap

NAME = '</script><a href="x">A & B</a>'
ESTIMATES = pd.DataFrame(
    {"mean": [2, 3, 4], "low": [1, 2, None], "high": [3, 5, None]}, index=[7, 8, 9], dtype=float
)


def chart_of(name):
    chart = new_chart(Axis("Time", "days"), Axis(name, "%"))
    add_line(chart, name, ESTIMATES, styles_for([name])[name])
    return chart


def page_of(name):
    blocks = [name, Table([name], [[name]]), Chart(name, chart_of(name)), Code(name)]
    blocks.append(Settings([(name, [(name, name)])]))
    return render_page(
        name, Finding(name, [name], [name], [Tile(name, name, name)]), [Section(name, blocks)]
    )


def test_a_band_goes_out_along_high_and_back_along_low_where_they_are_known():
    band, line = chart_of("texts").data
    assert list(zip(band["x"], band["y"], strict=True)) == [(7, 3), (8, 5), (8, 2), (7, 1)]
    assert list(line["y"]) == [2, 3, 4]


def test_thirty_five_lines_all_look_different():
    assert len(set(styles_for(map(str, range(35))).values())) == 35


def test_a_name_adds_no_tag_to_the_page():
    assert page_of(NAME).count("<") == page_of("plain").count("<")


def test_terminal_output_unfolds_into_paragraphs_and_captioned_tables():
    sentence, wide = "word " * 30 + "end.", Column(["Mean"], ["1" * 60])
    lines = [*wrap(sentence), "", "Title", *table_lines([Column([""], ["a"], True)], [wide, wide])]
    table = Table(["", "Mean", "Mean"], [("a", "1" * 60, "1" * 60)], [1, 2], "Title")
    assert blocks_of(lines) == [sentence, table]
