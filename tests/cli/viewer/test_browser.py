"""The viewer as a person uses it, in Chromium."""

import re
import threading

import pytest
from playwright.sync_api import expect

from support.labelling import judged
from support.model_server import says

ATLAS = "acme/atlas-2#high"


def overall(page):
    return page.locator("#scorecard .overall td")


def totals(results, **options):
    return [re.compile(re.escape(str(each)) + "$") for each in results.scores(**options).models]


def first_run(sample):
    found = sample.results.list(eval="fix-report", model=ATLAS, selected=True)
    return found[0].id


def test_a_category_rescores_every_screen(page, sample, migrated):
    page.goto(migrated.link())
    expect(overall(page)).to_have_text(totals(sample.results))
    page.get_by_label("Category filter").get_by_text("coding").click()
    expect(overall(page)).to_have_text(totals(sample.results, category="coding"))
    assert totals(sample.results) != totals(sample.results, category="coding")

    page.get_by_label("Screens").get_by_text("Categories").click()
    expect(page.locator("#heatmap td:first-of-type")).to_have_text(
        totals(sample.results, category="coding")
    )
    expect(page.locator("#radar")).to_have_count(0)
    page.get_by_label("Screens").get_by_text("Evals").click()
    expect(page.locator("#found tbody th")).to_have_text(["ask-dialect", "fix-report"])

    page.get_by_text("All categories").click()
    page.get_by_text("All models").click()
    page.get_by_label("northwind", exact=True).check()
    page.get_by_text("Apply").click()
    expect(page.locator("#found thead .model")).to_have_text(["Cobalt 7B"])


def test_from_a_search_down_to_the_quote(page, migrated):
    page.goto(migrated.link("evals"))
    page.keyboard.press("/")
    page.keyboard.type("REPORT")
    expect(page.locator("#found tbody th")).to_have_text(["fix-report"])
    expect(page).to_have_url(re.compile("q=REPORT"))
    page.get_by_role("link", name="fix-report").click()
    page.locator("#eval-runs a").first.click()
    expect(page.locator(".item.tool").first).to_contain_text("report.py")

    quote = "The p95 metric read one place past the end"
    expect(page.locator(".item", has_text=quote).last).not_to_be_in_viewport()
    page.locator(".citation", has_text=quote).click()
    for _ in ("followed in place", "opened from its URL"):
        expect(page.locator("mark")).to_have_text(quote)
        expect(page.locator("mark")).to_be_in_viewport()
        page.goto(page.url)

    page.get_by_label("Evidence").get_by_text("Files").click()
    expect(page.locator(".diff .added")).to_contain_text("min(len(ordered) - 1,")
    page.get_by_label("Evidence").get_by_text("Judgments").click()
    page.get_by_text("Show two side by side").click()
    expect(page.locator(".sides.heading h2")).to_have_text(["Earlier: judge.md", "Later: judge.md"])
    expect(page.locator("#source .added").first).to_be_visible()


def test_time_travel(page, sample, migrated):
    then = totals(sample.results, as_of="before-rejudge")
    page.goto(migrated.link())
    page.keyboard.press("[")
    expect(overall(page)).to_have_text(then)
    page.wait_for_load_state()
    page.keyboard.press("]")
    expect(overall(page)).to_have_text(totals(sample.results))

    page.wait_for_load_state()
    page.locator("#time summary").click()
    page.get_by_label("Move through history").fill("0")
    expect(overall(page)).to_have_text(then)
    page.get_by_label("Or name a position").fill("before-rejudge")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("as_of=before-rejudge"))
    page.get_by_label("Screens").get_by_text("Evals").click()
    expect(page.locator("#found thead")).to_contain_text("legacy-1")

    page.get_by_text("What changed since").click()
    expect(page.locator("#causes")).to_contain_text("Case or judge edited")
    page.get_by_text("Side by side").first.click()
    expect(page.locator("#verdicts")).to_contain_text("differs")


def test_an_override_from_the_keyboard(page, sample, migrated):
    run, before = first_run(sample), sample.percentages()[ATLAS]
    page.goto(migrated.link(f"run?id={run}"))
    score = page.locator("#score-explains_cause")
    for key in "jjo":
        page.keyboard.press(key)
    page.keyboard.type("7")
    page.keyboard.press("Tab")
    page.keyboard.type("It blames the wrong line, 日本語 too.\n")
    expect(score.get_by_role("alert")).to_contain_text("'7' is not a score")
    page.keyboard.press("Escape")
    page.keyboard.type("0It blames the wrong line, 日本語 too.\n")
    expect(score.locator("header .mark")).to_have_text("✕ 0")
    expect(score).to_contain_text("Overridden by tester")
    expect(score).to_be_focused()

    event = sample.results.log(limit=1)[0]
    assert (event.type, event.reason) == (
        "score_overridden",
        "It blames the wrong line, 日本語 too.",
    )
    assert (event.payload.eval_run, event.payload.criterion, event.payload.value) == (
        run,
        "explains_cause",
        0,
    )
    assert sample.percentages()[ATLAS] < before

    score.get_by_text("Override", exact=True).click()
    score.get_by_text("Lift the override").click()
    expect(score.locator("header .mark")).to_have_text("✓ 1")
    assert sample.percentages()[ATLAS] == before
    page.keyboard.press("n")
    expect(page.locator("h1")).to_contain_text("repetition 2")


