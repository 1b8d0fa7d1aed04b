"""The reference is current and complete, and the manual's links lead somewhere."""

import re
from functools import cache

import pytest
from manual import PAGES, ROOT, tokens

from docs import generate
from outreach_abm.model import OutreachModel
from outreach_abm.scenario.keys import keys_of, meanings
from outreach_abm.scenario.load import load_scenario
from outreach_abm.scenario.vocabulary import FUNCTIONS, VOCABULARY


def read(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


@pytest.mark.parametrize("page", generate.PAGES)
def test_generated_parts_are_current(page):
    assert read(page) == generate.current(page), "run `make docs`"


def test_every_key_is_in_the_reference():
    sections = generate.sections().values()
    owners = {key.owner for section in sections for key in keys_of(section)}
    listed = " ".join(re.findall(r"<!-- keys ([^>]*) -->", read("scenario.md"))).split()
    assert sorted(each.partition("=")[0] for each in listed) == sorted(owners) == sorted(meanings())


def test_every_name_in_expressions_is_documented():
    text = read("expressions.md") + read("surveys.md") + read("tables.md")
    assert {*VOCABULARY, *FUNCTIONS} - set(re.findall(r"`(\w+)[`(]", text)) == set()


def test_every_metric_is_documented():
    dropping_out = {"patients.dropout": {"rate_per_day": 0.1}, "population.follow_up": "2 days"}
    names = set()
    for name, changes in {"clinic": dropping_out, "program": {}, "recovery": {}}.items():
        small = {"days": 3, "warmup": "0 days", "population.size": 30, **changes}
        scenario = load_scenario(name, changes=small)
        run = OutreachModel(scenario, list(scenario.policies)[1 if changes else 0]).run()
        channel = rf"^({'|'.join(scenario.channels)})\."
        names |= {re.sub(rf"{channel}|\[.*", "", metric) for metric in (*run.metrics, *run.daily)}
        names -= set(scenario.outcomes)
    section = read("results.md").partition("## Metrics")[2].partition("\n## ")[0]
    assert {"adherence", "dropped_out", "inbound.calls"} <= names
    assert names - set(re.findall(r"`([\w.]+)`", section)) == set()


@cache
def anchors(page):
    found = tokens(page)
    titles = [found[at + 1].content for at, each in enumerate(found) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    targets = [each.attrGet("href") or each.attrGet("src") for each in inline]
    targets += re.findall(r'(?:href|src)="([^"]+)"', page.read_text(encoding="utf-8"))
    return [target for target in targets if target and "://" not in target]


def test_links_and_anchors_resolve():
    broken = []
    for page in PAGES:
        for link in links(page):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, link))
    assert broken == []


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    assert {f"docs/{page.name}" for page in pages} - set(links(readme)) == set()
