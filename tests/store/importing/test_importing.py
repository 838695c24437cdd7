"""What holds for every format."""

import json
import random

import pytest

from openeval import InputError
from openeval.plugins.importers import openeval_importers
from support.bench import Bench
from support.docs import follow
from support.needs import shared
from support.recordings import imported, sample, shown

FORMATS = ["atif", "claude-code", "harbor", "inspect", "openai-chat", "opencode", "promptfoo"]
CHAT = {"task_id": "t", "model": "a/b", "messages": [{"role": "assistant", "content": "x"}]}
UNRELATED = {
    "package.json": {"name": "x", "version": "1", "scripts": {"eval": "x"}, "status": "ok"},
    "openapi.json": {"info": {"title": "x", "version": "1"}, "messages": [{"name": "ping"}]},
    "search.json": {"version": 3, "results": [{"url": "x"}], "stats": {}},
    "locale.json": {"messages": []},
    "notes.json": {"schema_version": 2, "about": '"schema_version": "ATIF-v1.7"', "steps": []},
    "result.json": {"ok": True},
    "list.json": [{"name": "x"}],
    "cases.jsonl": {"id": 1, "type": "user", "sessionId": "s", "messages": [{"text": "hi"}]},
}


def claimants(path):
    head = path.read_bytes()[: 1 << 16]
    return [each.name for each in openeval_importers() if each.claims(path, head)]


@pytest.mark.parametrize("format", [*FORMATS, "otel"])
def test_no_importer_claims_anothers_files(format):
    for path in filter(lambda each: each.is_file(), sample(format).rglob("*")):
        in_a_job = {"result.json": ["harbor"], "trajectory.json": ["atif"]}.get(path.name, [])
        assert claimants(path) == {"harbor": in_a_job}.get(format, [format]), path


def test_unrelated_json_in_a_folder_is_skipped_and_is_an_error_when_named(bench):
    stream = shared("fixtures/opencode-run/v1/stream.jsonl").read_bytes()
    report = imported(bench, UNRELATED | {"stream.jsonl": stream, "log.txt": CHAT})
    assert (report.added, report.problems, len(report.skipped)) == (1, [], len(UNRELATED) + 1)
    with pytest.raises(InputError, match=r"search.json:1: This file is not in a known format"):
        bench.results.import_(bench.root / "logs/search.json")


def test_one_judge_and_one_rubric_grade_every_format(bench, server):
    bench.settings(server, "imported_scores = false")
    code = """def judge(ctx):
    calls = ctx.recording.tools()
    assert ctx.prompt and ctx.recording.messages() and len(calls) == ctx.metrics.tools.calls
    return {"scores": {"clean": all(call.status != "failed" for call in calls)}}"""
    bench.write(
        {"judge.py": code, "judge.md": "## Criterion: helpful — Helps\n\nPass if it helps."}
    )
    files = [sample(each) for each in FORMATS if each not in ("inspect", "openai-chat")]
    files += [
        sample("inspect/v0.3.95-browser-tools.json"),
        sample("openai-chat/frozen-lake-snapshots.jsonl"),
    ]
    report = bench.results.import_(*files, shared("fixtures/opencode-run/v2/export.json"))
    assert report.problems == [] and sorted({each.format for each in report.sources}) == FORMATS
    bench.results.rejudge()
    for run in shown(bench):
        judged = {j.judge for j in run.judgments if j.state == "completed"} - {"imported"}
        is_judged = run.state != "failed" and (run.response.text or run.tools)
        assert judged == ({"judge.py", "judge.md"} if is_judged else set())
    assert bench.results.verify().problems == []


def test_keys_in_the_environment_are_masked(bench, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "sk-7f3a91c2")
    imported(bench, {"a.jsonl": json.dumps(CHAT).replace('"x"', '"KEY=sk-7f3a91c2"')})
    (run,) = shown(bench)
    assert run.response.text == "KEY=***********"
    assert b"sk-" not in bench.results.ledger.blob(run.native)


def test_a_grown_session_does_not_undo_a_redaction(bench):
    lines = sample("claude-code/compaction.jsonl").read_text().splitlines(keepends=True)
    imported(bench, {"a.jsonl": "".join(lines[:2])})
    bench.results.redact("ready for a long")
    with pytest.raises(InputError, match="text was redacted"):
        imported(bench, {"a.jsonl": "".join(lines)})
    assert len(bench.results.list()) == 1


JUNK = [None, "", "x\ud800\0", -1, 1.5, 10**30, float("nan"), True, [], [None], {}, {"a": []}]


def damage(value, rng):
    """Replace or remove one member, anywhere."""
    places, waiting = [], [value]
    while waiting:
        each = waiting.pop()
        keys = list(each) if isinstance(each, dict) else range(min(len(each), 3))
        places += [(each, key) for key in keys]
        waiting += [each[key] for key in keys if isinstance(each[key], dict | list)]
    parent, key = rng.choice(places)
    parent[key] = rng.choice(JUNK)
    if rng.random() < 0.2:
        del parent[key]


@pytest.mark.parametrize("rounds", [5, pytest.param(200, marks=pytest.mark.long)])
@pytest.mark.parametrize(
    "name",
    [
        "atif/other-writer-v1.7.json",
        "atif/continued/trajectory.json",
        "claude-code/v2.0.69-thinking.jsonl",
        "harbor/results-only/scientific_computing_task_0001__aVPgHuC/result.json",
        "inspect/v0.3.95-cancelled.json",
        "openai-chat/frozen-lake-snapshots.jsonl",
        "opencode/v1.19.5-tool-errors.json",
        "../opencode-run/v2/export.json",
        "promptfoo/v3-chat-tools-nested.json",
    ],
)
def test_a_damaged_record_is_imported_or_reported_and_never_a_crash(tmp_path, name, rounds):
    rng, path = random.Random(name), sample(name)
    texts = path.read_text().splitlines() if path.suffix == ".jsonl" else [path.read_text()]
    with Bench(tmp_path) as bench:
        for _ in range(rounds):
            records = [json.loads(text) for text in texts]
            damage(rng.choice(records), rng)
            try:
                problems = imported(
                    bench, {path.name: "\n".join(map(json.dumps, records))}
                ).problems
            except InputError as error:
                problems = [str(error)]
            assert not [each for each in problems if "importer" in each or "logs" not in each]
        assert shown(bench) and bench.results.verify().problems == []


def test_the_manuals_commands_run(tmp_path):
    printed = follow("docs/importing.md", tmp_path)
    assert "2 recordings, 2 new" in printed and "75.0%" in printed


def test_a_folder_of_hidden_files_names_them(bench):
    with pytest.raises(InputError, match=r"only if you name it: \.latest\.json\."):
        imported(bench, {".latest.json": CHAT})


def test_what_is_stored_of_an_import_names_neither_the_folder_nor_a_key(bench, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", key := "sk-proj-Zq81kLm20PzX77aBn3Qw")
    bad = json.dumps({"task_id": "b", "model": "m/a", "trial": key, "messages": [{"role": key}]})
    bench.write({"log.jsonl": f"{json.dumps(CHAT)}\n{bad}\n"})
    assert bench.results.import_(bench.root / "log.jsonl").problems
    with bench.results.ledger.read() as reader:
        stored = b"".join(content for _, content in reader.blobs.scan())
    assert b"log.jsonl" in stored
    assert str(bench.root).encode() not in stored and key.encode() not in stored
