"""`search`, from Python and in a terminal."""

import json
from dataclasses import asdict

import pytest

from openeval import InputError

JUDGE = 'def judge(ctx):\n    return {"scores": {"good": {"value": "yes" in ctx.response.text, "reason": "%s"}}}\n'


def found(bench, text, **options):
    return [(m.eval, m.part) for m in bench.results.search(text, **options).matches]


def test_text_is_found_as_it_was_written_and_nothing_else_is(bench):
    call = {"name": "run_shell", "arguments": json.dumps({"steps": [{"say": 'echo "Zoë"\nC:\\tmp'}], "n": 2})}  # fmt: skip
    messages = [
        {"role": "user", "content": "half \ud83d pair"},
        {"role": "assistant", "tool_calls": [{"id": "call_77", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "call_77", "content": json.dumps({"who": "José"})},
        {"role": "assistant", "content": "Done. " + "x" * 3000 + " Done, done."},
    ]  # fmt: skip
    bench.results.record(eval="a", model="m/m", messages=messages, data={"hint": "hidden"})
    for text, part in [
        ('"ZOË"\nc:\\tmp', "tool input"),
        ('"n": 2', "tool input"),
        ("n: 2", "tool input"),
        ("josé", "tool output"),
        ("Jos\\u00e9", "tool output"),
        ("run_shell", "tool name"),
        ("\ud83d pair", "user"),
    ]:
        assert found(bench, text) == [("a", part)], text
    for text in ("role", "assistant", "call_77", "succeeded", "hidden", "nC:", "ud83d"):
        assert not found(bench, text), text
    done = bench.results.search("done")
    assert [m.text[slice(*m.span)] for m in done.matches] == ["Done", "Done"]
    assert (done.passages, done.eval_runs, done.searched) == (2, 1, 1)


def test_what_counts_is_searched_and_redacted_text_never_is(bench, each_database):
    bench.write({"judge.py": JUDGE % "first thought"})
    bench.record("old walrus", eval="a", repetition=1)
    before = bench.results.scores().position
    bench.record("yes walrus", eval="a", repetition=1)
    bench.record("yes walrus", eval="b")
    bench.record("no walrus", eval="c")
    bench.results.rejudge()
    bench.write({"judge.py": JUDGE % "second thought"})
    bench.results.rejudge()
    assert [name for name, _ in found(bench, "walrus")] == ["a", "b", "c"]
    assert not found(bench, "old") and not found(bench, "first")
    assert [m.selected for m in bench.results.search("old", all=True).matches] == [False]
    assert len(found(bench, "first", all=True)) == 3
    assert found(bench, "walrus", as_of=before) == [("a", "assistant")]
    assert not found(bench, "thought", as_of=before, all=True)
    (reason,) = bench.results.search(r"sec\w+", regex=True, where="score.good=0").matches
    assert (reason.eval, reason.criterion, reason.text) == ("c", "good", "second thought")
    assert bench.results.show(reason.item).id == reason.eval_run
    with pytest.raises(InputError, match=r"score\.good"):
        bench.results.search("walrus", where="score.god=0")
    assert [bench.results.search("walrus", limit=n).more for n in (2, 3)] == [True, False]
    bench.results.redact("walrus")
    assert not found(bench, "walrus", all=True) and not found(bench, "walrus", as_of=before)


def test_a_key_that_only_the_settings_know_is_not_found(bench):
    bench.record("The key is 9d3e77a1c4f05b6e82.")
    bench.write({"benchmark.toml": '[candidate.env]\nSHOP_TOKEN = "9d3e77a1c4f05b6e82"'})
    assert found(bench, "9d3e77") == []
    assert "9d3e77" not in bench.cli("search", "key").stdout


def test_a_key_that_became_known_later_is_not_found_or_cut_in_two(bench, monkeypatch):
    key = "k9" * 20
    bench.record(f"marker {'x' * 60} {key}")
    monkeypatch.setenv("ACME_API_KEY", key)
    assert not found(bench, "k9k9")
    assert "k9" not in bench.results.search("marker").matches[0].text


def test_the_command(bench):
    run = bench.record("a \x1b[2Jwalrus\nhere", eval="a")
    bench.record("walrus", eval="b")
    said = bench.cli("search", "walrus", "--limit", 1)
    assert said.stdout.splitlines()[1].endswith("assistant: a \\x1b[2Jwalrus here")
    assert "There are more: --limit 0" in said.stderr and f"show {run.id}" in said.stderr
    for text in ("walrus", "absent"):
        expected = json.loads(json.dumps(asdict(bench.results.search(text))))
        assert bench.json("search", text) == expected
    with bench.start("search", "walrus") as process:
        process.stdout.close()
        assert process.stderr.read() == ""
