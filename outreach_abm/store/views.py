"""The public views: names in place of codes, and minutes in place of milliseconds."""

from collections.abc import Iterable

from outreach_abm.core.records import LOG_COLUMNS, LogName
from outreach_abm.core.units import MINUTE_MS, NEVER_MS
from outreach_abm.store.tables import log_table

RUN_COLUMNS = ("study", "variant", "policy", "replication")
# Keeps a trait's column apart from the table's own, whatever the trait is called.
TRAIT_PREFIX = "value_"

# CROSS JOIN fixes SQLite's order of work: choose the runs first, then read only their rows.
_FROM_RUNS = "FROM variant CROSS JOIN run ON run.variant_id = variant.id"
_SELECT_RUN = "SELECT variant.study_id AS study, variant.name AS variant, policy, replication"


def arm_key(variant: str, policy: str) -> str:
    """What results call a policy under a variant."""
    return f"{variant}/{policy}" if variant else policy


def quote(name: str) -> str:
    """Any text as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def _select(columns: Iterable[str], join: str = "") -> str:
    return f"{_SELECT_RUN}, {', '.join(columns)} {_FROM_RUNS} {join}"


def _select_log(log: str, columns: Iterable[str]) -> str:
    table = log_table(log)
    return _select(
        columns,
        f"CROSS JOIN span ON span.run_id = run.id AND span.log_table = '{table}' "
        f"CROSS JOIN {table} AS log ON log.row_id BETWEEN span.first_row AND span.last_row",
    )


def _decoded(log: LogName, *names: str) -> list[str]:
    """The SQL for some columns of a log, or for all."""
    columns = []
    for name in names or LOG_COLUMNS[log]:
        match LOG_COLUMNS[log][name]:
            case "int":
                columns.append(f"nullif(log.{name}, -1) AS {name}")
            case "ms":
                minutes = f"nullif(log.{name}, {NEVER_MS}) / {MINUTE_MS}.0"
                columns.append(f"{minutes} AS {name.removesuffix('_ms')}_min")
            case "label":
                columns.append(f'(SELECT text FROM label WHERE label.id = log.{name}) AS "{name}"')
            case _:
                columns.append(f"log.{name} AS {name}")
    return columns


def patients_view(traits: Iterable[str]) -> str:
    """The query behind `patients`, given every trait and outcome in the file."""
    columns = [f"log.{quote(TRAIT_PREFIX + name)} AS {quote(name)}" for name in traits]
    return _select_log("patients", ["log.patient AS patient", "log.id AS id", *columns])


_INBOUND_AS_EVENTS = [
    *_decoded("inbound", "time_ms", "patient"),
    "'inbound_call'",
    *_decoded("inbound", "outcome"),
]

VIEWS = {
    "metrics": _select(["metric", "value"], "CROSS JOIN metric_value ON run_id = run.id"),
    "daily": _select(
        ["days.key AS day", "metric", "days.value AS value"],
        "CROSS JOIN daily_series ON run_id = run.id CROSS JOIN json_each(series) AS days",
    ),
    "contacts": _select_log("contacts", _decoded("contacts")),
    "decisions": _select_log("decisions", _decoded("decisions")),
    "events": _select_log("events", _decoded("events"))
    + " UNION ALL "
    + _select_log("inbound", _INBOUND_AS_EVENTS),
    "inbound_calls": _select_log("inbound", _decoded("inbound")),
    "surveys": _select_log("surveys", _decoded("surveys")),
    "patients": patients_view([]),
    "runs": _select(["oracle", "EXISTS (SELECT 1 FROM span WHERE run_id = run.id) AS logged"]),
    "flags": _select(
        [f"json_extract(flag.value, '$.{key}') AS {key}" for key in ("kind", "channel", "message")],
        "CROSS JOIN json_each(run.flags) AS flag",
    ),
    "studies": "SELECT id AS study, kind, name, started, arguments, versions, summary FROM study",
    "variants": "SELECT study_id AS study, name AS variant, seed, scenario, digests FROM variant",
}
