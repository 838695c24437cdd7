from dataclasses import replace

import pytest

from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.model_names import shown_names
from support.openeval_stores import Sample, edit
from support.viewing import viewing


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        ({"a/x": "X"}, {"a/x": "X", "a/x#high": "X (high)"}),
        (
            {"b/x": "X (high)", "a/x": "X"},
            {"a/x": "X", "a/x#high": "X (high) (a/x#high)", "b/x": "X (high) (b/x)"},
        ),
        ({"b/x": "GPT"}, {"b/x": "GPT (b/x)"}),
    ],
)
def test_no_two_models_look_alike(names, shown):
    assert shown_names(Definition(model_names=names), ["a/x", "a/x#high", "b/x", "gpt"]) == shown


def test_people_see_names_and_data_keeps_ids(bench, server, tmp_path):
    bench.settings(server, 'models = ["local/small", "local/tiny"]\nrepetitions = 1')
    rubric = "## Criterion: asks — Asks\nCategories: care\n"
    bench.write({"evals/a/prompt.md": "Go.", "evals/a/judge.md": rubric}).results.run()
    bench.edit("benchmark.toml", "base_url", 'models.small.display_name = "Wee <One>"\nbase_url')
    server.requests.clear()
    card = bench.results.run()
    assert (server.requests, card.models[0].model) == ([], "local/small")
    for command in ("scores --by eval", "compare local/small local/tiny"):
        said = bench.cli(*command.split()).stdout
        assert "Wee <One>" in said and "local/tiny" in said
        assert "local/small" not in said
    assert ["Wee <One>", "-", "100.0%", "new"] in bench.results.diff(0).totals_table()
    for kind in ("markdown", "html", "svg", "csv", "jsonl"):
        bench.results.export(format=kind, output=(path := tmp_path / f"out.{kind}"))
        assert ("Wee" in path.read_text()) == (kind not in ("csv", "jsonl"))
        assert kind == "markdown" or "<One>" not in path.read_text()
    with viewing(bench.results) as viewer:
        for page in ("/", "/evals", "/categories", "/compare", "/history"):
            text = viewer.get(page).text
            assert "Wee <One>" in text and "local/small" not in text.replace("/ ", "/")


def test_notes_name_a_model_as_their_table_does(bench, server):
    named = 'models.small.display_name = "Wee"'
    bench.settings(server, 'models = ["local/small"]\nrepetitions = 1', provider=named)
    code = "criteria = {'a': {'optional': True}}\ndef judge(ctx): return {'scores': {'a': 'n/a'}}"
    bench.write({"evals/a/prompt.md": "Go.", "evals/a/judge.py": code})
    card = bench.results.run()
    cut = replace(card.selections["local/small"], states={"truncated": 1})
    notes = card.with_selections({"local/small": cut}).notes
    assert len(notes) == 3 and all("Wee 1" in note for note in notes)


def test_migrated_names_stay_until_a_setting_replaces_them(tmp_path):
    with Sample(tmp_path, 5).alone() as sample:
        edit(sample.current, "benchmark_runs", _name_first)
        sample.migrate()
        ((model, name),) = sample.results.scores().names.items()
        sample.results.rejudge(max_cost=0, only_model=model)
        assert name.startswith("First") and sample.results.scores().names == {model: name}


def _name_first(run):
    run["modelNames"] = {run["definition"]["models"][0].partition("#")[0]: "First"}


@pytest.mark.parametrize(
    ("command", "ours"), [("restore", "import"), ("refresh-model-names", "display_name")]
)
def test_a_command_of_openeval_s_names_ours(bench, command, ours):
    assert ours in bench.cli(command, "run", "--database", "x", code=2).stderr
