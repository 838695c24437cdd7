import re

import pytest

from support.docs import follow
from support.model_server import calls
from support.needs import PROJECT, shared


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("benchmarks", "6 to record."),
        ("judges", "It has 3 words."),
        ("running", "judged"),
        ("functions", "my/agent 100.0"),
        ("auditing", "judge edited"),
    ],
)
def test_the_commands_of_a_page_run(tmp_path, page, printed):
    assert printed in follow(f"docs/{page}.md", tmp_path)


def test_airline_logs_lead_to_kinds_of_failure_with_examples(tmp_path, server):
    def judge(request):
        value, cited = "other", {"kind": "message", "id": "m1", "quote": "Airline Agent Policy"}
        for kind, words in (("tool error", "Error: "), ("gave up", "transfer_to_human_agents")):
            call = rf'kind="tool" id="(\w+)"(?:(?!</data-).)*?{words}'
            if found := re.search(call, request.text, re.DOTALL):
                value, cited = kind, {"kind": "tool", "id": found[1], "quote": words.strip()}
        tag = {"value": value, "reason": "So it went.", "evidence": [cited]}
        return calls("submit_judgment", {"tags": {"failure": tag}})

    server.judge = judge
    logs = shared("fixtures/recordings/openai-chat/tau-airline-10x4.jsonl")
    (tmp_path / "airline.jsonl").symlink_to(logs)
    printed = " ".join(follow("docs/failures.md", tmp_path, JUDGE_URL=server.url).split())
    assert "gave up 2 2 0.0%" in printed and server.take() == (0, 40)
    assert re.search(r"gave up, as in eval_\w+: So it went. > transfer_to_human_agents", printed)
    assert re.search(r"tool error, as in eval_\w+: So it went. > Error:", printed)


def test_the_readme_runs(tmp_path):
    printed = follow("README.md", tmp_path)
    shown = (PROJECT / "README.md").read_text().partition("```text\n")[2].partition("```")[0]
    assert "function/answer scored 50.0%\n  three: correct 0; it answered '3'" in printed
    assert shown in printed and re.search(r"judge edited +-50.0\n", printed)


def prose(page):
    return re.sub(r"(?ms)^(```+).*?^\1$", "", page.read_text())


def links(page):
    """Each local link's file, and its anchor if it has one."""
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield page.parent / target if target else page, anchor


def test_every_link_between_pages_leads_somewhere():
    for page in [*PROJECT.glob("*.md"), *PROJECT.glob("docs/**/*.md")]:
        for linked, anchor in links(page):
            assert linked.exists(), page
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", prose(linked).lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], (
                    page
                )


def test_the_readme_leads_to_every_page():
    assert set(PROJECT.glob("docs/*.md")) <= {page for page, _ in links(PROJECT / "README.md")}


def test_the_manual_is_at_most_20_000_words():
    pages = [PROJECT / "README.md", *PROJECT.glob("docs/*.md"), *PROJECT.glob("docs/**/README.md")]
    generated = {"api.md", "builtins.md", "commands.md", "settings.md"}
    words = sum(len(page.read_text().split()) for page in pages if page.name not in generated)
    assert words <= 20_000
