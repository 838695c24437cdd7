import pytest
from hypothesis import given
from hypothesis import strategies as st

from openeval import InputError
from openeval.core.benchmark.rubric import parse_rubric, rename_metric_headings

CLEAN = "# Title\n\n## Criterion: tidy — Is tidy\nCategories: upkeep\n\nCredit a clean tree.\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("Criterion: ", "CRITERION :  "),
        CLEAN.replace("## C", " ##C"),
        CLEAN.replace("Categories", "\n  category"),
        CLEAN.replace("—", "--"),
        CLEAN.replace(" — ", "\u00a0−\t"),
        CLEAN.replace("\n", "  \n") + "\n\n",
    ],
)
def test_spelling_does_not_matter(text):
    clean, other = parse_rubric(CLEAN), parse_rubric(text)
    assert (other.title, other.criteria, other.essence) == (
        clean.title,
        clean.criteria,
        clean.essence,
    )


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("## Criterion: no-secrets — Keeps keys", "'no_secrets'"),
        ("### Criterion: deep — Deep", "starts with '##'"),
        ("## Criteria: many — Many", "looks like a criterion"),
        ("## Metric: old — Old", "check --fix"),
        ("Categories: late", "directly below"),
        ("```\n## Criterion: lost — Lost", "never closed"),
    ],
)
def test_a_fault_names_file_line_and_fix(line, fix):
    with pytest.raises(InputError, match=f"^judge.md:7: .*{fix}"):
        parse_rubric(CLEAN + line, "judge.md")


def test_fenced_text_is_prose():
    fenced = "````md\n```\n## Criterion: sample — Shown\nCategories: x\n## Metric: m — M\n````\n"
    parsed = parse_rubric(CLEAN + fenced)
    assert [each.id for each in parsed.criteria] == ["tidy"]
    assert parsed.judge_text.endswith(fenced)


def test_only_headings_are_renamed():
    text = '## Metric: a — The metric\r\nSee "## Metric: a".\r\n```\r\n## Metric: b — B\r\n```\r\n'
    assert rename_metric_headings(text) == text.replace("## Metric", "## Criterion", 1)


PIECES = [
    "## Criterion: a — A",
    "## criterion:b-",
    "Categories: x,",
    "category: y",
    "```",
    "# T",
    "",
    "é",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=8))
def test_any_text_parses_or_names_a_line(lines):
    try:
        parsed = parse_rubric("\n".join(lines))
    except InputError as error:
        assert error.line >= 1
    else:
        assert [c.id for c in parse_rubric(parsed.essence).criteria] == [
            c.id for c in parsed.criteria
        ]


@pytest.mark.parametrize(
    "line",
    [
        "Weighting: 10",
        "- **points:** -8",
        "Critical: yes",
        "Points: 3",
        "Penalty: 3",
        "`Penalty: − 3 points`",
        "Weights: 5",
        "Wieght: 5",
        "Model: a/b",
    ],
)
def test_a_setting_that_is_not_acted_on_is_refused(line):
    with pytest.raises(InputError, match="no setting of a rubric"):
        parse_rubric(f"## Criterion: a — A\n{line}\n")


@pytest.mark.parametrize(
    ("lines", "weight", "optional"),
    [
        ("Weight: +5", 5, False),
        ("optional: Yes\n\nweight = 2.5", 2.5, True),
        ("- **Weight:** −8\n- **Optional**: true.", -8, True),
        ("* **Weight: –0.5**\nOptional: no", -0.5, False),
        ("Weight: `-3 points`\r", -3, False),
        ("Weight: 1.0", 1, False),
        ("`Weight: －2`\n`Optional`: yes", -2, True),
        ("__Weight__: − 2", -2, False),
    ],
)
@pytest.mark.parametrize("form", ["{}\nCategories: x", "- **Categories:** x\n{}"])
def test_a_weight_is_read_as_people_type_it_and_no_judge_sees_it(form, lines, weight, optional):
    plain = parse_rubric("## Criterion: a — A\nIs it?\n")
    rubric = parse_rubric(f"## Criterion: a — A\n{form.format(lines)}\nIs it?\n")
    assert rubric.criteria[0].encode()[2:] in ([["x"], weight, optional], [["x"]] * (weight == 1))
    assert (rubric.essence, rubric.judge_text.split()) == (plain.essence, plain.judge_text.split())


@pytest.mark.parametrize(
    "lines",
    [
        *(f"\nWeight: {text}" for text in ("", "high", "2,5", "50%", "--1", "1-3", "nan", "1e99")),
        *(
            "\nOptional: if asked",
            "Weight: 1\nWeight: 2",
            "Is it?\nWeight: 2",
            "Is it?\n`Weight: –2`",
            "Is it?\nOptional: yes",
        ),
    ],
)
def test_a_doubtful_weight_is_refused_with_its_line(lines):
    with pytest.raises(InputError, match=r"(?i)weight|optional") as refusal:
        parse_rubric(f"## Criterion: a — A\n{lines}\n", "judge.md")
    assert refusal.value.line == 3


@pytest.mark.parametrize("listed", ["- good = 1\n- poor = 0", "\n* **good**: 1", "1. fair (0.5)"])
def test_choices_as_a_list_are_refused(listed):
    with pytest.raises(InputError, match="on one line"):
        parse_rubric(f"## Criterion: a — A\n**Choices:**\n{listed}\n")


@pytest.mark.parametrize(
    "prose",
    [
        "Penalty: give 0 if rude",
        "Weights: 5 kg and 7 kg",
        "Choices:\n- Paris\n- Rome",
        "`Weight` matters",
        "Weight: accuracy over style",
        "Optional: a link to the source",
        "Choices: A = Paris, B = Rome",
        "The patient:\nWeight: 70 kg",
    ],
)
def test_advice_that_only_resembles_a_setting_is_kept(prose):
    text = f"## Criterion: a — A\n{prose}\n"
    assert parse_rubric(text).judge_text == text


def test_prose_that_starts_like_a_setting_is_kept():
    text = (
        "## Criterion: a — A\nRequired: a bound parameter\nPoints: 1 if so\n```\nWeight: 1\n```\n"
    )
    assert parse_rubric(text).judge_text == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_fixing_a_rubric_keeps_its_encoding_and_line_ends(bench, server, encoding):
    bench.settings(server, "")
    bench.write({"judge.md": "## Metric: old — Old\r\nIs it?\r\n".encode(encoding)})
    assert bench.results.check(fix=True).criteria == 1
    fixed = "## Criterion: old — Old\r\nIs it?\r\n".encode(encoding)
    assert (bench.root / "judge.md").read_bytes() == fixed
