"""What built-ins declare to a benchmark, a third party declares too, with no base class."""

import json
import subprocess
import sys

import pytest

from openeval import InputError
from openeval.core.benchmark.definition import Definition, Folder, JudgeRef
from openeval.core.benchmark.loading import load_benchmark
from openeval.core.benchmark.settings import Table

YES = 'def judge(ctx):\n    return {"scores": {"right": ctx.response.text == "yes"}}\n'


class Answer(Table):
    text: str
    key: str | None = None


class Canned:
    name, serves_models, uses_model = "canned", True, False

    def tables(self):
        return {"answers": Answer}

    def key_variables(self, settings):
        return [each["key"] for each in settings["answers"].values() if "key" in each]

    async def run(self, task):
        name = task.job.setup.model.partition("/")[2]
        task.recorder.say("assistant", task.job.settings["answers"][name]["text"])


class Length:
    name, version, in_process = "acme.len", "1", True

    def judge(self, ctx, options):
        return {"scores": {"short": len(ctx.response.text) <= options["most"]}}


class Shouting:
    name, default_agent = "json", "tools"

    def load(self, paths):
        return [json.loads(path.read_text().lower()) for path in paths]

    def spell(self, key):
        return key.upper()


@pytest.fixture
def canned(bench):
    bench.results.registry.put("candidates", Canned())
    top = 'models = ["canned/a"]\nrepetitions = 1\n[answers.a]\ntext = "yes"\nkey = "ACME"\n'
    return bench.write({"benchmark.toml": top, "evals/a/prompt.md": "Well?", "judge.py": YES})


def load(bench):
    return load_benchmark(bench.root, bench.results.registry)


def test_a_candidate_serves_its_own_models_for_nothing(canned):
    assert canned.results.run().models[0].percentage == 100
    (run,) = canned.results.list()
    assert run.cost_usd == 0
    assert load(canned).key_variables == ["ACME"]


def test_a_candidate_that_calls_models_has_an_unknown_cost(canned):
    canned.results.registry.get("candidates", "canned").calls_models = True
    canned.results.run()
    assert [run.cost_usd for run in canned.results.list()] == [None]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("text =", "txet =", r"toml:4: Unknown key 'answers.a.txet'. Did you mean 'text'\?"),
        ("[answers", "[anwsers", r"toml:3: Unknown key 'anwsers'. Did you mean 'answers'\?"),
        ('key = "ACME"', '[container]\nengine = "dokcer"', r"toml:6: .* Did you mean 'docker'\?"),
    ],
)
def test_what_plugins_add_to_the_settings_is_checked(canned, old, new, message):
    canned.edit("benchmark.toml", old, new)
    with pytest.raises(InputError, match=message):
        load(canned)


def test_a_loader_has_its_own_spelling_and_agent(bench):
    bench.results.registry.put("loaders", Shouting())
    bench.write({"benchmark.json": '{"MODELS": ["openai/x"]}'})
    loaded = load(bench)
    assert json.loads(loaded.blobs[loaded.definition.models["openai/x"]])["agent"] == "tools"
    bench.write({"benchmark.json": '{\n"REPETITIONS": 0}'})
    with pytest.raises(InputError, match=r"benchmark\.json:2: "):
        load(bench)


def test_an_evals_options_replace_the_shared_ones_of_a_dotted_plugin(bench):
    bench.results.registry.put("judges", Length())
    table = '[judges."acme.len"]\nmost = {}'
    bench.write({"benchmark.toml": table.format(1), "evals/task/eval.toml": table.format(9)})
    bench.record("Hello")
    assert bench.results.run().models[0].percentage == 100


def test_an_earlier_definition_keeps_both_judges_of_a_dotted_plugin():
    folders = {name: Folder(judges=(JudgeRef(name, "acme.len"),)) for name in ("", "task")}
    stored = Definition(folders=folders).encode()
    assert b"is_plugin" not in stored
    assert list(Definition.decode(stored).judges(("task", ""))) == ["acme.len", "shared/acme.len"]


def test_judging_recordings_imports_no_candidate_and_no_migration(bench):
    bench.write({"benchmark.toml": "repetitions = 1", "judge.py": YES}).record("yes")
    script = "import sys, openeval; openeval.open('.').rejudge(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=bench.root, text=True)
    assert bench.percentages() == {"my/agent": 100}
    assert "plugins.candidates." not in loaded and "openeval_compat." not in loaded
