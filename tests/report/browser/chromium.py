"""Headless Chromium, which may fetch nothing but the addresses under test."""

import os
import shutil
from contextlib import contextmanager

import pytest

_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_FLAGS += ["--disable-sync", "--no-first-run", "--no-proxy-server"]
_FLAGS += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def _missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"The browser tests need {what}.")


@contextmanager
def chromium():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        _missing("playwright: pip install playwright")
    path = shutil.which("chromium") or _missing("chromium on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=_FLAGS) as browser:
        yield browser


@contextmanager
def new_page(browser, server=None, width=1500, height=950):
    """As in a browser that has never seen MLflow."""
    with browser.new_context(viewport={"width": width, "height": height}, service_workers="block") as context:
        context.route(lambda url: not (server and url.startswith(f"{server}/")), lambda route: route.abort())
        # MLflow's assistant would have the server look for language models on this machine.
        context.route("**/mlflow/assistant/**", lambda route: route.abort())
        yield context.new_page()
