"""`init`: a scenario to start from, fitted to a roster and a rota if there are any."""

import json
from functools import partial
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from outreach_abm.core.errors import InputError, Place
from outreach_abm.scenario.cells import DateOrder
from outreach_abm.scenario.json_schema import SCHEMA_FILE, schema_text
from outreach_abm.scenario.load import load_scenario
from outreach_abm.studies.starting.starter import Starter


def init(
    name: str | Path,
    *,
    roster: str | Path | None = None,
    rota: str | Path | None = None,
    date_order: DateOrder | None = None,
    pickup: float | None = None,
    talk: float | None = None,
) -> Path:
    """Write a commented scenario to NAME.yaml, and return its path. Never overwrites a scenario.

    The JSON Schema that gives editors completion goes beside it.

    Args:
        name: The file to write.
        roster: A table with a row for each patient.
        rota: A table of who works when.
        date_order: "day_first" or "month_first", for dates such as 01/02/2027 in the roster.
        pickup: The share of calls that are answered.
        talk: The minutes that staff talk on an answered call.
    """
    return write_starter(name, roster, rota, date_order, pickup, talk).path


def write_starter(
    name: str | Path,
    roster: str | Path | None,
    rota: str | Path | None,
    date_order: DateOrder | None,
    pickup: float | None,
    talk: float | None,
) -> Starter:
    path = Path(name).expanduser()
    if path.name.strip() in ("", ".."):
        raise InputError(f'"{name}" is not a name for a file; try "my-program"')
    if path.suffix.lower() not in (".yaml", ".yml"):
        path = path.with_name(f"{path.name}.yaml")
    if date_order and roster is None:
        raise InputError("is about a roster; add --roster, or remove this", Place("--date-order"))
    if pickup is not None and not 0 < pickup <= 1:
        raise InputError(f"{pickup:g} is not a share; for 35%, write 0.35", Place("--pickup"))
    if talk is not None and not 0 < talk <= 240:
        raise InputError(f"{talk:g} is out of range; give minutes, up to 240", Place("--talk"))
    starter = Starter(path, pickup or 0.27, talk or 8)
    if roster is not None:
        starter.take_roster(Path(roster).expanduser(), date_order)
    if rota is not None:
        starter.take_rota(Path(rota).expanduser(), date_order)
    _create(path, _text(starter))
    try:
        load_scenario(path)
    except InputError:
        path.unlink()  # So that the same command works once the table is put right.
        raise
    path.with_name(SCHEMA_FILE).write_text(schema_text(), encoding="utf-8")
    return starter


def _text(starter: Starter) -> str:
    # YAML has its own use for double braces.
    jinja = Environment(
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    jinja.filters["quoted"] = partial(json.dumps, ensure_ascii=False)
    template = files(__package__).joinpath("starter.yaml.jinja").read_text(encoding="utf-8")
    return jinja.from_string(template).render(vars(starter), schema=SCHEMA_FILE)


def _create(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        problem = "already exists" if path.exists() else f"cannot be written ({error.strerror})"
        raise InputError(f"{problem}; choose another name", Place(str(path))) from None
