"""What `outreach app` tells Streamlit, whatever the user's own Streamlit settings say."""

import socket
from unittest.mock import Mock

import pytest
from streamlit import config, net_util
from streamlit.runtime import credentials
from streamlit.web.server.server_util import is_url_from_allowed_origins

from outreach_abm.app.server import configure
from outreach_abm.cli.main import main

LOOSE = '[server]\naddress = "0.0.0.0"\nheadless = false\n[browser]\ngatherUsageStats = true\n'


@pytest.fixture
def configured(tmp_path, monkeypatch):
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit/config.toml").write_text(LOOSE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    config.get_config_options()
    # So that each is put back afterwards.
    monkeypatch.setattr(config, "_config_options", config._config_options)
    for name in ("get_external_ip", "get_internal_ip"):
        monkeypatch.setattr(net_util, name, getattr(net_util, name))
    configure(8599)


def test_it_is_local_and_counts_nothing(configured):
    assert config.get_option("server.address") == "127.0.0.1"
    assert config.get_option("browser.gatherUsageStats") is False


def test_it_asks_for_no_email_address(configured, monkeypatch):
    monkeypatch.setattr(credentials, "Credentials", prompt := Mock())
    credentials.check_credentials()
    assert prompt.mock_calls == []


def test_another_site_is_refused_without_a_look_at_the_network(configured, monkeypatch):
    network = Mock()
    monkeypatch.setattr(net_util, "_make_blocking_http_get", network)
    monkeypatch.setattr(socket, "socket", network)
    assert not is_url_from_allowed_origins("https://other.invalid")
    assert network.mock_calls == []


def test_a_port_in_use_is_a_short_error(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SystemExit) as exit:
        main(["app", "--no-browser", "--port", str(taken.getsockname()[1])])
    assert exit.value.code == 2
    assert capsys.readouterr().err.startswith("error: --port: ")
