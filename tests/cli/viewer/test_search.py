"""The search pages, without a browser."""

import re

from openeval.cli.viewer.paging import Page


def test_a_scan_in_stretches_and_pages_lists_each_run_once(bench, viewer, monkeypatch):
    monkeypatch.setattr("openeval.cli.viewer.pages.search._STRETCH_S", 0)
    monkeypatch.setattr("openeval.cli.viewer.pages.search._RUNS_A_PAGE", 2)
    runs = [bench.record(f"<b>{word}", eval=f"e{n}").id for n, word in enumerate("xyxxyx")]
    path, seen, texts = "/search?q=<b>x", [], []
    while path:
        answer = viewer.get(path)
        assert "<b>" not in answer.html
        seen += re.findall(r'/run\?id=(\w+)"', answer.html)
        texts.append(answer.text)
        path = next((link for link in answer.links if re.search("(resume|after)=", link)), None)
        if "There are no more" in answer.text:
            break
        if "after=" in (path or "") and "Next page" not in answer.text:
            path = next(link for link in answer.links if link.startswith("/search/more"))
    assert seen == [runs[n] for n in (0, 2, 3, 5)]
    assert sum("2 passages in 2 runs on this page" in text for text in texts) == 2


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
    for path, status in (("/search", 200), ("/search/more", 400), ("/run", 200)):
        text = viewer.get(path, status, id=run.id, q="walr", private=1).text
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
