"""The search pages, without a browser."""

import re

import pytest
from playwright.sync_api import expect

from openeval.cli.viewer.paging import Page


def test_a_scan_in_stretches_and_pages_lists_each_run_once(bench, viewer, monkeypatch):
    monkeypatch.setattr("openeval.cli.viewer.pages.search._STRETCH_S", 0)
    monkeypatch.setattr("openeval.cli.viewer.pages.search._RUNS_A_PAGE", 2)
    runs = [bench.record(f"<b>{word}", eval=f"e{n}").id for n, word in enumerate("xyxxyx")]
    path, seen, texts = "/search?q=<b>x", [], []
    while path:
        answer = viewer.get(path)
        assert "<b>" not in answer.html
        seen += re.findall(r'class="name" href="/run\?id=(\w+)', answer.html)
        texts.append(answer.text)
        path = next((link for link in answer.links if re.search("(resume|after)=", link)), None)
        if "There are no more" in answer.text:
            break
        if "after=" in (path or "") and "Next page" not in answer.text:
            path = next(link for link in answer.links if "resume=" in link)
    assert seen == [runs[n] for n in (0, 2, 3, 5)]
    assert sum("2 passages in 2 runs on this page" in text for text in texts) == 2


def test_next_and_previous_go_through_the_hits(bench, viewer, monkeypatch):
    monkeypatch.setattr("openeval.cli.viewer.pages.search_steps._FIRST_STRIDE", 2)
    said = {"z": "walrus", "y": "seal", "b": "walrus", "c": "walrus", "d": "seal", "a": "walrus"}
    runs = {name: bench.record(text, eval=name).id for name, text in said.items()}
    hits = viewer.get("/search", q="WAL.US", regex=1, where="eval!=c")
    page = viewer.get(next(link for link in hits.links if "match=" in link))
    for label, name in zip(["Next"] * 3 + ["Previous"] * 3, "baabzz", strict=True):
        page = viewer.follow(page.link(f"{label} <kbd>"))
        assert f"<code>{runs[name]}" in page.html and "<mark>walrus" in page.html
    assert 'data-key="p"' not in page.html
    other_tab = viewer.follow(viewer.get(page.link("Metrics")).link("Next <kbd>"))
    assert re.search(f'/run/metrics\\?id={runs["b"]}[^"]*" aria-current', other_tab.html)


def test_filters_errors_and_privacy(bench, viewer, monkeypatch):
    monkeypatch.setattr("openeval.core.searching.query._SECONDS_A_RECORD", 0.05)
    run = bench.record("walrus " + "a" * 80 + "!", eval="one")
    bench.record("walrus", eval="two", model="other/agent")
    assert "2 passages in 2 runs" in viewer.get("/search", q="walrus").text
    for narrowed in ({"where": "eval=one"}, {"model": "my/agent"}):
        assert "1 passage in 1 run." in viewer.get("/search", q="walrus", **narrowed).text
    assert "Did you mean" in viewer.get("/search", 400, q="walrus", where="evl=one").text
    for pattern, said in (("(", "not valid"), ("(a|aa)+$", "too long")):
        assert said in viewer.get("/search", 400, q=pattern, regex=1).text
        assert said in viewer.get("/run", id=run.id, q=pattern, regex=1).text
    for path, more in (("/search", {}), ("/search", {"resume": 1}), ("/run", {})):
        text = viewer.get(path, id=run.id, q="walr", private=1, **more).text
        assert "walr" not in text and "assage" not in text


def test_a_reason_and_a_tool_call_open_at_their_passages(migrated, sample):
    parts = {m.part: m for m in sample.results.search("e").matches}
    assert {"reason", "tool input", "tool output", "tool name"} <= parts.keys()
    for match in parts.values():
        ours = [m for m in sample.results.search("e").matches if m.eval_run == match.eval_run]
        page = migrated.get("/run", id=match.eval_run, q="e", match=ours.index(match) + 1)
        assert "<mark>" in page.html and f"of {len(ours)} " in page.text


def test_page_numbers_rise_and_mark_each_gap():
    for count in (1, 2, 3, 12, 13, 40):
        for number in range(1, count + 1):
            offered = Page.of(range(count), number, 1).numbers
            assert offered[0] == 1 and offered[-1] == count and number in offered
            for n, each in enumerate(offered[1:], 1):
                if each is None:
                    assert offered[n + 1] - offered[n - 1] > 2
                else:
                    assert offered[n - 1] in (None, each - 1)


@pytest.mark.parametrize("width", [390, 1280])
def test_a_match_opens_at_its_passage_and_the_address_keeps_the_place(bench, viewer, page, width):
    said = {n: f"Step {n} went as planned." for n in range(501)}
    said[130] = "The Walrus arrives. " + "Nothing happens.\n" * 200 + "The walrus leaves."
    said[470] = "One more walrus, and another walrus."
    turns = [{"role": ("assistant", "user")[n % 2], "content": text} for n, text in said.items()]
    bench.record("No such animal.", eval="short")
    bench.results.record(eval="long", model="my/agent", messages=turns)
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(viewer.link())

    def shows(passage, number, words):
        expect(page.get_by_label("Passages")).to_contain_text(f"Passage {passage} of 3")
        expect(page.locator(".numbers [aria-current]").first).to_have_text(number)
        expect(page.locator(".cited mark")).to_have_text(words)
        expect(page.locator(".cited mark").first).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    page.get_by_label("Screens").get_by_text("Search").click()
    page.locator("#search").fill("walrus")
    page.keyboard.press("Enter")
    expect(page.locator("#found")).to_contain_text("3 passages in 1 run.")
    page.locator(".hit .citation").nth(1).click()
    shows(2, "3", ["walrus"])
    page.get_by_role("link", name="Later").click()
    shows(3, "8", ["walrus", "walrus"])
    page.reload()
    shows(3, "8", ["walrus", "walrus"])
    page.get_by_label("Page numbers").first.get_by_text("9").click()
    expect(page.locator("#item-500")).to_be_attached()
    page.locator("#search").fill("step 77 ")
    page.keyboard.press("Enter")
    expect(page.locator("#item-77 mark")).to_be_in_viewport()
    for _ in range(2):
        page.go_back()
    expect(page.locator("#item-470 mark")).to_have_count(2)
    for _ in range(2):
        page.go_back()
    expect(page.locator("#search")).to_have_value("walrus")
    expect(page.locator(".hit .citation")).to_have_count(3)
