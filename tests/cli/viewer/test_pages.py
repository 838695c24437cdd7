import html
import json
import re
import threading

from openeval.cli.viewer.app import PAGES
from openeval.core.codec import strict_json
from openeval.core.events.payloads import EvalRun
from openeval.core.recording.model import Recording
from openeval.core.recording.workspace import FileEntry, encode_snapshot
from openeval.store.queries.diff import diff_between
from support.bench import Bench, wait_until
from support.large_store import fill
from support.model_server import fails, says
from support.viewing import viewing

CITING = """
def judge(ctx):
    print("thinking aloud")
    cited = [{"kind": "message", "id": m.id, "quote": "needle"} for m in ctx.recording.messages() if "needle" in m.text]
    return {"scores": {"found": {"value": 1, "reason": "It is there.", "evidence": cited}}, "note": "kept"}
"""
SCREENS = ("/", "/categories", "/compare", "/evals", "/history", "/changes", "/queue", "/runs")


def plain(link):
    """Under no filter and no option, each of which multiplies the pages."""
    return not re.search(r"theme=|category=|model=|only=|evals\.|as_of=|private=", link)


def test_every_link_leads_to_a_page(migrated):
    reached = {path.partition("?")[0] for path, _ in migrated.crawl("/", plain, 3)}
    elsewhere = {"/run/text", "/run/receipts", "/run/step", "/judgment/file", "/label"}
    assert reached >= PAGES.keys() - elsewhere


def test_every_citation_marks_its_quote(sample, migrated):
    quoted = [
        (run.id, f"{judgment.id}/{criterion}/{index}", citation.quote)
        for run in (sample.results.show(each.id) for each in sample.results.list())
        for judgment in run.judgments
        for criterion, score in judgment.scores.items()
        for index, citation in enumerate(score.evidence)
        if citation.quote
    ]
    assert len(quoted) > 40
    for run, cite, quote in quoted:
        marked = re.findall(r"(?s)<mark>(.*?)</mark>", migrated.get("/run", id=run, cite=cite).html)
        assert list(map(html.unescape, marked)) == [quote]


def test_the_numbers_are_those_of_scores(sample, migrated):
    for options in ({}, {"category": "coding"}, {"as_of": "before-rejudge"}):
        card = json.loads(strict_json(sample.results.scores(by="category", **options)))
        assert json.loads(migrated.get("/scores.json", **options).body) == card


def test_the_privacy_switch_hides_names_and_text_even_in_links(migrated):
    secrets = ("fix-report", "ask-dialect", "unit-answer", "p95", "report.py", "SELECT")

    def follow(link):
        return "private=1" in link and ".png" not in link and plain(link.replace("private=", ""))

    pages = dict(migrated.crawl("/?private=1", follow, 3))
    assert {path.partition("?")[0] for path in pages} >= {
        "/eval",
        "/run/files",
        "/judgment",
        "/changes/causes",
    }
    assert [(path, s) for path, page in pages.items() for s in secrets if s in page.html] == []


def test_every_screen_stands_with_nothing_to_show(bench, viewer):
    for path in SCREENS:
        assert re.search("No results yet|Nothing is queued", viewer.get(path).text)
    bench.record("Done.")
    for path in SCREENS:
        for query in (
            {},
            {"as_of": 0},
            {"category": "none"},
            {"model": "none"},
            {"page": "9" * 30},
        ):
            viewer.get(path, **query)
    assert "The filters leave nothing" in viewer.get("/", category="none").text


def test_a_wrong_address_says_why(bench, viewer):
    run = bench.record("Done.")
    assert "is not a position" in viewer.get("/", 400, as_of="soon").text
    assert "no benchmark run 'x'" in viewer.get("/", 400, run="x").text
    assert "no eval 'x'" in viewer.get("/eval", 400, id="x").text
    assert "No eval run" in viewer.get("/run", 400, id="x").text
    assert "had not been recorded" in viewer.get("/run", 400, id=run.id, as_of=1).text
    assert "no judgment" in viewer.get("/judgment", 400, id=run.id).text
    assert "no chart" in viewer.get("/image.png", 400, chart="pie").text
    assert "Not Found" in viewer.get("/missing", 404).text


