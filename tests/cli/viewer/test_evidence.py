"""Nothing is cut without a way to the rest, and the Queue counts as the terminal does."""

import re
import threading

import pytest
from playwright.sync_api import expect

from support import batch_server
from support.agents import sandbox_settings
from support.bench import Bench, wait_until
from support.billing import PRICE, Bill
from support.model_server import ModelServer, fails, says, submits
from support.needs import program
from support.viewing import viewing

WIDTHS = [390, 1280]
AGENT = """
import os, pathlib, subprocess
def git(*words):
    subprocess.run(["git", "-c", "user.name=Agent", "-c", "user.email=a@example.com", *words])
git("init", "-q")
long = pathlib.Path("long.txt")
long.write_text(long.read_text().replace("row 5\\n", "early\\n").replace("row 4400\\n", "late\\n"))
pathlib.Path("new.txt").write_text("".join(f"new {n}\\n" for n in range(1, 5001)))
pathlib.Path("wide.txt").write_text("x" * 3000 + "MIDDLE" + "x" * 3000)
os.chmod("tool.sh", 0o755)
git("add", "long.txt")
git("commit", "-qm", "Mend <b>two</b> rows")
print("I mended two rows.")
"""
VERIFYING_JUDGE = """
criteria = {"passes": {}}
TESTS = '''
open("report.xml", "w").write("<script>document.title = 'ran'</script>")
for n in range(1, 900): print(f"test_number_{n:03} of the long suite ... ok")
raise SystemExit(print("FAILED test_the_last_one") or 1)
'''

def judge(ctx):
    first = ctx.verification.run([["python3", "-c", "print('It builds.')"]])
    second = ctx.verification.run([["python3", "-c", TESTS]], artifacts=["report.xml"])
    cited = [
        {"kind": "verification", "id": first.id, "quote": "It builds."},
        {"kind": "verification", "id": second.id, "quote": "test_number_450"},
        {"kind": "response", "quote": "two rows"},
    ]
    return {"scores": {"passes": {"value": 0, "reason": "One fails.", "evidence": cited}}}
"""


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """An agent's run, judged at two temperatures and then by a long rubric, which fails."""
    program("git")
    with ModelServer() as server, Bench(tmp_path_factory.mktemp("work")) as bench:
        bench.write(
            {
                "benchmark.toml": 'models = ["command/agent"]\nrepetitions = 1\n'
                '[judge]\nmodel = "local/grader"\n'
                f'[providers.local]\nbase_url = "{server.url}"\n{PRICE}\n'
                "[providers.local.models.grader]\nsettings = { temperature = 0.25 }\n"
                '[commands.agent]\nargv = ["python3", "{benchmark}/agent.py"]\n'
                f"[candidate]\n{sandbox_settings('bubblewrap')}",
                "agent.py": AGENT,
                "evals/task/prompt.md": "Mend the rows.",
                "evals/task/workspace/long.txt": "".join(f"row {n}\n" for n in range(4500)),
                "evals/task/workspace/tool.sh": "true\n",
                "evals/task/judge.md": "## Criterion: fine — Fine\n\nPass.\n",
                "evals/task/judge.py": VERIFYING_JUDGE,
            }
        )
        assert bench.results.run(yes=True).ok
        bench.read_by_judge = server.requests[-1]["messages"][1]["content"]
        bench.edit("benchmark.toml", "0.25", "0.75")
        assert bench.results.rejudge(yes=True).ok
        server.judge = lambda request: fails(400, "The grader is unwell.")
        bench.edit("evals/task/judge.md", "Pass.", "\n".join(f"Rule {n}." for n in range(700)))
        bench.results.rejudge(yes=True)
        bench.run = bench.results.show(bench.results.list()[0].id)
        with viewing(bench.results) as bench.viewer:
            yield bench


