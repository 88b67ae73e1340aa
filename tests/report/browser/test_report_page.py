"""The report on its own: offline, in a narrow pane, and on paper."""

import pytest

from cvtrack.report.html import report_html
from tests.report import cases
from tests.report.browser.chromium import new_page
from tests.support.running import untracked

# Texts that leave their figure, and upright ones that run into each other.
ILLEGIBLE = """() => [...document.querySelectorAll("figure")].flatMap(figure => {
    const frame = figure.getBoundingClientRect();
    const texts = [...figure.querySelectorAll("text")].filter(text => text.textContent);
    const boxes = texts.map(text => text.getBoundingClientRect());
    const slanted = texts.map(text => text.getAttribute("transform").includes("-30"));
    const meet = (a, b) =>
        a.left < b.right - 1 && b.left < a.right - 1
        && a.top < b.bottom - 2 && b.top < a.bottom - 2;
    return texts.filter((_, i) => boxes[i].left < frame.left - 12 || boxes[i].right > frame.right + 12
        || boxes.some((box, j) => j < i && !slanted[i] && !slanted[j] && meet(box, boxes[i]))
    ).map(text => text.textContent);
})"""


@pytest.mark.parametrize("case", ["several", "series", "many_classes", "odd_names"])
def test_it_is_legible_and_fetches_nothing(case, browser):
    html, asked = report_html(untracked(**cases.CASES[case]()).record, "f" * 32), []
    with new_page(browser, width=660) as page:
        page.on("request", asked.append)
        page.set_content(html)
        for media in ("screen", "print"):
            page.emulate_media(media=media)
            assert page.evaluate("document.documentElement.scrollWidth") == 660
            assert page.evaluate(ILLEGIBLE) == []
        assert page.locator("figure").count() > 6
        assert asked == []
