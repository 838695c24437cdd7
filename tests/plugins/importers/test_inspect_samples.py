"""Logs written here, each for one way in which a sample can end or be stored."""

import io
import json
import zipfile
from math import nan

import pytest

from support.recordings import imported, shown

SPEC = {"created": "2026-01-01T00:00:00+00:00", "task": "t", "model": "a/b"}
ANSWER = {"role": "assistant", "content": "4"}


def sample(id=1, **more):
    return {"id": id, "epoch": 1, "messages": [ANSWER], "scores": {"s": {"value": "C"}}} | more


def log(*samples, **more):
    return {"log.json": {"status": "success", "eval": SPEC, "samples": samples} | more}


def archive(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as file:
        for name, value in {"header.json": {"status": "success", "eval": SPEC}, **members}.items():
            file.writestr(name, value if isinstance(value, str) else json.dumps(value))
    return {"log.eval": data.getvalue()}


def score(bench):
    (model,) = bench.results.scores().models
    return str(model)


@pytest.mark.parametrize(("value", "keys"), [("C", ["s"]), ({"a": 1, "b": 0}, ["a", "b"])])
def test_an_excluded_sample_is_an_override_to_unresolved(bench, value, keys):
    edit = {"value": nan, "reason": "excluded", "provenance": {"author": "Al", "reason": "Leak"}}
    scores = {"s": {"value": nan, "history": [{"value": value}, edit]}}
    imported(bench, log(sample(scores=scores)))
    (run,) = shown(bench)
    assert (run.scores, score(bench)) == (dict.fromkeys(keys), "0.0–100.0%")
    assert [each.reason for each in run.overrides] == ["Leak (edited in Inspect by Al)"] * len(keys)


def test_a_grader_that_failed_gave_no_score_until_a_person_does(bench):
    failed = {"value": "I", "reason": "grader_failed"}
    scores = [
        failed,
        {"value": "I", "history": [failed, {"value": "UNCHANGED", "metadata": {}}]},
        {"value": "I", "history": [failed, {"value": "I"}]},
    ]
    imported(bench, log(*(sample(n, scores={"s": each}) for n, each in enumerate(scores))))
    assert [run.scores["s"] for run in shown(bench)] == [None, None, 0]


def stopped(reason, **more):
    return {"output": {"choices": [{"stop_reason": reason}]} | more}


def requests(*errors):
    return {"events": [{"event": "model", "model": "a/b", "error": each} for each in errors]}


LATE = {"limit": {"type": "time"}}


@pytest.mark.parametrize(
    ("ending", "state", "value"),
    [
        (stopped("max_tokens"), "truncated", 1),
        (stopped("model_length", error="Too long."), "truncated", 1),
        (stopped("content_filter"), "blocked", None),
        (stopped("unknown", error="Overloaded"), "failed", None),
        (requests(None, "529 Overloaded"), "failed", None),
        (requests("429", None), "completed", 1),
        (requests(None, "429", "Cancelled by limit") | LATE, "failed", None),
        (requests(None, "Cancelled by limit") | LATE, "timed_out", 1),
        ({"limit": {"type": "message"}}, "stopped", 1),
        ({"limit": {"type": "operator"}}, "failed", None),
        ({"limit": {"type": "novel"}}, "failed", None),
        ({"error": {"message": "NovelError()"}}, "failed", None),
    ],
)
def test_how_a_sample_ended_decides_whether_its_score_counts(bench, ending, state, value):
    imported(bench, log(sample(**ending)))
    assert [(run.state, run.scores) for run in shown(bench)] == [(state, {"s": value})]


def test_an_outage_after_a_tool_call_is_not_the_models_failure(bench):
    called = ANSWER | {"content": "", "tool_calls": [{"id": "c", "function": "ls"}]}
    cut = sample(2, messages=[called], error={"message": "RateLimitError(429)"}, scores=None)
    bench.write(
        {"judge.py": "def judge(ctx):\n    return {'scores': {'s': bool(ctx.response.text)}}"}
    )
    imported(bench, log(sample(), cut))
    bench.results.rejudge()
    assert score(bench) == "50.0–100.0%"


def test_calls_that_the_provider_ran_are_recorded_with_their_results(bench):
    search = {"type": "tool_use", "tool_type": "web_search", "id": "w", "name": "search"}
    content = [
        search | {"arguments": '{"q": "sum"}', "result": "Four."},
        search | {"arguments": "", "result": "", "error": "Too many."},
        {"type": "text", "text": "4"},
    ]
    imported(bench, log(sample(messages=[ANSWER | {"content": content}])))
    (run,) = shown(bench)
    assert [(call.input, call.status, call.content or call.error) for call in run.tools] == [
        ({"q": "sum"}, "succeeded", "Four."),
        (None, "failed", "Too many."),
    ]
    assert (run.response.text, run.gaps) == ("4", [])


def test_a_subagents_calls_are_recorded_and_a_scorers_are_not(bench):
    events = [
        {"event": "tool", "id": "a", "function": "bash", "result": "attachment://h"},
        {"event": "tool", "id": "b", "function": "submit", "result": "4"},
        {"event": "span_begin", "id": "g", "type": "scorer"},
        {"event": "tool", "id": "c", "function": "check", "span_id": "g"},
    ]
    imported(bench, log(sample(events=events, attachments={"h": "Listed."})))
    (run,) = shown(bench)
    assert [(call.name, call.content) for call in run.tools] == [("bash", "Listed.")]


@pytest.mark.parametrize(
    "unknown",
    [
        {"events": [{"event": "novel"}]},
        {"messages": [{"role": "novel", "content": "x"}, ANSWER]},
        {"messages": [ANSWER | {"content": [{"type": "novel", "size": 1}]}]},
        {"messages": [ANSWER | {"content": [{"type": "data", "data": {}}]}]},
        stopped("novel"),
    ],
)
def test_what_is_not_understood_leaves_a_gap(bench, unknown):
    imported(bench, log(sample(**unknown)))
    assert [len(run.gaps) for run in shown(bench)] == [1]


def chunked(id):
    shell = {"id": id, "epoch": 1, "scores": {"s": {"value": 1}}, "message_refs": [[0, 1], [2, 3]]}
    members = {
        "sample.json": shell,
        "metadata.json": {"level": 3},
        "skeleton.json": {},
        "messages/2.json": [ANSWER | {"content": "attachment://1"}],
        "messages/0.json": [{"role": "user", "content": "2+2?"}, ANSWER | {"content": "Grader."}],
        "events/0.json": [{"event": "model"}],
        "events/stats.json": {},
        "attachments/0.json": ["Unused."],
        "attachments/1.json": ["Four."],
    }
    return {f"samples/{id}_epoch_1/{name}": value for name, value in members.items()}


def test_chunked_samples_are_read_beside_whole_ones(bench):
    members = chunked("x/y") | {"samples/2_epoch_1.json": sample(2)}
    assert imported(bench, archive(members)).problems == []
    run, _ = shown(bench)
    assert [message["text"] for message in run.messages] == ["2+2?", "Four."]
    assert (run.eval, run.data["level"], run.gaps, score(bench)) == ("t/x/y", 3, [], "100.0%")


@pytest.mark.parametrize("lost", ["sample.json", "messages/0.json", "messages/2.json"])
def test_a_sample_that_has_lost_a_chunk_is_unresolved(bench, lost):
    members = chunked(1) | chunked(2)
    del members[f"samples/2_epoch_1/{lost}"]
    assert (len(imported(bench, archive(members)).problems), score(bench)) == (1, "50.0–100.0%")


def test_a_broken_sample_that_names_its_slot_is_unresolved(bench):
    members = {
        "samples/1_epoch_1.json": sample(),
        "samples/2_epoch_1.json": "{",
        "samples/3_epoch_1.json": sample(3, messages=[{}]),
    }
    assert (len(imported(bench, archive(members)).problems), score(bench)) == (2, "33.3–100.0%")


def test_samples_that_are_missing_and_unnamed_are_an_error(bench):
    spec = SPEC | {"dataset": {"samples": 50}, "config": {"limit": 4}}
    (problem,) = imported(bench, log(sample(), status="cancelled", eval=spec)).problems
    assert "lacks 3 of its samples" in problem


def test_leading_reasoning_is_not_the_answer(bench):
    text = "<think>5?</think>4"
    imported(bench, log(sample(messages=[ANSWER | {"content": text}], output={"completion": text})))
    (run,) = shown(bench)
    assert ([each["text"] for each in run.messages], run.response.text) == (["5?", "4"], "4")
