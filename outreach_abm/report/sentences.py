"""What several reports say, in the same words."""

ONE_REPLICATION = "One replication gives no interval, so any difference may be luck."
ORACLE_KEY = "[oracle] reads hidden state, which no real program could."


def marked(name: str, is_oracle: bool) -> str:
    """A policy's name, with the mark that `ORACLE_KEY` explains."""
    return f"{name} [oracle]" if is_oracle else name


def saved_line(study: int | None, database: object) -> str:
    return f"Saved as study {study} in {database}"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
