"""Chat messages of every common shape become the same recording."""

import pytest

from openeval.unstable import split_reasoning


@pytest.mark.parametrize(
    ("reply", "reasoning", "answer"),
    [
        ("\n<think> sum </think>\n\n4", "sum", "4"),
        ("<think>cut short", "cut short", ""),
        ("<think>a</think>Write <think>b</think>.", "a", "Write <think>b</think>."),
        ("It's a sum.\n</think>\n\n4", "It's a sum.", "4"),
        ("It's a sum.</think>it's 4", "It's a sum.", "it's 4"),
        ("Add them. </think> four", "Add them.", "four"),
        ("</think>\n\n4", "", "4"),
    ],
)
def test_leading_reasoning_is_set_apart(reply, reasoning, answer):
    assert split_reasoning(reply) == (reasoning, answer)


@pytest.mark.parametrize(
    "reply",
    [
        " 4\n",
        "Drop <think>this</think> part",
        "End it with `</think>` and go on.",
        'text.split("</think>")[-1]',
        "text.split('</think>')[-1]",
        "Cut before </think> and keep the rest.",
        "The tag is </think>. It ends the block.",
        "The tag is </think>",
        "Like so:\n```\n</think>\n```",
    ],
)
def test_an_answer_that_speaks_of_the_tags_is_whole(reply):
    assert split_reasoning(reply) == ("", reply)
