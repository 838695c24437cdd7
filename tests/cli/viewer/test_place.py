"""The address holds all of a screen's state, so that no link, key or Back loses the place."""

import html
import json
import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from openeval.cli.viewer.url import Url
from openeval.core.codec import strict_json
from support.bench import Bench
from support.viewing import viewing

JUDGE = """
import json
criteria = {
    "right": {"categories": ["coding", "safety"]},
    "kind": {"categories": ["safety"]},
    "brief": {"categories": ["following instructions", "writing and manners"]},
}
def judge(ctx):
    return {"scores": dict(zip(criteria, json.loads(ctx.response.text)))}
"""
MODELS = [f"lab/model-{letter}" for letter in "abcdefghijk"]
PARTIAL = "lab/partial"
PHONE = {"width": 390, "height": 640}


def record(bench, models, evals):
    """Later models do worse, and so do later evals, but `task/3` is the hardest."""
    bench.write({"judge.py": JUDGE})
    for rank, model in enumerate(models):
        for number in range(evals):
            right = 0 if number == 3 else round(0.9 - rank / 20 - number / 100, 2)
            answer = json.dumps([right, 1, 1])
            bench.record(answer, eval=f"task/{number}", model=model, data={"odd": number % 2})
    bench.results.rejudge()


@pytest.fixture(scope="module")
def bench_of_wide(tmp_path_factory):
    """Twelve models, of which the one that scores best has few of the evals. Nothing writes."""
    with Bench(tmp_path_factory.mktemp("wide")) as bench:
        bench.record("[1, 1, 1]", eval="task/0", model=PARTIAL, data={"odd": 0})
        record(bench, MODELS, 16)
        yield bench


@pytest.fixture(scope="module")
def wide(bench_of_wide):
    with viewing(bench_of_wide.results) as viewer:
        yield viewer


@pytest.fixture(params=["phone", "desktop"])
def screen(request, page):
    if request.param == "phone":
        page.set_viewport_size(PHONE)
    return page


def chip(page, name):
    return page.get_by_label("Category filter").get_by_text(name, exact=True)


def test_the_list_of_evals_outlasts_every_way_of_leaving_it(screen, wide):
    def is_as_chosen():
        expect(screen.locator("#search")).to_have_value("task/1")
        expect(screen.locator("#show")).to_have_value("lost")
        expect(screen.locator("#order")).to_have_value("hardest")
        expect(screen.locator("#found tbody th").first).to_have_text("task/15")
        screen.wait_for_load_state()

    screen.goto(wide.link("evals?q=older"))
    screen.locator("#search").fill("task/1")
    screen.locator("#show").select_option("lost")
    screen.locator("#order").select_option("hardest")
    is_as_chosen()
    chip(screen, "writing and manners").click()
    expect(chip(screen, "writing and manners")).to_have_attribute("aria-current", "true")
    expect(chip(screen, "writing and manners")).to_be_in_viewport(ratio=0.95)
    screen.go_back()
    is_as_chosen()
    screen.get_by_text("All models").click()
    screen.get_by_label("lab/model-b").check()
    screen.get_by_text("Apply").click()
    expect(screen.locator("#found thead .model")).to_have_count(1)
    screen.get_by_text("Options").click()
    screen.get_by_text("Dark").click()
    expect(screen.locator("html")).to_have_attribute("data-theme", "dark")
    is_as_chosen()

    screen.get_by_role("link", name="task/15").click()
    screen.locator("#eval-runs a").last.click()
    screen.wait_for_url(re.compile("/run"))
    screen.keyboard.press("n")
    expect(screen.locator(".crumbs")).to_contain_text("task/14")
    screen.reload()
    screen.locator(".crumbs").get_by_text("Evals").click()
    is_as_chosen()


def test_compare_names_the_pair_that_it_shows(screen, wide):
    def shows(a, b):
        expect(screen.locator("thead .model")).to_have_text([a, b])
        expect(screen.locator("#first")).to_have_value(a)
        expect(screen.locator("#second")).to_have_value(b)

    a, b, _, d = MODELS[:4]
    screen.goto(wide.link(f"compare?a={a}&b={b}"))
    screen.locator("#second").focus()
    screen.keyboard.press("ArrowDown")
    screen.keyboard.press("ArrowDown")
    shows(a, d)
    expect(screen.locator("#second")).to_be_focused()
    screen.locator("#first").select_option(d)
    shows(d, a)
    screen.go_back()
    shows(a, d)
    chip(screen, "coding").click()
    screen.wait_for_url(re.compile("category=coding"))
    screen.reload()
    shows(a, d)


