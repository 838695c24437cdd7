"""A scorer that counts in a run is unresolved where a log has it only as a metric."""

import pytest

from support.recordings import chat_line

LISTED = "recordings = ['logs']\n"


def log(task, grade):
    return chat_line(task, "yes", reward={"passed": 1, "grade": grade})


def score(bench, files):
    return str(bench.write(files).results.run().models[0])


@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
def test_a_criterion_of_one_log_does_not_leave_the_score_of_another(bench, order):
    files = {"a.jsonl": log("a", 1), "b.jsonl": log("b", 2)}
    results = bench.write(files).results
    for name in order:
        results.import_(bench.root / f"{name}.jsonl")
    assert str(results.scores().models[0]) == "75.0–100.0%"
    (judgment,) = [j for j in results.show(results.list(eval="b")[0].id).judgments if j.selected]
    assert "--scale grade=" in judgment.scores["grade"].reason
    results.drop(bench.root / "a.jsonl", whole=True)
    assert (str(results.scores().models[0]), results.verify().ok) == ("100.0%", True)


def test_it_follows_imported_scores_and_the_log(bench):
    named = LISTED + "imported_scores = ['passed', 'grade']"
    assert score(bench, {"benchmark.toml": LISTED, "logs/a.jsonl": log("a", 2)}) == "100.0%"
    assert score(bench, {"benchmark.toml": named}) == "50.0–100.0%"
    assert score(bench, {"logs/a.jsonl": log("a", 3)}) == "50.0–100.0%"
    head = bench.results.scores().head
    assert bench.results.run().head == head
    assert score(bench, {"benchmark.toml": LISTED}) == "100.0%"
