"""A judge model picks one of a criterion's named verdicts, which we turn into its score."""

import pytest

from openeval import InputError
from openeval.core.benchmark.rubric import parse_rubric
from support.model_server import calls

HEADING = "## Criterion: fine — Fine\n"


@pytest.mark.parametrize(
    ("choices", "value", "percentage", "requests"),
    [
        ("Choices: A = 1, B = 0", "B", 0, 1),
        ("**Choices:** good=1; So so = .5; poor = 0.", " so SO", 50, 1),
        ("Choices: 1 = 0, 2 = 0.25, 5 = 1", 1, 0, 1),
        ("Choices: none = 1, some = 0", "None", 100, 1),
        ("Choices: A = 1, B = 0", None, None, 1),
        ("Choices: A = 0, B = 1", 1, None, 4),
        ("Choices: A = 1, B = 0", "n/a", None, 4),
    ],
)
def test_a_choice_earns_its_score(bench, server, choices, value, percentage, requests):
    bench.settings(server, "")
    bench.write({"judge.md": f"{HEADING}{choices}\nWeight: 2\n\nPick one.\n"})
    bench.record("Yes.")
    score = {"choice": value, "reason": "So it is.", "evidence": [{"kind": "response"}]}
    server.judge = lambda request: calls("submit_judgment", {"scores": {"fine": score}})
    assert bench.results.rejudge().models[0].percentage == percentage
    assert server.take() == (0, requests)


def test_the_model_reads_the_question_and_its_choices_last(bench, server):
    bench.settings(server, "")
    bench.write({"judge.md": f"{HEADING}Choices: good = 1, fair = 0.5, poor = 0\n\nHow is it?\n"})
    bench.record("Yes.")
    cited = {"kind": "message", "id": "m1", "role": "user"}
    score = {"value": "fair", "reason": "So it is.", "evidence": [cited]}
    server.judge = lambda request: calls("submit_judgment", {"scores": {"fine": score}})
    assert bench.results.rejudge().models[0].percentage == 50
    (request,) = server.requests
    assert request.text.endswith("## fine\nHow is it?\nChoose good, fair or poor.")


def test_other_choices_are_another_judge():
    first, second = (parse_rubric(f"{HEADING}Choices: A = 1, B = {b}\n") for b in (0, 0.5))
    assert first.essence != second.essence


@pytest.mark.parametrize("choices", ["A = 5, B = 0", "A = 1", "A = 1, a = 0", "A = 0,5, B = 1"])
def test_doubtful_choices_are_refused_with_their_line(choices):
    with pytest.raises(InputError, match=r"judge\.md:2"):
        parse_rubric(f"{HEADING}Choices: {choices}\n", "judge.md")