def test_headings_stay_in_view(screen, wide):
    screen.goto(wide.link("evals"))
    screen.locator("#found tbody td").last.scroll_into_view_if_needed()
    expect(screen.locator("#found thead th").last).to_be_in_viewport(ratio=0.9)
    expect(screen.locator("#found tbody th").last).to_be_in_viewport(ratio=0.9)
    screen.goto(wide.link())
    screen.locator("#scorecard tbody td").last.scroll_into_view_if_needed()
    expect(screen.locator("#scorecard tbody th").last).to_be_in_viewport(ratio=0.9)


def test_a_mistyped_point_can_be_put_right(screen, wide):
    screen.goto(wide.link("evals?order=hardest&as_of=nwo"))
    expect(screen.get_by_role("alert")).to_contain_text("'nwo' is not a position")
    screen.get_by_label("A position, a time or a snapshot", exact=True).fill("now")
    screen.keyboard.press("Enter")
    expect(screen.locator("#found tbody th").first).to_have_text("task/3")


def test_a_page_follows_its_own_run_on_postgresql(page, postgres, tmp_path):
    with postgres.database() as url, Bench(tmp_path, url) as bench:
        record(bench, MODELS[1:3], 1)
        with viewing(bench.results) as viewer:
            page.goto(viewer.link("compare"))
            page.locator("#second").focus()
            bench.record("[1, 1, 1]", eval="task/0", model=MODELS[0])
            expect(page.locator("#second option")).to_have_count(3)
            expect(page.locator("#second")).to_have_value(MODELS[2])

            said = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]
            bench.write({"log.jsonl": json.dumps({"task_id": "t", "messages": said, "reward": 1})})
            bench.results.import_(tmp_path / "log.jsonl", new=True)
            page.reload()
            expect(page.locator("#second")).to_have_value(MODELS[2])
            page.locator("#newer").get_by_text("Open it").click()
            expect(page.locator("h1")).to_contain_text("scores 100")
            expect(page.locator("#newer")).to_have_count(0)


def test_an_override_saves_what_was_last_typed_or_says_why_not(page, bench):
    record(bench, MODELS[:1], 1)
    (run,) = bench.results.list()
    page.set_viewport_size(PHONE)
    score = page.locator("#score-right")
    with viewing(bench.results) as viewer:
        page.goto(viewer.link(f"run?id={run.id}"))
        page.keyboard.type("0First.")
        page.keyboard.press("Escape")
        page.keyboard.type("o0.5\n")
        expect(score.get_by_label("Reason")).to_have_value("")
        page.keyboard.type("Closed by a click.")
        for _ in range(2):
            score.get_by_text("Override", exact=True).click()
            expect(score.get_by_label("Reason")).to_have_value("")
        page.keyboard.type("1Second.\n")
        expect(score).to_contain_text("Overridden by")
        assert bench.results.log(limit=1)[0].reason == "Second."

        form = {"eval_run": run.id, "criterion": "kind", "value": 0}
        assert "--" not in viewer.override(**form, reason=" ").text
        bench.record("[0, 0, 0]", eval=run.eval, model=run.model, repetition=1)
        assert "is not selected" in viewer.override(**form, reason="No.").text
        assert len(bench.results.log(type="score_overridden")) == 1
        page.keyboard.type("0Third.")
    page.keyboard.press("Enter")
    expect(score.get_by_role("alert")).to_contain_text("The viewer did not answer")


def test_the_command_says_when_an_override_moves_no_score(bench, caplog):
    record(bench, MODELS[:1], 1)
    (run,) = bench.results.list()
    bench.results.override(run.id, "kind", 0, reason="It counts.")
    assert "moves no score" not in caplog.text
    bench.record("[0, 0, 0]", eval=run.eval, model=run.model, repetition=1)
    bench.results.override(run.id, "right", 0, reason="It does not.")
    assert "moves no score" in caplog.text