@pytest.mark.parametrize("chart", ["totals", "scorecard"])
def test_export_image_saves_what_the_cli_draws(page, sample, migrated, chart, tmp_path):
    page.goto(migrated.link("?category=coding"))
    with page.expect_download() as saved:
        page.locator(f"#{chart}").get_by_text("Export image").click()
    assert saved.value.suggested_filename == f"{chart}-{sample.head()}.png"
    sample.results.export(format="png", output=tmp_path / "cli.png", chart=chart, category="coding")
    assert saved.value.path().read_bytes() == (tmp_path / "cli.png").read_bytes()


def test_the_queue_follows_a_run(page, sql, server, viewer):
    page.goto(viewer.link("queue"))
    expect(page.locator("#content")).to_contain_text("Nothing is queued")
    release = threading.Event()
    server.candidate = lambda request: release.wait(120) and says("Which database?")
    running = threading.Thread(target=sql.results.run)
    running.start()
    try:
        expect(page.locator("h1")).to_have_text("run is in progress")
        expect(page.locator("#in-progress tr")).to_have_count(4)
    finally:
        release.set()
        running.join()
    expect(page.locator("h1")).to_have_text("run has finished")
    expect(page.locator("#progress")).to_contain_text("100.0%")
    expect(page.locator("#in-progress")).to_have_count(0)


def test_recorded_text_stays_text(page, bench, viewer):
    text = f'</pre><script>document.title="ran"</script><img src="{viewer.url}pixel"><b hx-get="/">'
    run = bench.record(text, eval=text, model=text)
    for path in ("", "evals", "history", f"run?id={run.id}"):
        page.goto(viewer.link(path))
        expect(page.locator("main :is(script, img, b)")).to_have_count(0)
        assert page.title() != "ran"
    expect(page.locator(".item pre").last).to_have_text(text)


def test_no_screen_is_wider_than_a_phone(page, sample, migrated):
    page.set_viewport_size({"width": 360, "height": 640})
    run = first_run(sample)
    for path in (
        "",
        "categories",
        "compare",
        "evals",
        "eval?id=fix-report",
        f"run?id={run}",
        "history",
        "runs",
    ):
        page.goto(migrated.link(path))
        assert page.locator("html").evaluate("page => page.scrollWidth") <= 360, path


def test_a_draw_is_labelled_blind_by_keyboard(page, bench, viewer):
    judged(bench, 8).results.sample(5)
    page.goto(viewer.link("?model=acme/zeta-9"))
    page.get_by_role("link", name="Label", exact=True).click()
    for number, keys in enumerate(["1", "0", "o0.5\n", "mOdd.\n1", "1"], 1):
        expect(page.locator("h1")).to_have_text(f"Recording {number} of 5")
        expect(page.locator(".labelling")).to_be_focused()
        assert not re.search("zeta|acme|BY THE JUDGE", page.content() + page.url)
        if number == 3:
            page.goto(viewer.link("label"))
            expect(page.locator("h1")).to_have_text("Recording 3 of 5")
        page.keyboard.type(keys)
    expect(page.locator("h2")).to_have_text("tester has labelled all 5 recordings")
    given = [(each.payload.value, each.reason) for each in bench.results.log(type="label_given")]
    assert given == [(1, None), (0, None), (0.5, None), (1, "Odd."), (1, None)]
    page.get_by_text("the last one").click()
    for note, key in (("By Enter.", "Enter"), ("By leaving.", "Tab"), ("By the button.", None)):
        page.get_by_label("Note").fill(note)
        page.keyboard.press(key) if key else page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("button", name="Saved")).to_be_visible()
        event = bench.results.log(type="label_given")[-1]
        assert (event.payload.value, event.reason) == (1, note)
    page.get_by_role("link", name="OpenEval").click()
    score = bench.results.scores(corrected=True).models[0].corrected
    expect(page.locator("#corrected")).to_contain_text(f"{score.estimate:.1f}%")
