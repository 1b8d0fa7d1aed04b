import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

# The same examples on every machine, and no test that fails because the machine is busy.
settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes more than a few seconds")


def pytest_sessionstart(session):
    """Compile before the workers start, so that no test sees the notice or waits for it."""
    if not hasattr(session.config, "workerinput"):
        from outreach_abm.studies.running.compiling import compile_engine

        compile_engine()
