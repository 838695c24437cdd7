"""`## Tag:` sections, as people type them."""

import pytest

from openeval import InputError
from openeval.core.benchmark.rubric import parse_rubric

HEADING = "## Tag: failure — Why it failed"
VALUES = ("refund", "wrong tool", "none")


@pytest.mark.parametrize(
    "heading",
    [
        HEADING,
        "## Tag: failure",
        "##tag:Failure - Why",
        "## **Tag:** `failure` – Why ##",
        "## Tags: failure -- Why",
        "## Tag：failure: why",
    ],
)
def test_a_heading_declares_a_tag(heading):
    assert [tag.id for tag in parse_rubric(heading).tags] == ["failure"]


@pytest.mark.parametrize(
    "text",
    [
        "Values: refund, wrong tool, none\nPick one, please.",
        "\nSay why.\n\n**Values:** `refund`, `wrong tool`, or `none`.",
        "- values = refund | wrong tool | none <!-- more later -->",
        'Values: ["refund", "wrong tool", "none"]',
        "Values: refund / wrong tool / none",
        "Values: refund, wrong tool or none",
        "Values: refund (paid, wrongly), wrong tool,\n  none",
        "Values:\nrefund, wrong tool, none",
        "Values:\n\n- **refund**: it paid,\n  wrongly\n- wrong tool — a slip\n* none\n\nSo, pick.",
    ],
)
def test_values_are_read_and_the_model_reads_them_as_written(text):
    written = f"{HEADING}\n{text}\n\n## Criterion: a — A\nWeight: 2\nValues: any, all\n"
    rubric = parse_rubric(written)
    assert (rubric.tags[0].values, rubric.criteria[0].weight) == (VALUES, 2)
    assert rubric.judge_text == written.replace("Weight: 2\n", "")


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (f"{HEADING}\n{HEADING}", 2, "declared twice"),
        (f"{HEADING}\nValues: a, A", 2, "a name of its own"),
        (f"{HEADING}\nValues:\n\nPick one.", 2, "at least two"),
        (f"{HEADING}\nValues: a, b\nValues: c, d", 3, "a second"),
        (f"{HEADING}\nValue: a, b", 2, "looks like the values"),
        (f"{HEADING}\nWeight: 2", 2, "earns no credit"),
        (f"#{HEADING}", 1, "looks like a tag"),
        ("## Tag failure — Why", 1, "looks like a tag"),
        ("## Tag: why? — Why", 1, "not a tag's id"),
    ],
)
def test_a_fault_is_named_at_its_line(text, line, message):
    with pytest.raises(InputError, match=message) as raised:
        parse_rubric(text, "judge.md")
    assert raised.value.line == line


@pytest.mark.parametrize(
    "prose", ["Tag: b — is bold", "### Tags", "## Tags: what to look for", f"```\n{HEADING}\n```"]
)
def test_prose_about_tags_declares_none(prose):
    assert not parse_rubric(f"## Criterion: a — A\n{prose}\n").tags
