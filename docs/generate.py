"""Rewrite the generated parts of the reference: `make docs`.

A part runs from a comment such as `<!-- keys Action Ease=eases. -->` to `<!-- end -->`.
"""

import inspect
import re
from pathlib import Path

import typer

import outreach_abm
from outreach_abm.cli.main import app
from outreach_abm.scenario.keys import keys_of
from outreach_abm.scenario.schema.base import Settings

DOCS = Path(__file__).parent
PAGES = ("commands.md", "scenario.md")
GUIDES = {
    "run": "results.md",
    "staff": "staffing.md",
    "report": "report.md",
    "app": "app.md",
    "sweep": "what-ifs.md#sweep",
    "sensitivity": "what-ifs.md#sensitivity",
    "economics": "economics.md",
    "power": "power.md",
    "regimes": "trial-analysis.md#regimes",
    "qlearn": "trial-analysis.md#qlearn",
    "excursion": "excursion.md",
    "rollout": "rollout.md",
    "calibrate": "calibration.md",
    "predict": "predict.md",
    "reproduce": "validation.md",
    "evaluate": "evaluate.md",
    "export": "export.md#export",
    "trace": "export.md#trace",
    "check": "load.md",
    "init": "own-files.md",
    "samples": "examples.md#sample-files",
}
SECOND_FUNCTIONS = {"staff": "rota", "calibrate": "calibrate_parameters"}


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def sections(base=Settings):
    """Every class that reads a section of a scenario, by name."""
    found = {}
    for section in base.__subclasses__():
        found |= {section.__name__: section, **sections(section)}
    return found


def keys(*wanted):
    """One table of these sections' own keys. In `Section=prefix`, each key gets the prefix."""
    rows = []
    for name, _, prefix in (each.partition("=") for each in wanted):
        rows += [
            [f"`{prefix}{key.name}`", "Required" if key.required else key.default, key.meaning]
            for key in keys_of(sections()[name])
            if key.owner == name
        ]
    return table(["Key", "Default", "Meaning"], rows)


def options(command):
    """The arguments and options of a command, as its --help gives them."""
    records = [each.get_help_record(typer.Context(command)) for each in command.params]
    return [
        [f"`{re.sub(r' <[a-z]+>$', '', written)}`", " ".join(meaning.split())]
        for written, meaning in records
    ]


def call(name):
    parameters = inspect.signature(getattr(outreach_abm, name)).parameters.values()
    names = ["**" * (each.kind is each.VAR_KEYWORD) + each.name for each in parameters]
    return f"`{name}({', '.join(names)})`"


def commands():
    found = typer.main.get_command(app).commands
    shared = options(found["run"])
    summary = {name: command.help.partition("\n")[0] for name, command in found.items()}
    parts = [table(["Command", "Does"], [[f"[`{n}`](#{n})", summary[n]] for n in found])]
    for name, command in found.items():
        rows = options(command)
        about = [f"See the [guide]({GUIDES[name]})."]
        if functions := [
            n for n in (name, SECOND_FUNCTIONS.get(name)) if n in outreach_abm.__all__
        ]:
            about.append(f"In Python: {' and '.join(map(call, functions))}.")
        if name != "run" and all(written in dict(rows) for written, _ in shared[1:]):
            rows = [row for row in rows if row not in shared[1:]]
            about.append("It also takes the options of [`run`](#run).")
        parts += [f"## `{name}`", "\n".join(about), table(["Takes", "Meaning"], rows)]
    return "\n\n".join(parts)


def current(page):
    """The page's text with each generated part made anew."""

    def part(match):
        make, *arguments = match[1].split()
        body = {"keys": keys, "commands": commands}[make](*arguments)
        return f"<!-- {match[1]} -->\n\n{body}\n\n<!-- end -->"

    text = (DOCS / page).read_text(encoding="utf-8")
    return re.sub(r"<!-- ((?:keys|commands)[^>]*) -->.*?<!-- end -->", part, text, flags=re.S)


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(current(page), encoding="utf-8")
