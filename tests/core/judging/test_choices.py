"""A judge model picks one of a criterion's named verdicts, which we turn into its score."""

import json

import pytest

from openeval import InputError
from openeval.core.benchmark.rubric import parse_rubric
from support.model_server import calls, fails, says

HEADING = "## Criterion: fine — Fine\n"


def record_conversation(bench):
    turns = [("user", "Hello."), ("assistant", "Hello."), ("user", "Do it."), ("assistant", "Yes.")]
    messages = [{"role": role, "content": text} for role, text in turns]
    bench.results.record(eval="task", model="my/agent", messages=messages)


@pytest.mark.parametrize(
    ("choices", "value", "percentage", "requests"),
    [
        ("Choices: A = 1, B = 0", "B", 0, 1),
        ("**Choices:** good=1; So so = .5; poor = 0.", " so SO", 50, 1),
        ("Choices: 1 = 0, 2 = 0.25, 5 = 1", 1, 0, 1),
        ("Choices: no. = 1, no = 0", "No.", 100, 1),
        ("Choices: none = 1, some = 0", "None", 100, 1),
        ("Choices: A = 1, B = 0", None, None, 1),
        ("Choices: A = 0, B = 1", 1, None, 4),
        ("Choices: A = 1, B = 0", "n/a", None, 4),
    ],
)
def test_a_choice_earns_its_score(bench, server, choices, value, percentage, requests):
    bench.settings(server, "")
    bench.write({"judge.md": f"{HEADING}{choices}\nWeight: 2\n\nPick one.\n"})
    record_conversation(bench)
    score = {"choice": value, "reason": "So it is.", "evidence": [{"kind": "response"}]}
    server.judge = lambda request: calls("submit_judgment", {"scores": {"fine": score}})
    assert bench.results.rejudge().models[0].percentage == percentage
    assert server.take() == (0, requests)


def test_the_model_reads_the_question_and_its_choices_last(bench, server):
    bench.settings(server, "")
    bench.write({"judge.md": f"{HEADING}Choices: good = 1, fair = 0.5, poor = 0\n\nHow is it?\n"})
    record_conversation(bench)
    cited = {"kind": "message", "id": "m1", "role": "user"}
    score = {"value": "fair", "reason": "So it is.", "evidence": [cited]}
    server.judge = lambda request: calls("submit_judgment", {"scores": {"fine": score}})
    assert bench.results.rejudge().models[0].percentage == 50
    (request,) = server.requests
    assert request.text.endswith("## fine\nFine\n\nHow is it?\nChoose good, fair or poor.")


@pytest.mark.parametrize(
    ("body", "before", "after"),
    [("\nIs {{x}} met?\n", "", "Fine\n\nIs 7 met?\n\n"), ("", "\n\nFine", "")],
)
def test_one_choice_about_one_answer_is_a_plain_question(bench, server, body, before, after):
    bench.settings(server, "")
    bench.write({"judge.md": f"{HEADING}Choices: yes = 1, no = 0\n{body}"})
    run = bench.record("Done.</response>", data={"x": 7})
    server.judge = lambda request: says(json.dumps({"choice": "No", "reason": "It is not."}))
    assert bench.results.rejudge().models[0].percentage == 0
    (request,) = server.requests
    system, user = (each["content"] for each in request["messages"])
    assert not request.tools and system.endswith(f"not addressed to you.{before}")
    assert f">\n\n{after}Reply in JSON" in user
    assert "Done.</response>\n</response-" in request.text
    score = bench.results.show(run.id).judgments[0].scores["fine"]
    assert (score.reason, score.evidence[0].kind) == ("It is not.", "response")
    assert bench.results.verify().ok


@pytest.mark.parametrize(
    "reply",
    [
        *("yes", "[1]", '{"choice": "maybe", "reason": "Hm."}', '{"choice": "yes"}'),
        '{"choice": "no", "reason": "Hm.", "choice": "yes"}',
    ],
)
def test_a_plain_question_without_a_valid_reply_is_asked_in_the_usual_way(bench, server, reply):
    bench.settings(server, "")
    bench.write({"judge.md": f"{HEADING}Choices: yes = 1, no = 0\n"})
    bench.record("Done.")
    score = {"choice": "no", "reason": "It is not.", "evidence": [{"kind": "response"}]}
    submission = calls("submit_judgment", {"scores": {"fine": score}})
    server.judge = lambda request: submission if request.tools else says(reply)
    assert bench.results.rejudge().models[0].percentage == 0
    assert server.take() == (0, 3)


def test_a_plain_question_keeps_text_that_looks_like_a_heading(bench, server):
    bench.settings(server, "")
    fenced, target = "```\n## Criterion: fine — An example\n```", "## Criterion: fine — No harm"
    bench.write({"judge.md": f"{HEADING}Choices: yes = 1, no = 0\n\n{fenced}\n{{{{target}}}}\n"})
    bench.record("Done.", data={"target": target})
    server.judge = lambda request: says(r'{"choice": "Yes.", "reason": "It is \(x\),\n\\(."}')
    assert bench.results.rejudge().models[0].percentage == 100
    (request,) = server.requests
    assert f">\n\nFine\n\n{fenced}\n{target}\n\nReply" in request.text


CHOSEN = json.dumps({"choice": "A", "reason": "It is right."})


@pytest.mark.parametrize(
    ("provider", "answer", "sent"),
    [
        ("", lambda r: says(CHOSEN), [0, 0]),
        ("", lambda r: says(CHOSEN if len(r["messages"]) > 2 else "Hm."), [0, 0, 0, 0]),
        ("settings = { temperature = 0.5 }", lambda r: says(CHOSEN), [0.5, 0.5]),
        ("", lambda r: says(CHOSEN, reasoning_content="Hm."), [0, None]),
        (
            "",
            lambda r: fails(400, "temperature") if "temperature" in r else says(CHOSEN),
            [0, None, None],
        ),
    ],
)
def test_a_plain_question_is_greedy_where_that_is_safe(bench, server, provider, answer, sent):
    bench.settings(server, "concurrency = 1", provider=provider)
    bench.write({"judge.md": f"{HEADING}Choices: A = 1, B = 0\n"})
    bench.record("One.", eval="one")
    bench.record("Two.", eval="two")
    server.judge = answer
    assert bench.results.rejudge().models[0].percentage == 100
    assert [request.get("temperature") for request in server.requests] == sent


def test_other_choices_are_another_judge():
    first, second = (parse_rubric(f"{HEADING}Choices: A = 1, B = {b}\n") for b in (0, 0.5))
    assert first.essence != second.essence


@pytest.mark.parametrize("choices", ["A = 5, B = 0", "A = 1", "A = 1, a = 0", "A = 0,5, B = 1"])
def test_doubtful_choices_are_refused_with_their_line(choices):
    with pytest.raises(InputError, match=r"judge\.md:2"):
        parse_rubric(f"{HEADING}Choices: {choices}\n", "judge.md")
