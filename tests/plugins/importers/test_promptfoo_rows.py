"""Files written here, each for one way in which a row can end or be named."""

import pytest

from support.recordings import imported, shown


def row(word="a", score=1, provider=None, response=None, reason="Fine.", kind="equals", **more):
    verdict = {"pass": bool(score), "score": score, "reason": reason}
    return {
        "provider": provider or {"id": "acme:big"},
        "prompt": {"raw": f"Say {word}", "label": "Say {{w}}"},
        "promptIdx": 0,
        "vars": {"w": word},
        "response": {"output": word} | (response or {}),
        "success": bool(score),
        "score": score,
        "failureReason": 0 if score else 1,
        "gradingResult": verdict | {"componentResults": [verdict | {"assertion": {"type": kind}}]},
    } | more


def file(*rows):
    return {"evalId": "e", "results": {"version": 3, "results": rows}}


def test_an_assertion_that_gave_no_verdict_is_unresolved_and_a_real_0_is_not(bench):
    broken = [
        ("javascript", "Custom function threw error: helper is not defined"),
        ("python", "Python code execution failed: NameError"),
        ("equals", "Error running Python script: no module"),
        ("webhook", "Webhook error: 502"),
        ("regex", "Invalid regex pattern: ("),
        ("llm-rubric", "Could not extract JSON from llm-rubric response"),
        ("not-llm-rubric", "API error: 429 Too Many Requests"),
        ("model-graded-closedqa", "Model grader produced a malformed response:\nMaybe"),
        ("factuality", "No output"),
        ("similar", "API call error: fetch failed"),
    ]
    real = [
        ("javascript", "Error: the total is missing"),
        ("llm-rubric", "Error handling is never mentioned."),
        ("equals", 'Expected output "Custom function threw error" to equal "a"'),
        ("is-xml", "XML parsing failed: unclosed tag"),
    ]
    rows = [row(reason, 0, reason=reason, kind=kind) for kind, reason in broken + real]
    imported(bench, {"a.json": file(*rows)})
    assert {run.data["w"]: run.scores["success"] for run in shown(bench)} == {
        **{reason: None for _, reason in broken},
        **{reason: 0 for _, reason in real},
    }


def test_labels_tell_candidates_apart_across_files(bench):
    labels = {"Cold": 1, "Hot": 0, "v2+": 1, "v2": 0, "Big": 0.5}
    imported(
        bench,
        {
            f"{n}.json": file(row(score=score, provider={"id": "acme:big", "label": label}))
            for n, (label, score) in enumerate(labels.items())
        },
    )
    scores = {run.model: run.scores["score"] for run in shown(bench, selected=True)}
    assert len(scores) == 5
    assert {"acme:big#cold": 1, "acme:big#hot": 0, "acme:big": 0.5}.items() <= scores.items()


def test_an_agents_calls_are_recorded_before_its_answer(bench):
    calls = [
        {"id": "1", "name": "Read", "input": {"path": "a"}, "output": "text", "is_error": False},
        {"id": "2", "name": "Bash", "output": "No.", "is_error": True, "parentToolUseId": "1"},
        {"function": {"name": "find", "arguments": '{"q": 1}'}},
        {"novel": True},
    ]
    imported(bench, {"a.json": file(row(response={"metadata": {"toolCalls": calls}}))})
    (run,) = shown(bench)
    assert [(c.name, c.status, c.input, c.content, c.session_id) for c in run.tools] == [
        ("Read", "succeeded", {"path": "a"}, "text", None),
        ("Bash", "failed", None, "No.", "1"),
        ("find", "called", {"q": 1}, None, None),
    ]
    assert run.response.text == "a" and "unknown shape" in run.gaps[0]


def test_a_call_counts_once_and_a_tests_own_list_is_no_call(bench):
    call = {"id": "1", "function": {"name": "find", "arguments": "{}"}}
    listed = {"metadata": {"toolCalls": [call]}}
    rows = [
        row("twice", response={"output": [call]} | listed),
        row("merged", **listed),
        row("wanted", testCase=listed, **listed),
    ]
    imported(bench, {"a.json": file(*rows)})
    assert [len(run.tools) for run in shown(bench)] == [1, 1, 0]


@pytest.mark.parametrize(
    ("ended", "state", "score"),
    [
        (row(response={"finishReason": "length"}), "truncated", 1),
        (row(response={"finishReason": "content_filter"}), "blocked", None),
        (row(response={"isRefusal": True, "guardrails": {"flaggedInput": True}}), "blocked", None),
        (row(response={"isRefusal": True, "guardrails": {"flagged": True}}), "completed", 1),
        (row(failureReason=7), "failed", None),
    ],
)
def test_how_a_row_ended_decides_whether_its_score_counts(bench, ended, state, score):
    imported(bench, {"a.json": file(ended)})
    assert [(run.state, run.scores["score"]) for run in shown(bench)] == [(state, score)]


@pytest.mark.parametrize(
    "response",
    [
        {"finishReason": "novel"},
        {"images": [{"data": "x"}]},
        {"output": [{"type": "text", "text": "a"}, {"type": "novel", "size": 1}]},
    ],
)
def test_what_is_not_understood_leaves_a_gap(bench, response):
    imported(bench, {"a.json": file(row(response=response))})
    (run,) = shown(bench)
    assert run.response.text.startswith("a") and len(run.gaps) == 1


def test_a_broken_row_that_names_its_test_is_unresolved(bench):
    rows = [row(), row("b", prompt=None), row("c", provider="?"), row("d") | {"response": "?"}]
    assert len(imported(bench, {"a.json": file(*rows)}).problems) == 3
    assert [str(model) for model in bench.results.scores().models] == ["25.0–100.0%"]


def test_files_without_times_or_repeat_numbers_are_further_repetitions(bench):
    files = {"a.json": file(row()), "b.json": file(row(score=0, response={"output": "b"}))}
    assert (imported(bench, files).problems, [*bench.percentages().values()]) == ([], [50])
