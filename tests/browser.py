"""Headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_PATIENCE_MS = 30_000


@contextmanager
def chromium():
    if not (program := shutil.which("chromium-headless-shell")):
        pytest.fail("the tests of pages need chromium-headless-shell on PATH")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS)


@contextmanager
def watched_page(browser, origin):
    """A page that fails the test if it throws, breaks its own policy, or asks anything but `origin`."""
    trouble = []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(_PATIENCE_MS)
        page.on("pageerror", trouble.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and trouble.append(line.text))
        page.on("request", lambda request: request.url.startswith(origin) or trouble.append(request.url))
        yield page
    assert not trouble
