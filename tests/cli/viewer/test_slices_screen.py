"""The Slices screen: its charts lead to their runs, and the address holds all its state."""

import json
import re
from urllib.parse import urlencode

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
    for tab in page.get_by_label("Screens").get_by_role("link").all():
        expect(tab).to_be_in_viewport(ratio=1)
    page.go_back()
    expect(page.get_by_label("Key")).to_have_value("tag.failure")
    page.go_forward()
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
    slip = sliced.get("/slices", 303, where="data.topic!=paintin", by="tag.failure", private=1)
    slip = sliced.get(slip.headers["Location"])
    for each in (answer, runs, sliced.get(moved), slip):
        assert not any(word in each.html for word in ("painting", "order=1", "refusal", "errand"))


def test_a_mistyped_condition_can_be_taken_out(sliced):
    answer = sliced.get("/slices", 400, where=["state=completed", "data.topik=law"])
    assert "Did you mean 'data.topic'?" in answer.text
    mended = next(
        a for a in answer.links if a.startswith("/slices?where=state") and "topik" not in a
    )
    assert "Only where state=completed." in sliced.get(mended).text
    assert "topik" not in sliced.get(answer.link("Start again")).html


@pytest.mark.parametrize(
    ("where", "runs"),
    [("tag.failure=refusal", 14), ("data.topic>=pain", 10), ("eval=errand0*", 10)],
)
def test_a_filter_outlasts_the_privacy_switch_and_shows_on_no_screen(sliced, where, runs):
    private = sliced.follow(sliced.get("/slices/runs", where=where).link("Hide eval names"))
    assert f"{runs} runs" in private.text
    back = sliced.follow(private.link("Hide eval names"))
    assert f"{runs} runs" in back.text and where in back.text
    query = urlencode({"where": where, "private": 1})
    for path in ("", "categories", "slices", "evals", "search", "history", "queue", "scores.json"):
        assert not re.search("refusal|pain|errand", sliced.follow(f"/{path}?{query}").html), path
    assert f"Evals {runs} " in sliced.follow(f"/?{query}").text
    hidden = sliced.get(f"/?{query}", 303).headers["Location"].partition("?")[2]
    images = {sliced.get(f"/image.png?chart=totals&{each}").body for each in (query, hidden)}
    assert len(images) == 1


@pytest.mark.parametrize("where", ["errand", "eval<errand", "data.topik=errand"])
def test_an_error_under_the_privacy_switch_quotes_no_value(sliced, where):
    for path in ("/", "/slices"):
        answer = sliced.follow(f"{path}?{urlencode({'where': where, 'private': 1})}", 400)
        assert "errand" not in answer.html


def test_a_stand_in_that_is_not_known_gives_no_figure(sliced):
    answer = sliced.get("/", 400, where="data.topic<value-0123abcd", private=1)
    assert "does not know what value-0123abcd stands for" in answer.text


def test_every_form_that_mirrors_the_address_keeps_to_it_and_turns_to_the_first_page(sliced):
    offsets = {"page": 2, "after": 9, "edits": 2, "actions": 2, "lines-a": 2}
    for path in ("/slices", "/slices/runs", "/evals", "/search", "/history", "/changes"):
        answer = sliced.get(path, q="e", where="state=completed", **offsets)
        assert all('autocomplete="off"' in form for form in re.findall("<form[^>]*>", answer.html))
        assert not offsets.keys() & set(re.findall('type="hidden" name="([^"]*)', answer.html))
        without = answer.link("<code>state=completed")
        assert not [name for name in offsets if f"{name}=" in without]
