import pytest

import cvtrack
from tests.report import cases
from tests.report.browser.chromium import chromium, new_page


@pytest.fixture(scope="package")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="package")
def evaluations(browser, server_uri):
    """A dozen, by name. The newest has more runs than the UI loads at once."""
    small = {"outer": 2, "track": "outer"}
    arguments = {name: getattr(cases, name)() | small for name in ("series", "grouped", "many_classes", "odd_names")}
    arguments |= {
        f"seed {number}": cases.grouped() | small | {"seed": number, "name": f"seed {number}"} for number in range(1, 7)
    }
    arguments["several"] = cases.several() | small
    arguments["newest"] = cases.binary() | {"outer": 3, "inner": 2, "trials": 24, "track": "trials"}
    where = {"tracking_uri": server_uri, "experiment": "in a browser", "n_jobs": 0}
    return {name: cvtrack.run(**value, **where) for name, value in arguments.items()}


@pytest.fixture
def page(browser, server_uri, tmp_path):
    with new_page(browser, server_uri, width=2300) as opened:
        opened.set_default_timeout(60_000)
        yield opened
        opened.screenshot(path=tmp_path / "last.png")
