"""`init`: a scenario to start from."""

from importlib.resources import files
from pathlib import Path

from outreach_abm.core.errors import InputError, Place


def init(name: str | Path) -> Path:
    """Write a commented scenario to NAME.yaml, and return its path. Never overwrites a file."""
    path = Path(name).expanduser()
    if path.name.strip() in ("", ".."):
        raise InputError(f'"{name}" is not a name for a file; try "my-program"')
    if path.suffix.lower() not in (".yaml", ".yml"):
        path = path.with_name(f"{path.name}.yaml")
    starter = files(__package__).joinpath("starter.yaml").read_bytes()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(starter)
    except OSError as error:
        problem = "already exists" if path.exists() else f"cannot be written ({error.strerror})"
        raise InputError(f"{problem}; choose another name", Place(str(path))) from None
    return path
