"""Tags through a provider's batch API."""

from support.tagging import RUBRIC


def test_a_batched_tag_is_corrected_in_a_later_round(quiz, provider):
    quiz.results.run()
    values = iter(["lazy"] * 4 + ["gave up"] * 4)
    tag = {"reason": "Brief.", "evidence": [{"kind": "response", "quote": "Four"}]}
    provider.script = lambda _: {"tags": {"failure": tag | {"value": next(values)}}}
    assert quiz.write({"judge.md": RUBRIC}).results.rejudge(batch=True).ok
    assert provider.sizes == [4, 4]
    assert [run.tags for run in quiz.results.list()] == [{"failure": "gave up"}] * 4
    assert quiz.percentages() == {"lab/small": 100}
