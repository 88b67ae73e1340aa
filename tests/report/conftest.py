from functools import cache

import pytest

from cvtrack.report.html import report_sections
from cvtrack.report.plot import Plot
from tests.report.cases import CASES
from tests.support.running import untracked


@pytest.fixture(scope="session")
def result_of():
    return cache(lambda case: untracked(**CASES[case]()))


@pytest.fixture(scope="session")
def plots_of():
    return lambda record: {
        block.name: block for part in report_sections(record) for block in part.blocks if isinstance(block, Plot)
    }
