"""A judge's own model, and the packages that it imports."""

import pytest

from openeval import InputError
from openeval.core.benchmark import judge_specs
from openeval.core.codec import compact
from openeval.plugins.judges.model_line import named_model, without_model
from support.model_server import submits

RUBRIC = "# Truth\n## Criterion: true — Is true\nGive 1 if it is true.\n"
CODE = """uses_model = True
async def judge(ctx):
    return await ctx.grade("## Criterion: kind — Is kind")
"""


def reasons(bench):
    return [item.reason for item in bench.results.plan().work if item.is_due]


def asked(server):
    models = sorted(each["model"] for each in server.requests)
    server.requests.clear()
    return models


@pytest.fixture
def judged(bench, server):
    bench.settings(server, top="", provider="models.big.price = { input = 1000, output = 0 }")
    server.candidate = submits
    bench.write({"judge.md": RUBRIC, "judge.py": CODE}).record("Paris.")
    return bench


def name(bench, model):
    bench.write({"judge.md": RUBRIC.replace("\n", f"\nModel: {model}\n", 1)})
    bench.write({"judge.py": CODE.replace("True", repr(model))})


def test_naming_the_default_costs_nothing_and_another_rejudges(judged, server):
    judged.results.rejudge()
    before = sorted(each.text for each in server.requests)
    server.requests.clear()
    name(judged, "local/grader")
    judged.edit("benchmark.toml", 'model = "local/grader"', "")
    assert reasons(judged) == []
    name(judged, "local/big")
    assert reasons(judged) == ["the judge model changed"] * 2
    assert judged.results.plan().estimate.usd > 1
    assert judged.results.rejudge(yes=True).spent.usd == 2
    assert sorted(each.text for each in server.requests) == before
    assert asked(server) == ["big", "big"]


def test_calibration_passes_over_a_judge_that_has_the_other_model(judged, server):
    judged.edit("judge.md", "# Truth", "Model: local/big")
    report = judged.results.calibrate(against="local/big", yes=True)
    assert ([row.criterion for row in report.criteria], asked(server)) == (
        ["kind"],
        ["big", "grader"],
    )


def test_its_provider_and_key_are_checked_first(judged, server):
    name(judged, "nowhere/big")
    with pytest.raises(InputError, match="provider of 'nowhere/big' is unknown"):
        judged.results.check()
    judged.edit(
        "benchmark.toml",
        "[judge]",
        f'[providers.nowhere]\nbase_url = "{server.url}"\napi_key_env = "NO_KEY"\n[judge]',
    )
    with pytest.raises(InputError, match="NO_KEY"):
        judged.results.rejudge(yes=True)
    assert server.requests == []


@pytest.mark.parametrize(
    ("file", "text", "error"),
    [
        ("judge.md", f"{RUBRIC}Model: local/big", "judge.md:4: Put one 'Model:' line above"),
        ("judge.md", f"Model: a/b\nModel: a/c\n{RUBRIC}", "judge.md:2: Put one"),
        ("judge.md", f"Model: a/b#\n{RUBRIC}", "judge.md:1: 'a/b#' is not a model"),
        ("judge.md", "Model: a/b\n## Criterion: Bad — Id", "judge.md:2:"),
        ("judge.py", CODE.replace("True", '"big"'), "judge.py:1: 'big' is not a model"),
    ],
)
def test_a_bad_name_has_its_line(judged, file, text, error):
    with pytest.raises(InputError, match=error):
        judged.write({file: text}).results.check()


@pytest.mark.parametrize(
    "line",
    [
        "Model: `l/j2`",
        'model = "l/j2"',
        "- **Model:** l/j2.",
        "`Model: l/j2`\r",
        "Model: l/j2  <!-- strict -->",
        "Judge model: “l/j2” (strict)",
    ],
)
def test_the_model_line_is_read_however_it_is_marked_up(line):
    text = f"{line}\n{RUBRIC}"
    assert (named_model(text), without_model(text)) == ("l/j2", RUBRIC)


@pytest.mark.parametrize(
    "value", ["j2", "`grader`", '"gpt-4o"', "Claude Sonnet 4.5", "l / j2", "l/j2 or l/j3"]
)
def test_a_model_line_that_would_choose_nothing_is_refused(value):
    with pytest.raises(InputError, match="write 'Model: provider/name'"):
        named_model(f"Model: {value}\n{RUBRIC}")


@pytest.mark.parametrize(
    "text",
    [
        f"Model: the one under test, in at most 3 steps\n{RUBRIC}",
        f"Model: and/or its tools\n{RUBRIC}",
        f"User: What is water?\n\nModel: H2O\n{RUBRIC}",
        f"{RUBRIC}Model: Paris.\nModel: 42\nModel:\n",
    ],
)
def test_prose_that_begins_with_model_stays(text):
    assert (named_model(text), without_model(text)) == (None, text)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a version of `words`, which only the user's `helpers` imports."""
    site, own = tmp_path / "site-packages", tmp_path / "own"
    (info := site / "word_tools.dist-info").mkdir(parents=True)
    own.mkdir()
    (site / "words.py").write_text("")
    (info / "RECORD").write_text("words.py,,\n")
    (own / "helpers.py").write_text("import words")
    for folder in (site, own):
        monkeypatch.syspath_prepend(folder)
    return lambda version: (info / "METADATA").write_text(f"Name: word-tools\nVersion: {version}\n")


@pytest.mark.parametrize("unknown", [(), ("releases",), ("releases", "code")])
@pytest.mark.parametrize("module", ["words", "helpers"])
def test_an_upgraded_package_rejudges(judged, install, monkeypatch, module, unknown):
    install("1")
    (judged.root / "judge.md").unlink()
    judged.write({"judge.py": f"import json, openeval, {module}\n{CODE}"})
    with monkeypatch.context() as patch:
        kept = lambda spec: {k: v for k, v in compact(spec).items() if k not in unknown}  # noqa: E731
        patch.setattr(judge_specs, "compact", kept)
        assert judged.results.rejudge().ok
    assert not judged.results.rejudge().estimate.calls
    install("2")
    assert reasons(judged) == ["the version of a package that it imports changed"]
    install("1")
    assert reasons(judged) == []
