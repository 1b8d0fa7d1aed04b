"""`outreach app`."""

from typing import Annotated

from typer import Option

from outreach_abm.core.extras import require_extra


def app(
    port: Annotated[int, Option(metavar="N", min=1, max=65535, help="On 127.0.0.1.")] = 8501,
    browser: Annotated[bool, Option(help="Whether to open the page.")] = True,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, help="Processes to use. Default: all cores.")
    ] = None,
) -> None:
    """Try staff, shifts and policies in a browser, on this machine only."""
    require_extra("app", "streamlit")
    from outreach_abm.app.server import serve

    serve(port, browser, workers)