def test_compare_puts_no_other_model_in(wide):
    a, b = MODELS[:2]
    assert "Did you mean 'lab/partial'" in wide.get("/compare", a=a, b="lab/partail").text
    assert f"Both models are {a}" in wide.get("/compare", a=a, b=a).text
    assert f"filter hides {b}" in wide.get("/compare", a=a, b=b, model=MODELS[::2]).text


def test_a_score_opens_just_what_it_counts_and_sets_no_filter(wide):
    for path in ("/", "/categories"):
        page = wide.get(path, category="coding")
        assert "safety within coding" in page.text
        link = next(each for each in page.links if "model-a" in each and "within=safety" in each)
        evals = wide.get(link)
        assert "task/0 90.0" in evals.text
        assert not [each for each in evals.links if "model=" in each]
    assert "task/0 95.0" in wide.get("/evals", only=MODELS[0], within="safety").text


def test_where_gives_the_figures_of_the_commands_and_can_be_removed(wide, bench_of_wide):
    results, where = bench_of_wide.results, ["data.odd=1", "score.right<0.8"]
    card = json.loads(strict_json(results.scores(by="category", where=where)))
    assert json.loads(wide.get("/scores.json", where=where).body) == card
    a, b = MODELS[0], MODELS[2]
    assert (
        results.compare(a, b, where=where).verdict
        in wide.get("/compare", a=a, b=b, where=where).text
    )

    assert "these scores name no winner" in wide.get("/", where=where).text
    page = wide.get("/evals", where=where, only=a)
    assert re.findall(r"task/(\d+)", page.text) == ["3", "11", "13", "15"]
    (without,) = re.findall(r'href="([^"]*)" aria-label="Remove score', page.html)
    assert "8 evals" in wide.get(html.unescape(without)).text
    assert "Remove the filter" in wide.get("/", 400, where="data.od=1").text

    hidden = {"where": f"eval={Url.stand_in('task/3')}", "private": 1}
    for path, said in (("/", "Evals 1 "), ("/evals", "1 eval "), ("/compare", "Paired evals 1 ")):
        page = wide.get(path, a=a, b=b, **hidden)
        assert said in page.text
        assert "task/3" not in page.html

    # The run is not among those that match, as after an override.
    (run,), (after,) = (results.list(eval=f"task/{n}", model=a) for n in (5, 11))
    page = wide.get("/run", id=run.id, where=where, model=a)
    assert f'data-key="n" href="/run?id={after.id}' in page.html


def test_next_goes_through_a_slice_as_it_is_listed(wide):
    listed = wide.get("/slices/runs", where=["data.odd=1", f"model={MODELS[0]}"])
    links = [each for each in listed.links if each.startswith("/run?")]
    assert len(links) == 8
    for here, after in pairwise(links):
        assert wide.get(here).link("Next <kbd>") == after
        assert wide.get(after).link("Previous <kbd>") == here


def test_compare_shows_no_value_of_a_private_filter(wide):
    query = f"a={MODELS[0]}&b={MODELS[1]}&where=eval%3Dtask/1*&private=1"
    page = wide.follow(f"/compare?{query}")
    assert "Paired evals 7 " in page.text and "task/" not in page.html


def test_a_model_with_fewer_evals_is_warned_of_and_earns_no_star(wide):
    for path in ("/", "/categories"):
        page = wide.get(path)
        assert "The models cover different evals" in page.text
        assert 'aria-label="leads"' not in page.html
    assert 'aria-label="leads"' in wide.get("/categories", where="data.odd=1").html


def test_what_another_run_has_is_offered_there(bench, viewer):
    run = bench.record("Done.")
    bench.results.snapshot("then")
    said = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]
    bench.write({"log.jsonl": json.dumps({"task_id": "t", "messages": said})})
    bench.results.import_(bench.root / "log.jsonl", new=True)
    for path, query in (("/", {"as_of": "then"}), ("/run", {"id": run.id})):
        page = viewer.get(path, 400, **query)
        assert "--run" not in page.text
        (link,) = re.findall(r'href="([^"]*)">Open it in that run', page.html)
        assert "my/agent" in viewer.get(html.unescape(link)).text
