"""`[judges.NAME]` tables: `use`, `model`, and the modules that options name."""

import pytest

from openeval import InputError
from support.plugins import site as site

PLUGIN = """
class Length:
    name, version = "length", "1"

    def criteria(self, options):
        return {each: {} for each in options["ids"]} if options.get("declares", True) else None

    def needs_model(self, options):
        return "ask" in options

    def modules(self, options):
        return options.get("modules", [])

    async def judge(self, ctx, options):
        assert not {"use", "model"} & options.keys()
        if "ask" in options:
            await ctx.model(options["ask"])
        ids = options.get("returns", options["ids"])
        return {"scores": dict.fromkeys(ids, len(ctx.response.text) <= options.get("most", 9))}

@openeval.hookimpl
def openeval_judges():
    return [Length()]
"""


@pytest.fixture(autouse=True)
def plugin(site):
    site.install("lengths", PLUGIN)


def table(name, ids='["fits"]', more=""):
    return f'[judges.{name}]\nuse = "length"\nids = {ids}\n{more}\n'


def scores(bench, run):
    selected = [each for each in bench.results.show(run.id).judgments if each.selected]
    return {name: score.value for each in selected for name, score in each.scores.items()}


def test_a_table_s_name_is_its_criterion(bench):
    shared = [
        table("short", more="most = 2"),
        table("both", '["a", "b"]'),
        table("learnt", more="declares = false"),
        table("wrong", more='returns = ["other"]'),
        '[judges.length]\nids = ["fits"]\n',
    ]
    own = table("short") + table("own")
    bench.write({"benchmark.toml": "".join(shared), "evals/long/eval.toml": own})
    plain, long = bench.record("Hello"), bench.record("Hello", eval="long")
    bench.results.rejudge()
    common = {"both_a": 1, "both_b": 1, "learnt": 1, "fits": 1}
    assert scores(bench, plain) == common | {"short": 0}
    assert scores(bench, long) == common | {"short": 1, "own": 1}

    bench.edit("benchmark.toml", "judges.learnt", "judges.taught")
    bench.edit("benchmark.toml", "most = 2", "most = 5")
    bench.results.rejudge()
    assert scores(bench, plain) == {"both_a": 1, "both_b": 1, "taught": 1, "fits": 1, "short": 1}


def test_only_a_table_that_asks_needs_a_model_and_may_name_its_own(bench, server):
    provider = f'[providers.local]\nbase_url = "{server.url}"\n'
    asks = table("asks", more='ask = "Well?"')
    bench.write({"benchmark.toml": provider + table("free") + asks})
    run = bench.record("Hi")
    with pytest.raises(InputError, match="needs a judge model"):
        bench.results.rejudge()
    bench.edit("benchmark.toml", "ask =", 'model = "local/big"\nask =')
    bench.results.rejudge()
    bench.edit("benchmark.toml", "local/big", "local/bigger")
    bench.results.rejudge()
    assert scores(bench, run) == {"free": 1, "asks": 1}
    assert [each["model"] for each in server.requests] == ["big", "bigger"]


def test_the_modules_that_options_name_are_in_the_fingerprint(bench, site, tmp_path, monkeypatch):
    (mine := tmp_path / "mine").mkdir()
    monkeypatch.syspath_prepend(mine)
    (mine / "my_rules.py").write_text("LIMIT = 1")
    bench.write({"benchmark.toml": table("short", more='modules = ["my_rules", "pytest"]')})
    run = bench.record("Hi")
    for source, judgments in [("LIMIT = 1", 1), ("LIMIT = 1  # Low.", 1), ("LIMIT = 2", 2)]:
        (mine / "my_rules.py").write_text(source)
        bench.results.rejudge()
        assert len(bench.results.show(run.id).judgments) == judgments
    monkeypatch.setattr("openeval.core.benchmark.releases.Releases.of", lambda *_: ["pytest 99"])
    bench.results.rejudge()
    assert len(bench.results.show(run.id).judgments) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[judges.a]\nuse = "lenght"', "Did you mean 'length'"),
        ("[judges.a]\nuse = 1", "names a plugin judge"),
        ('[judges.a]\nuse = "judge.py"', "A file named judge.py"),
        ('[judges.correct]\nmode = "number"', 'add use = "NAME"'),
        (table("Too-Long"), "as in 'too_long'"),
        (table("imported"), "other tools' scores"),
        (table("a", more='ask = "?"\nmodel = "big"'), "big"),
    ],
)
def test_a_bad_table_is_refused(bench, text, message):
    bench.write({"benchmark.toml": text})
    with pytest.raises(InputError, match=f"benchmark.toml:1: .*{message}"):
        bench.results.plan()