def test_a_winner_must_beat_every_rival(bench, viewer):
    bench.write(
        {
            "judge.py": 'import json\ndef judge(ctx):\n    return {"scores": {"ok": json.loads(ctx.response.text)}}\n'
        }
    )
    for number in range(12):
        bench.record("1", eval=f"task/{number}", model="good")
        bench.record("0.1", eval=f"task/{number}", model="poor")
    bench.results.rejudge()
    assert "good leads" in viewer.get("/").text
    assert re.findall(r"task/(\d+)", viewer.get("/evals").text) == list(map(str, range(12)))
    for number in range(12):
        bench.record("null", eval=f"task/{number}", model="unknown")
    bench.results.rejudge()
    assert "No clear winner The data cannot tell good and unknown apart" in viewer.get("/").text


def test_results_account_for_every_score_and_for_judging(migrated):
    page = migrated.get("/").text
    assert "Criterion scores 36 of 42, the rest unresolved" in page
    assert "The cost of judging is" in page


def test_the_point_named_now_can_be_reviewed(sample, migrated):
    page = migrated.get("/run", id=sample.results.list(selected=True)[0].id, as_of="now").text
    assert "Override" in page
    assert "Back to now" not in page


def test_an_imported_score_does_not_stand_in_for_a_failed_judge(bench, viewer):
    messages = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]
    line = json.dumps({"task_id": "t", "messages": messages, "reward": 1})
    judge = 'criteria = {"reward": {"name": "Reward"}}\ndef judge(ctx):\n    raise KeyError\n'
    bench.write({"log.jsonl": line})
    bench.results.import_(bench.root / "log.jsonl")
    (run,) = bench.results.list()
    assert "reward ✓ 1" in viewer.get("/run", id=run.id).text
    bench.write({"judge.py": judge})
    bench.results.rejudge()
    assert list(bench.percentages().values()) == [None]
    assert "Reward ? unresolved" in viewer.get("/run", id=run.id).text


def test_pages_do_not_wait_for_the_causes_of_a_change(bench, viewer, monkeypatch):
    fill(bench.results, ["task"], ["a/x", "b/y"], 1)
    meanwhile = []

    def slow_diff(*arguments):
        meanwhile.append(threading.Thread(target=viewer.get, args=["/"]))
        meanwhile[0].start()
        meanwhile[0].join(30)
        assert not meanwhile[0].is_alive()
        return diff_between(*arguments)

    monkeypatch.setattr("openeval.cli.viewer.cache.diff_between", slow_diff)
    assert "Who did what" in viewer.get("/changes/causes").text
    assert meanwhile


def test_evals_are_paged(bench, viewer):
    fill(bench.results, [f"task{n}" for n in range(120)], ["a/x", "b/y"], 1)
    assert "101–120 of 120" in viewer.get("/evals", page=3).text
    assert "11 evals" in viewer.get("/evals", q="TASK11").text


def test_a_citation_deep_in_a_long_trace(bench, viewer):
    bench.write({"judge.py": CITING})
    messages = [{"role": ("user", "assistant")[n % 2], "content": f"turn {n}"} for n in range(400)]
    messages[301]["content"] = "😀" * 300_000 + "needle \ud800\x00\x1b[2J\u2028" + "y" * 300_000
    run = bench.results.record(eval="long", model="m", messages=messages)
    bench.results.rejudge()
    (link,) = {each for each in viewer.get("/run", id=run.id).links if "cite=" in each}
    page = viewer.get(link)
    assert "😀<mark>needle</mark> \\ud800\\x00\\x1b[2J\\u2028" in page.html
    assert "301–360 of 400" in page.text
    assert len(page.body) < 100_000
    whole = viewer.get(next(each for each in page.links if each.startswith("/run/text")))
    assert whole.html.count("y") == 300_000

    judgment = viewer.get("/judgment", id=bench.results.show(run.id).judgments[0].id).text
    assert all(part in judgment for part in ("def judge(ctx)", "thinking aloud", '"note": "kept"'))


