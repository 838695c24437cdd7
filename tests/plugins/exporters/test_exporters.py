import csv
import io
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pandas
import pytest
from markdown_it import MarkdownIt

import openeval
from support.bench import Bench

HOSTILE = (
    '=1+1|<script>x</script> @all ![i](http://x.test/i) `]]>"\\|\x00\x1b[2J\ud800\u2028\r\n@SUM(A1)'
)
TEXT_FORMATS = ["jsonl", "csv", "markdown", "junit", "svg", "html"]
JUDGE = """
criteria = {"right": {"categories": ["facts"]}, "brief": {"categories": ["style"]}}

def judge(ctx):
    text = ctx.response.text
    if text == "crash":
        raise ValueError("no verdict")
    return {"scores": {"right": {"value": text == "yes", "reason": text}, "brief": True}}
"""


def exported(bench, format, **options):
    stream = io.BytesIO()
    bench.results.export(format, stream, **options)
    return stream.getvalue().decode()


def table(bench, **options):
    return pandas.read_csv(io.StringIO(exported(bench, "csv", **options)))


def tags(html):
    found, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.add(tag)
    parser.feed(html)
    return found


@pytest.fixture(scope="module")
def half(tmp_path_factory):
    """Five passes at the snapshot `five`, and then five errors."""
    with Bench(tmp_path_factory.mktemp("half")).write({"judge.py": JUDGE}) as bench:
        for n in range(10):
            bench.record("yes" if n < 5 else "crash", eval=f"e{n}")
            if n == 4:
                bench.results.rejudge()
                bench.results.snapshot("five")
        bench.results.rejudge()
        yield bench


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Hostile text in a name, an answer and a reason, with a verdict that flipped since `before`."""
    with Bench(tmp_path_factory.mktemp("hostile")).write({"judge.py": JUDGE}) as bench:
        bench.record("yes", eval=HOSTILE, model=HOSTILE, repetition=1)
        bench.record("yes", eval=HOSTILE, model="- @other")
        bench.results.rejudge()
        bench.results.snapshot("before")
        bench.record(f"{HOSTILE} private", eval=HOSTILE, model=HOSTILE, repetition=1)
        bench.write({"judge.py": f"{JUDGE}\nFENCE = '''\n```\n<script>'''\n"})
        bench.results.rejudge()
        yield bench


@pytest.mark.parametrize("format", ["markdown", "junit", "svg", "html"])
def test_five_passes_and_five_errors_are_a_range(half, format):
    text = exported(half, format)
    assert "50.0–100.0%" in text
    assert "50.0–100.0%" not in exported(half, format, as_of="five")


def test_errors_fail_a_gate_after_the_report_is_written(half, tmp_path):
    path = tmp_path / "junit.xml"
    half.cli("export", "--format", "junit", "--output", path, "--fail-under", "51", code=1)
    suite = ElementTree.parse(path).find("testsuite")
    assert [suite.get(kind) for kind in ("tests", "failures", "errors")] == ["20", "0", "10"]
    assert len(suite.findall("testcase")) == 20
    assert all("no verdict" in error.text for error in suite.findall("testcase/error"))


def test_csv_keeps_unresolved_scores_as_rows(half):
    rows = table(half)
    assert (len(rows), rows.score.isna().sum()) == (20, 10)
    assert (rows.lower.mean(), rows.upper.mean()) == (0.5, 1)


@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_each_format_honours_the_point_and_the_category(half, format):
    then = half.results.scores(as_of="five")
    text = exported(half, format, as_of="five", category="Style")
    assert then.head[:32] in text
    assert not any(word in text for word in ("facts", '"right"', ",right,", ": right,", "crash"))


def test_jsonl_has_every_eval_run_and_keeps_text_exactly(hostile):
    lines = [json.loads(line) for line in exported(hostile, "jsonl").splitlines()]
    assert sorted(line["selected"] for line in lines) == [False, True, True]
    (line,) = (each for each in lines if each["response"]["text"] == f"{HOSTILE} private")
    shown = hostile.json("show", line["id"])
    assert line["scores"] == shown["scores"] == {"right": 0, "brief": 1}
    assert line.keys() == {*shown, "as_of"}


@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_no_format_holds_an_active_character(hostile, format):
    options = {"recordings": True} if format == "html" else {}
    text = exported(hostile, format, since="before", **options)
    assert "1+1" in text
    assert not set(text) & set("\x00\x1b\u2028")
    if format in ("junit", "svg"):
        assert not ElementTree.fromstring(text.encode()).findall(".//{*}script")


def test_no_csv_cell_starts_a_formula(hostile):
    rows = list(csv.reader(io.StringIO(exported(hostile, "csv"), newline="")))
    assert len(rows) == 5
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@\t\r"))]


def test_markdown_shows_the_diff_and_user_text_makes_no_markup(hostile):
    text = exported(hostile, "markdown", since="before")
    parser = MarkdownIt("commonmark").enable("table")
    assert tags(parser.render(text)) == {
        "h2",
        "h3",
        "p",
        "pre",
        "code",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    inline = [child for token in parser.parse(text) for child in token.children or ()]
    assert not [each for each in inline if each.type == "text" and "@" in each.content]
    assert "| 100.0% | 50.0% | -50.0 | new recording -50.0 |" in text
    assert "| right | 1 | 1 | 0 | new recording |" in text
    assert "### Since before (position " in text


def test_html_holds_recordings_only_when_asked(hostile):
    for unasked in ({}, {"recordings": "false"}):
        plain = exported(hostile, "html", since="before", **unasked)
        assert "Flipped verdicts" in plain
        assert "private" not in plain
    with pytest.raises(openeval.InputError, match="true or false"):
        exported(hostile, "html", recordings="yes")
    whole = exported(hostile, "html", since="before", recordings=True)
    assert "private</pre>" in whole
    assert not tags(whole) & {"script", "img", "link", "a", "iframe"}


def test_html_lists_the_first_evals_and_totals_them_all(half, monkeypatch):
    monkeypatch.setattr("openeval.plugins.exporters.html_report._MOST_ROWS", 3)
    page = exported(half, "html")
    assert "<td>e2</td>" in page and "<td>e3</td>" not in page
    assert "7 more are not shown." in page and "50.0–100.0%" in page


def test_csv_adds_up_to_the_scorecard(bench):
    """With an override, an imported score that a judge replaces, and criteria not yet known."""
    answer = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "yes"}]
    lines = [{"task_id": n, "model": "m", "reward": 1, "messages": answer} for n in range(3)]
    bench.write({"log.jsonl": "\n".join(map(json.dumps, lines))})
    bench.results.import_(bench.root / "log.jsonl")

    def check(lower, upper):
        (score,) = bench.results.scores().models
        by_eval = table(bench).groupby("eval")[["lower", "upper"]].mean()
        assert list(100 * by_eval.mean()) == pytest.approx([lower, upper])
        assert [score.bounds.lower, score.bounds.upper] == pytest.approx([lower, upper])

    check(100, 100)
    bench.write({"judge.py": 'criteria = {"reward": {}}\ndef judge(ctx): raise ValueError'})
    bench.results.rejudge()
    check(0, 100)
    bench.results.override(bench.results.list()[0].id, "reward", 0.75, reason="Mostly.")
    check(25, 100 - 25 / 3)
    assert table(bench).overridden_by.dropna().tolist() == ["tester"]
    bench.write({"judge.py": "def judge(ctx): raise ValueError"})
    bench.results.rejudge()
    assert table(bench).score.isna().sum() == 3


def test_a_slot_that_was_never_run_is_an_error_in_junit(sql):
    sql.results.run(only_eval=["bind"])
    suite = ElementTree.fromstring(exported(sql, "junit").encode()).find("testsuite")
    assert [error.text for error in suite.findall("testcase/error")] == ["Not run yet."] * 4


def test_the_html_report_draws_in_a_browser_and_loads_nothing(hostile, tmp_path):
    from playwright.sync_api import sync_playwright

    from support.needs import program

    path, requests, problems = tmp_path / "report.html", [], []
    hostile.results.export("html", path, recordings=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(color_scheme="dark")
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.goto(path.as_uri())
        ink = page.locator("svg g text").first.evaluate("text => getComputedStyle(text).fill")
        assert ink == page.evaluate("getComputedStyle(document.body).color") != "rgb(0, 0, 0)"
    assert (requests, problems) == ([path.as_uri()], [])
