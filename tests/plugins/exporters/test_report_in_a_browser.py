"""The HTML report on a phone and on a wide screen, in Chromium."""

import pytest
from playwright.sync_api import sync_playwright

from support.bench import Bench
from support.needs import program

MODELS = [f"together/meta-llama/Meta-Llama-3.1-{n}B-Instruct-Turbo-128K" for n in range(1, 13)]
JUDGE = """
criteria = {"a": {"categories": ["coding", "planning"]}, "b": {"categories": ["safety"]}}
def judge(ctx):
    return {"scores": dict.fromkeys(criteria, float(ctx.response.text))}
"""
OVERFLOWING = """all => all.filter(
    each => each.checkVisibility() && each.scrollWidth > each.clientWidth
).length"""
LEAST_SCALE = """all => Math.min(...all.map(
    each => each.getBoundingClientRect().width / each.viewBox.baseVal.width
))"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("report")) as bench:
        bench.write({"judge.py": JUDGE})
        for rank, model in enumerate(MODELS):
            bench.record(str(rank / 12), model=model)
        bench.results.rejudge()
        bench.results.export("html", bench.root / "report.html")
        scores = [str(each) for each in bench.results.scores().models]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.goto((bench.root / "report.html").as_uri())
        yield page, scores


@pytest.mark.parametrize("width", [390, 800, 1280, 1920])
def test_every_chart_fits_at_a_readable_size_with_all_its_scores(report, width):
    page, scores = report
    page.set_viewport_size({"width": width, "height": 800})
    assert page.locator("html, .chart").evaluate_all(OVERFLOWING) == 0
    assert page.locator("svg:visible").count() == 4
    assert page.locator("svg:visible").evaluate_all(LEAST_SCALE) > 0.95
    for name, times in [("Totals", 1), ("Scorecard", 4), ("Heatmap", 4)]:
        texts = page.locator(f"svg[aria-label^={name}]:visible text").all_text_contents()
        figures = [each.removeprefix("★ ") for each in texts]
        assert [figures.count(each) for each in scores] == [times] * 12


def test_twelve_models_stand_side_by_side_on_a_wide_screen(report):
    page, _ = report
    page.set_viewport_size({"width": 1920, "height": 800})
    assert page.locator(".wide").evaluate_all(OVERFLOWING) == 0
    texts = page.locator("svg[aria-label^=Scorecard]:visible text").all_text_contents()
    assert texts.count("Overall") == 1
