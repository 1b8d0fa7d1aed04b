"""The `outreach` command. Each subcommand is a file here, and a line in `COMMANDS`."""

import atexit
import gc
import os
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import Annotated, NoReturn

import typer

import outreach_abm
from outreach_abm.cli import (
    browser_app,
    calibrate,
    check,
    economics,
    evaluate,
    excursion,
    export,
    init,
    power,
    predict,
    report,
    reproduce,
    rollout,
    run,
    sensitivity,
    smart,
    staff,
    sweep,
)
from outreach_abm.core.errors import InputError
from outreach_abm.report.text import tell

COMMANDS: list[Callable[..., None]] = [
    run.run,
    staff.staff,
    report.report,
    browser_app.app,
    sweep.sweep,
    sensitivity.sensitivity,
    economics.economics,
    power.power,
    smart.regimes,
    smart.qlearn,
    excursion.excursion,
    rollout.rollout,
    calibrate.calibrate,
    predict.predict,
    reproduce.reproduce,
    evaluate.evaluate,
    export.export,
    export.trace,
    check.check,
    init.init,
    init.samples,
]

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They can print local variables, and so a roster.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"outreach {outreach_abm.__version__}")
        raise typer.Exit


@app.callback()
def _outreach(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Simulate patient outreach by SMS, LLM voice and a limited human team.

    Try: outreach run clinic
    """


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when done, 2 for bad input, 130 after Ctrl-C, and 1 if the machine fails."""
    # Our matrices are small, and BLAS threads that spin on busy cores make them far slower.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searching the libraries for garbage, as they load and at exit, takes a tenth of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="outreach")
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(str(error), 1)
    except BrokenExecutor, MemoryError:
        _fail("a process ran out of memory or was ended; try fewer --workers or patients", 1)


def _fail(message: str, status: int) -> NoReturn:
    tell(f"error: {message}")
    raise SystemExit(status) from None