def test_a_rubric_judgment_shows_its_transcript(sql, viewer):
    sql.results.run()
    run = sql.results.show(sql.results.list(eval="bind")[0].id)
    page = viewer.get("/judgment", id=run.judgments[0].id).text
    assert "Pass if it binds." in page
    assert "Calls submit_judgment" in page


def test_a_large_workspace_lists_its_changes_first(bench, viewer):
    benchmark_run = bench.record("Done.") and bench.results.runs()[0].id
    with bench.results.write() as writer:
        same = [FileEntry(f"lib/{n}.py", 2, writer.put(b"x\n")) for n in range(10_000)]
        old = [FileEntry("z.txt", 4, writer.put(b"a\nb\n"))]
        new = [
            FileEntry("z.txt", 4, writer.put(b"a\nc\n")),
            FileEntry("zz\udc80.bin", 2, writer.put(b"\0\1")),
        ]
        snapshots = {"initial": same + old, "final": same + new}
        workspace = {name: writer.put(encode_snapshot(files)) for name, files in snapshots.items()}
        recording = writer.put(Recording(workspace=workspace).encode())
        writer.append(
            benchmark_run, EvalRun("eval_files", "task", "my/agent", 2, recording=recording)
        )
    page = viewer.get("/run/files", id="eval_files").text
    assert "1 added, 1 changed, 10,000 unchanged" in page
    assert "1 1 a 2 - b 2 + c" in page
    assert "A binary file of 2 bytes" in viewer.get("/run/files", id="eval_files", q=".bin").text


def test_redacted_text_leaves_a_viewer_that_has_shown_it(bench, viewer):
    run = bench.record("The password is hunter2-secret.")
    assert "hunter2-secret" in viewer.get("/run", id=run.id).text
    bench.results.redact("hunter2-secret")
    assert "hunter2-secret" not in viewer.get("/run", id=run.id).text


def test_a_bundle_is_viewed_like_a_store(sample, migrated, tmp_path):
    sample.results.export(format="bundle", output=tmp_path / "results.bundle")
    with (
        Bench(tmp_path / "elsewhere", tmp_path / "results.bundle") as other,
        viewing(other.results) as viewer,
    ):
        assert viewer.get("/").text == migrated.get("/").text


def test_an_unchanged_store_redraws_nothing(bench, viewer):
    seen = {"X-Seen": re.search(r'data-seen="(.+?)"', viewer.get("/").html)[1]}
    assert viewer.ask("GET", "/", **seen).status == 204
    bench.record("Done.")
    assert viewer.ask("GET", "/", **seen).status == 200


def test_the_queue_tells_a_killed_run_from_a_live_one(sql, server, viewer, each_database):
    release = threading.Event()
    server.candidate = lambda request: release.wait(120) and says("Late.")
    process = sql.start("run", "--store", sql.store)
    try:
        wait_until(lambda: len(server.requests) == 4)
        wait_until(lambda: "In progress 4" in viewer.get("/queue").text)
        assert "run is in progress" in viewer.get("/queue").text
    finally:
        process.kill()
        process.communicate()
        release.set()
    wait_until(lambda: "ended without finishing" in viewer.get("/queue").text)
    assert "Not done 10 of 10 In progress 0" in viewer.get("/queue").text

    server.judge = lambda request: fails(400, "The grader is unwell.")
    sql.results.run()
    page = viewer.get("/queue").text
    assert "Completed 6" in page
    assert "Needs attention 4" in page
    assert "The grader is unwell." in page