def opened(page, viewer, path, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(viewer.link(path))


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("width", WIDTHS)
def test_citations_of_receipts_open_at_their_quotes_and_the_rest_is_a_click_away(page, work, width):
    opened(page, work.viewer, f"run?id={work.run.id}", width)
    expect(page.locator("#score-fine .failure")).to_contain_text("The grader is unwell.")
    for quote in ("It builds.", "test_number_450", "two rows"):
        page.locator("#score-passes").focus()
        page.keyboard.press("c")
        expect(page.locator(".cited mark")).to_have_text(quote)
        expect(page.locator(".cited mark")).to_be_in_viewport()
    page.go_back()
    cited = page.locator(".receipt.cited")
    expect(cited).to_contain_text("FAILED test_the_last_one\n")
    expect(cited).not_to_contain_text("test_number_200")
    cited.locator(".gap").first.click()
    expect(cited).to_contain_text("test_number_200")
    page.reload()
    assert cited.inner_text().count("test_number_") == 900 and fits(page)
    cited.get_by_role("link", name="report.xml").click()
    expect(page.locator("body")).to_have_text("<script>document.title = 'ran'</script>")
    assert (page.evaluate("document.contentType"), page.title()) == ("text/plain", "")


def test_the_work_comes_first_and_every_line_can_be_reached(work):
    def shown(path, **more):
        return work.viewer.get("/run/files", id=work.run.id, q=path, **more)

    listed = re.findall(r"<code>([^<]*)</code><span class=\"tag", shown("").html)
    assert listed == ["long.txt", "new.txt", "tool.sh", "wide.txt"]
    assert ".git/HEAD" in shown(".git/").text
    assert "Commits commit (initial) Mend <b>two</b> rows Agent" in shown("").text
    assert re.search(r"- row 5 6 \+ early .* - row 4400 4401 \+ late", shown("long.txt").text)
    assert "mode changed from 644 to 755" in shown("tool.sh").text
    assert "Lines 4,501–5,000 of 5,000" in shown("new.txt", lines=10).text
    (whole,) = (link for link in shown("new.txt").links if link.startswith("/run/file?"))
    assert work.viewer.get(whole).body.count(b"\n") == 5000
    assert "new 1" not in work.viewer.get(f"{whole}&private=1", 400).text
    (rest,) = {link for link in shown("wide.txt").links if "whole=" in link}
    assert "MIDDLE" not in shown("wide.txt").text and "MIDDLE" in work.viewer.get(rest).text


def test_a_judgment_shows_what_its_judge_read_and_two_show_the_setting_that_differs(work):
    first, second, _ = (each.id for each in work.run.judgments if each.judge == "judge.md")
    assert " ".join(work.read_by_judge.split()) in work.viewer.get("/judgment", id=first).text
    both = work.viewer.get("/judgment", id=[first, second]).text
    assert "Later model_settings.temperature 0.25 0.75 Changes" in both


def test_the_terminal_prints_all_of_a_receipt_and_what_the_judge_read(work):
    brief, full = (work.cli("show", work.run.id, *more).stdout for more in ([], ["--full"]))
    assert "    FAILED test_the_last_one" in brief and "more characters; --full shows" in brief
    assert full.count("of the long suite ... ok\n") == 899
    assert "report.xml:\n    <script>" in full and "[recording " not in full


@pytest.mark.parametrize("width", WIDTHS)
def test_a_long_edit_is_paged(page, work, width):
    opened(page, work.viewer, "changes", width)
    page.locator("#edits").get_by_role("link", name="Next").click()
    expect(page.get_by_text("+Rule 699.")).to_be_visible()
    expect(page.locator("#edits .fold")).to_be_in_viewport()
    page.reload()
    expect(page.get_by_text("+Rule 699.")).to_be_visible()
    assert fits(page)
    page.go_back()
    expect(page.get_by_text("+Rule 0.")).to_be_visible()


def write_cases(bench, server, cases):
    bench.settings(server, 'models = ["local/small"]\nrepetitions = 1', provider=PRICE)
    bench.write(
        {
            "evals/ask/cases.csv": "id\n" + "\n".join(map(str, range(cases))),
            "evals/ask/prompt.md": "Case {{id}}",
            "evals/ask/judge.md": "## Criterion: fine — Fine\n\nPass.\n",
        }
    )


def test_the_queue_has_the_terminals_counts_and_pages_its_failures(page, bench, server, viewer):
    def number(text):
        return int(text.split()[-1])

    write_cases(bench, server, 60)
    server.candidate = lambda r: says(r.text) if number(r.text) < 8 else fails(400, "Too hard.")
    server.judge = lambda r: submits(r) if number(r.response) > 1 else fails(400, "Unwell.")
    told = []
    report = bench.results.run(yes=True, on_progress=told.append)
    assert (told[-1].total, report.counts["candidate"], report.counts["failed"]) == (68, 8, 54)
    text = viewer.get("/queue").text
    assert "Not done 0 of 68 In progress 0 Completed 14 8 recorded, 6 judged" in text
    assert f"Needs attention 54 failed Cost {report.spent}" in text
    assert "small $2.00 8" in text and "Judges $1.50 6" in text and str(report.spent) == "$3.50"
    for width in WIDTHS:
        opened(page, viewer, "queue", width)
        page.locator("#attention").get_by_role("link", name="Next").click()
        page.wait_for_url(re.compile("page=2"))
        page.reload()
        expect(page.locator("#attention .flip")).to_have_count(4)
        assert fits(page)
        page.go_back()
        expect(page.locator("#attention .flip")).to_have_count(50)


def test_the_queue_and_history_say_what_happened(bench, server, viewer):
    write_cases(bench, server, 3)
    bench.results.run(max_cost=0.8, concurrency=1)
    assert "run stopped at its cost ceiling" in viewer.get("/queue").text
    bench.results.run(yes=True)
    bench.edit("evals/ask/judge.md", "Pass.", "STRICT.")
    bench.results.rejudge(preview=True, yes=True)
    assert "rejudge --preview has finished" in viewer.get("/queue").text
    bench.results.rejudge()
    run = bench.results.list(selected=True)[0]
    bench.results.override(run.id, "fine", 1, reason="It is fine.")
    text = viewer.get("/history").text
    assert f"override {run.eval}, local/small : fine set to 1" in text
    assert re.search("rejudge 1 edit .* rejudge --preview .* run stopped at its cost ceiling", text)
    assert re.search(r"3 evals Spent \$2.25 .* local/small 33.3%", viewer.get("/runs").text)


def test_work_that_waits_in_a_batch_has_not_finished(bench, viewer, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "sk-lab-7f3a9c41d2e85b60")
    with batch_server.BatchServer("responses") as provider:
        provider.holds = True
        write_cases(bench, provider, 2)
        bench.edit("benchmark.toml", PRICE, f'{PRICE}\napi = "responses"\napi_key_env = "LAB_KEY"')
        assert bench.results.run(batch=True, wait=False, yes=True).counts["waiting"] == 2
    text = viewer.get("/queue").text
    assert "run left work waiting in batches" in text and "2 requests in 1 open batch" in text
    assert "run left work waiting in batches" in viewer.get("/history").text


def test_an_import_is_known_by_its_file_and_its_model(bench, viewer):
    messages = '[{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]'
    bench.write({"chats.jsonl": f'{{"messages": {messages}}}\n'})
    bench.results.import_(bench.root / "chats.jsonl", model="my/agent")
    assert "chats.jsonl my/agent 1 eval run" in viewer.get("/history").text
    assert "Imported from chats.jsonl my/agent" in viewer.get("/runs").text
    assert (
        "chats" not in viewer.get("/history", private=1).text + viewer.get("/runs", private=1).text
    )


def test_after_a_kill_the_queue_has_the_servers_bill(page, bench, server, viewer):
    write_cases(bench, server, 6)
    bill, turns, release = Bill(server), threading.Semaphore(2), threading.Event()
    charged = bill.charging(submits)
    server.candidate = bill.charging(server.candidate)
    server.judge = lambda r: charged(r) if turns.acquire(False) else release.wait(120) and None
    process = bench.start("run", "--yes", "--concurrency", 10)
    try:
        wait_until(lambda: len(server.requests) == 12)
        at_work = "Queued 0 of 12 In progress 4 0 candidates, about 4 judgments Completed 8"
        wait_until(lambda: at_work in viewer.get("/queue").text)
    finally:
        process.kill()
        process.communicate()
        release.set()
    for width in WIDTHS:
        opened(page, viewer, "queue", width)
        expect(page.locator("h1")).to_have_text("run ended without finishing")
        expect(page.locator(".facts")).to_contain_text(f"at least ${bill.usd:.2f}")
        assert fits(page)
    assert bill.usd == 2 == bench.results.runs()[0].spent.reported_usd
    assert "run ended without finishing" in viewer.get("/history").text


def test_a_judge_that_read_in_pages_is_not_shown_as_having_read_it_all(bench, server, viewer):
    write_cases(bench, server, 1)
    bench.edit("benchmark.toml", "[judge]", "[judge]\ninline_chars = 1000")
    server.candidate = lambda request: says("Start. " + "word " * 1000 + "The end.")
    bench.results.run(yes=True)
    (judgment,) = bench.results.show(bench.results.list()[0].id).judgments
    text = viewer.get("/judgment", id=judgment.id).text
    assert " ".join(server.requests[1]["messages"][1]["content"].split()) in text
    assert "too long to show here" in text and "The end." not in text
