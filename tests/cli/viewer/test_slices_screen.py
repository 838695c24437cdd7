"""The Slices screen: its charts lead to their runs, and the address holds all its state."""

import json

import pytest
from playwright.sync_api import expect

from support.bench import Bench
from support.viewing import viewing

JUDGE = """
def judge(ctx):
    return {"scores": {"right": ctx.response.text == "none"}, "tags": {"failure": ctx.response.text}}
"""
LAW = "<b>law</b> & order=1"


@pytest.fixture(scope="module")
def sliced(tmp_path_factory):
    """Sixty runs on law and ten on painting. Every fifth is a refusal."""
    lines = (
        {
            "task_id": f"errand{n:02}",
            "model": "my/agent",
            "topic": LAW if n < 60 else "painting",
            "messages": [{"role": "assistant", "content": "none" if n % 5 else "refusal"}],
        }
        for n in range(70)
    )
    with Bench(tmp_path_factory.mktemp("sliced")) as bench:
        bench.write({"judge.py": JUDGE, "log.jsonl": "\n".join(map(json.dumps, lines))})
        bench.results.import_(bench.root / "log.jsonl")
        bench.results.rejudge()
        with viewing(bench.results) as viewer:
            yield viewer


@pytest.mark.parametrize("width", [390, 1280])
def test_a_bar_leads_to_its_runs_and_back(page, sliced, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(sliced.link("slices"))
    expect(page.locator("#runs svg:visible a")).to_contain_text(["56 runs", "14 runs"])
    page.get_by_label("Key").select_option("data.topic")
    page.get_by_role("button", name="Slice").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.locator("#score svg:visible a", has_text=LAW).click()
    expect(page.locator("h1")).to_have_text("60 runs")
    page.get_by_role("link", name="Next").click()
    page.reload()
    expect(page.locator("#found tbody tr")).to_have_count(10)
    page.get_by_label("Add a condition").fill("score.right<1")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("12 runs")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for _ in range(3):
        page.go_back()
    expect(page.get_by_label("Key")).to_have_value("data.topic")


def test_the_privacy_switch_hides_values_and_keeps_the_links(sliced):
    answer = sliced.get("/slices", by="data.topic", private=1)
    link = next(each for each in answer.links if each.startswith("/slices/runs"))
    runs = sliced.get(link)
    assert "60 runs" in runs.text
    moved = sliced.get("/slices", 303, where="data.topic=painting", private=1).headers["Location"]
    slip = sliced.get("/slices", where="data.topic!=paintin", by="tag.failure", private=1)
    for each in (answer, runs, sliced.get(moved), slip):
        assert not any(word in each.html for word in ("painting", "order=1", "refusal", "errand"))


def test_a_mistyped_condition_can_be_taken_out(sliced):
    answer = sliced.get("/slices", 400, where=["state=completed", "data.topik=law"])
    assert "Did you mean 'data.topic'?" in answer.text
    mended = next(
        a for a in answer.links if a.startswith("/slices?where=state") and "topik" not in a
    )
    assert "Only where state=completed." in sliced.get(mended).text
