"""Debian's Chromium, through Playwright. Import the `browser` fixture to use it."""

import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        # CI sets this, so that there the tests cannot skip.
        assert not os.environ.get("REQUIRE_CHROMIUM"), "chromium is not on PATH"
        pytest.skip("needs chromium on PATH; on Debian, apt-get install chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )
        yield opened
        opened.close()
