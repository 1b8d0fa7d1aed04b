"""Heavy libraries are optional, and are named when a command needs one."""

from importlib.util import find_spec

from outreach_abm.core.errors import InputError


def require_extra(extra: str, *modules: str) -> None:
    """Raise an error that gives the install command, unless these top-level modules are there."""
    for module in modules:
        if find_spec(module) is None:
            raise InputError(
                f'this needs {module}; in your clone of outreach-abm, run: pip install ".[{extra}]"'
            )
