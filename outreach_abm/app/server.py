"""Start Streamlit so that only this machine can reach it, and it reaches nothing else."""

import os
import socket
import threading
import time
import webbrowser
from pathlib import Path

from streamlit import net_util
from streamlit.web import bootstrap

from outreach_abm.core.errors import InputError, Place
from outreach_abm.report.text import tell

ADDRESS = "127.0.0.1"
SCRIPT = Path(__file__).with_name("script.py")

# These outrank a user's config.toml and STREAMLIT_ variables.
SETTINGS: dict[str, object] = {
    "server.address": ADDRESS,
    "server.baseUrlPath": "",
    # Another site's page must not get in, even by pointing its own name at this address.
    "server.allowedHosts": [ADDRESS, "localhost"],
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.enableAgentApi": False,
    # Otherwise Streamlit asks for an e-mail address, and writes in the home folder.
    "server.headless": True,
    "server.fileWatcherType": "none",
    "browser.gatherUsageStats": False,
    "client.toolbarMode": "minimal",  # No button that deploys to a cloud.
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,  # They would pass an error's text to a search engine.
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    "theme.base": "light",
    "theme.primaryColor": "#005a8d",
    "theme.textColor": "#1f2933",
    "theme.codeTextColor": "#005a8d",
    "theme.secondaryBackgroundColor": "#f3f6f9",
    # A theme may name fonts by URL; these come with Streamlit.
    "theme.font": "sans-serif",
    "theme.headingFont": "sans-serif",
    "theme.codeFont": "monospace",
}


def configure(port: int) -> dict[str, object]:
    """Apply the settings to this process, and return them."""
    # No setting stops Streamlit from asking outside services for this machine's addresses
    # whenever another site's page tries to connect.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    settings = SETTINGS | {"server.port": port}
    bootstrap.load_config_options(settings)
    return settings


def serve(port: int, browser: bool, workers: int | None) -> None:
    """Serve the app until Ctrl-C."""
    try:
        socket.create_server((ADDRESS, port)).close()
    except OSError as error:
        problem = f"{port} cannot be used ({os.strerror(error.errno or 0)}); choose another"
        raise InputError(problem, Place("--port")) from None
    settings = configure(port)
    threading.Thread(target=_announce, args=(port, browser), daemon=True).start()
    bootstrap.run(str(SCRIPT), False, [f"--workers={workers}"] if workers else [], settings)


def _announce(port: int, browser: bool) -> None:
    while True:
        with socket.socket() as probe:
            if probe.connect_ex((ADDRESS, port)) == 0:
                break
        time.sleep(0.1)
    url = f"http://{ADDRESS}:{port}"
    tell(f"The app is at {url}, for this machine only. Ctrl-C stops it.")
    if browser:
        webbrowser.open(url)
