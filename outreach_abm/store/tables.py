"""The tables of a results file. They are private; `views` gives the public names."""

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel


class Table(SQLModel, registry=registry()):
    """Has its own registry, so that a host application's tables and ours never mix."""


class Study(Table, table=True):
    """One command. `arguments`, `versions` and `summary` are JSON."""

    id: int = Field(primary_key=True)
    token: str = Field(unique=True)  # Known to the writer before the row has an id.
    kind: str
    name: str
    started: str
    arguments: str
    versions: str
    summary: str | None  # NULL until the study has finished.


class Variant(Table, table=True):
    """One resolved scenario of a study. `scenario` and `digests` are JSON."""

    __table_args__ = (UniqueConstraint("study_id", "name"),)
    id: int = Field(primary_key=True)
    study_id: int = Field(foreign_key="study.id")
    name: str
    seed: int
    scenario: str
    digests: str


class Run(Table, table=True):
    """One policy's replication. `flags` is JSON."""

    __table_args__ = (UniqueConstraint("variant_id", "policy", "replication"),)
    id: int = Field(primary_key=True)
    variant_id: int = Field(foreign_key="variant.id")
    policy: str
    replication: int
    oracle: bool
    flags: str


class Label(Table, table=True):
    """A name that log rows refer to by number."""

    __table_args__ = (UniqueConstraint("study_id", "text"),)
    id: int = Field(primary_key=True)
    study_id: int = Field(foreign_key="study.id")
    text: str


class MetricValue(Table, table=True):
    __tablename__ = "metric_value"
    __table_args__ = ({"sqlite_with_rowid": False},)
    run_id: int = Field(primary_key=True, foreign_key="run.id")
    metric: str = Field(primary_key=True)
    value: float | None
    position: int  # In the run's own order, which a resumed study must give back.


class DailySeries(Table, table=True):
    """A metric's days as one JSON array: a row for each day would cost as much as a small run."""

    __tablename__ = "daily_series"
    run_id: int = Field(primary_key=True, foreign_key="run.id")
    metric: str = Field(primary_key=True)
    series: str


class Span(Table, table=True):
    """The rows of a log table that belong to a run.

    A run is written in one transaction, so its rows are consecutive. A range of row ids finds
    them as fast as an index would, and costs nothing to write.
    """

    run_id: int = Field(primary_key=True, foreign_key="run.id")
    log_table: str = Field(primary_key=True)
    first_row: int
    last_row: int


class LogRow(Table):
    """Columns are coded as `core.records.LOG_COLUMNS` says; labels are `Label` ids."""

    row_id: int = Field(primary_key=True)
    patient: int


class ContactRow(LogRow, table=True):
    __tablename__ = "contacts_log"
    action: int
    channel: int
    attempt: int
    ordered_ms: int
    start_ms: int
    end_ms: int
    worker: int
    outcome: int
    cost: float | None
    source: int


class DecisionRow(LogRow, table=True):
    __tablename__ = "decisions_log"
    time_ms: int
    controller: int
    stage: int
    action: int
    probability: float | None
    recorded: str | None
    reward: float | None
    possible: int


class EventRow(LogRow, table=True):
    __tablename__ = "events_log"
    time_ms: int
    kind: int
    detail: int


class SurveyRow(LogRow, table=True):
    __tablename__ = "surveys_log"
    time_ms: int
    survey: int
    item: int
    value: float


class InboundRow(LogRow, table=True):
    __tablename__ = "inbound_log"
    time_ms: int
    channel: int
    action: int
    wait_ms: int
    end_ms: int
    worker: int
    outcome: int
    cost: float | None


class PatientRow(LogRow, table=True):
    """The writer adds a column for each trait and outcome that it meets."""

    __tablename__ = "patients_log"
    id: str | None


def log_table(log: str) -> str:
    return f"{log}_log"
