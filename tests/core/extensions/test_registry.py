import json
import pickle
import subprocess
import sys

import pytest

import openeval
from openeval.core.extensions.hooks import MEMBERS
from openeval.core.extensions.registry import Registry
from support.bench import Bench
from support.plugins import site as site

BREVITY = """
class Brevity:
    name, version = "brevity", "1"

    def criteria(self, options):
        return {"brief": {}}

    def judge(self, ctx, options):
        return {"scores": {"brief": len(ctx.response.text) < 10}}

@openeval.hookimpl
def openeval_judges():
    return [Brevity()]
"""
CODE_JUDGE = {"judge.py": "def judge(ctx):\n    return {'scores': {'fine': 1}}\n"}
WRAPPER = """
class Other:
    name, version = "other", "1"
    def judge(self, ctx, options): pass

@openeval.hookimpl(wrapper=True)
def openeval_judges():
    results = yield
    results[:] = [[each for each in part if each.name != "judge.md"] for part in results]
    return [*results, [Other()]]
"""
OLD_WRAPPER = (
    WRAPPER.replace("wrapper=", "hookwrapper=")
    .replace("results = yield", "outcome = yield; results = outcome.get_result()")
    .replace("return [*results, [Other()]]", "outcome.force_result([*results, [Other()]])")
)


def judges(registry):
    return [each.name for each in registry.all("judges")]


def errors(name):
    (plugin,) = (each for each in Registry.discover().describe() if each.distribution == name)
    return plugin.errors


def test_built_ins_provide_every_kind_but_commands_and_none_is_faulty():
    built_in = [each for each in Registry.discover().describe() if each.built_in]
    assert [error for each in built_in for error in each.errors] == []
    assert {kind for each in built_in for kind in each.provides} == set(MEMBERS) - {"commands"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "class",
            "import nowhere\nclass",
            "Importing it raised ModuleNotFoundError: No module named 'nowhere'.",
        ),
        ("class", "raise SystemExit(3)\nclass", "Importing it raised SystemExit: 3."),
        ("class Brevity:", "class Brevity", "Importing it raised SyntaxError"),
        ("return [Brevity()]", "1 / 0", "Its openeval_judges hook raised ZeroDivisionError"),
        ("return [Brevity()]", "raise SystemExit", "Its openeval_judges hook raised SystemExit"),
        ("openeval_judges()", "openeval_judges(extra)", "can not be found in the hookspec"),
        ("[Brevity()]", "Brevity()", "must return a list"),
        ("[Brevity()]", "[Brevity]", "Give an object: Brevity()"),
        ("[Brevity()]", "[Brevity(), Brevity()]", "Two of its judges are called 'brevity'"),
        ("name, version", "name, release", "'brevity' has no `version`"),
        ("name, version", "title, version", "has no `name`"),
    ],
)
def test_a_broken_plugin_is_named_and_stops_only_what_needs_it(site, bench, old, new, message):
    site.install("faulty", BREVITY.replace(old, new))
    (listed,) = errors("faulty")
    assert message in listed
    bench.write(CODE_JUDGE).record("Yes.")
    assert bench.results.plan().counts["judge"] == 1
    position = bench.results.scores().position
    bench.write({"benchmark.toml": "[judges.brevity]\n"})
    with pytest.raises(openeval.InputError, match=r"benchmark.toml:1: .*faulty 1.2") as raised:
        bench.results.rejudge()
    assert message in str(raised.value) and bench.results.scores().position == position


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("@openeval.hookimpl\n", "", "needs the decorator"),
        ("openeval_judges", "openeval_judge", "Did you mean 'openeval_judges'?"),
        ("hookimpl", "hookimpl(specname='openeval_jugdes')", "There is no hook openeval_jugdes"),
    ],
)
def test_a_hook_that_would_never_be_called_is_pointed_out(site, old, new, message):
    site.install("idle", BREVITY.replace(old, new))
    assert message in errors("idle")[0]


def test_reading_scores_imports_no_plugin(site, sql):
    sql.results.run()
    site.install("unused", "import pathlib\npathlib.Path(__file__).with_name('seen').touch()")
    sql.cli("scores")
    assert not (site.folder / "seen").exists()
    sql.cli("plugins")
    assert (site.folder / "seen").exists()


def test_each_hook_is_called_once_and_a_fault_is_named_once(site):
    counted = BREVITY.replace("return [Brevity()]", "calls.append(1); return [Brevity()]")
    site.install("sound", f"calls = []\n{counted}")
    site.install("unsound", BREVITY.replace("return [Brevity()]", "1 / 0"))
    notices = []
    registry = Registry.discover(notices.append)
    assert "sound" not in sys.modules
    assert registry.get("judges", "brevity") in registry.all("judges")
    assert registry.find("judges", "absent") is None and registry.describe()
    assert sys.modules["sound"].calls == [1]
    assert len(notices) == 1 and "unsound 1.2" in notices[0]


def test_an_entry_point_may_name_an_object_with_pluggy_s_options(site):
    source = """
class Hooks:
    @openeval.hookimpl(specname="openeval_judges", tryfirst=True)
    def early(self): return [type("Early", (Brevity,), {"name": "early"})()]
    @openeval.hookimpl(specname="openeval_judges", trylast=True)
    def late(self): return [type("Late", (Brevity,), {"name": "late"})()]
    @openeval.hookimpl(optionalhook=True)
    def openeval_future(self): pass
hooks = Hooks()
"""
    built_in = judges(Registry.discover())
    site.install("boxed", BREVITY + source, target="boxed:hooks [extra]")
    site.install("plain", BREVITY)
    registry = Registry.discover()
    assert judges(registry) == ["early", *built_in, "brevity", "late"]
    assert str(registry.origin("judges", "late")) == "boxed 1.2" and errors("boxed") == []


@pytest.mark.parametrize("source", [WRAPPER, OLD_WRAPPER], ids=["wrapper", "hookwrapper"])
class TestWrappers:
    def test_one_changes_the_results_of_all_and_owns_what_it_adds(self, site, source):
        site.install("around", source)
        site.install("sound", BREVITY)
        site.install("unsound", BREVITY.replace("return [Brevity()]", "1 / 0"))
        registry = Registry.discover()
        assert "judge.md" not in judges(registry) and errors("around") == []
        origins = [registry.origin("judges", name) for name in ("other", "brevity", "judge.py")]
        assert [each.distribution for each in origins] == ["around", "sound", "openeval-ledger"]

    @pytest.mark.parametrize(
        ("old", "new"),
        [
            ("judges():", "judges():\n    1 / 0"),
            ("judges():", "judges():\n    return"),
            ("in results]", "in results]; raise SystemExit"),
            ("in results]", "in results]; yield"),
            ("[Other()]", "Other()"),
        ],
    )
    def test_a_faulty_one_changes_nothing(self, site, source, old, new):
        before = judges(Registry.discover())
        site.install("around", source.replace(old, new))
        assert judges(Registry.discover()) == before and len(errors("around")) == 1


def test_another_process_builds_an_equal_registry_without_reading_metadata(site):
    site.install("around", WRAPPER)
    program = (
        "import pickle, sys; from openeval.core.extensions.registry import Registry\n"
        "registry = Registry(pickle.load(sys.stdin.buffer))\n"
        "print(*(each.name for each in registry.all('judges')), 'importlib.metadata' in sys.modules)"
    )
    registry = Registry.discover()
    printed = subprocess.check_output(
        [sys.executable, "-c", program], input=pickle.dumps(registry.installed)
    )
    assert printed.decode().split() == [*judges(registry), "False"]


def test_a_hook_may_build_on_another_extension(site):
    asks = 'openeval.Registry.discover().get("judges", "judge.py"); return [Brevity()]'
    site.install("builder", BREVITY.replace("return [Brevity()]", asks))
    assert "brevity" in judges(Registry.discover()) and errors("builder") == []


def test_two_plugins_with_one_name_are_both_named(site):
    site.install("first", BREVITY)
    site.install("second", BREVITY)
    with pytest.raises(openeval.PluginError, match=r"first 1.2 .* and second 1.2 .* Uninstall one"):
        Registry.discover().get("judges", "brevity")
    assert errors("first") == errors("second") != []


def test_a_built_in_keeps_its_name(site):
    site.install(
        "rival", BREVITY.replace('"brevity"', '"judge.py"').replace("impl", "impl(tryfirst=True)")
    )
    notices = []
    registry = Registry.discover(notices.append)
    assert registry.origin("judges", "judge.py").built_in
    assert registry.get("judges", "judge.py") in registry.all("judges")
    assert notices == errors("rival") and "The built-in is used" in notices[0]


def test_history_outlives_its_plugin(site, bench):
    site.install("shorter", BREVITY)
    run = bench.write({"benchmark.toml": "[judges.brevity]\n"}).record("Yes.")
    bench.results.rejudge()
    site.uninstall_all()
    with openeval.open(bench.root, store=bench.store) as later:
        later.rebuild()
        assert later.scores().models[0].percentage == 100 and later.verify().ok
        (judgment,) = later.show(run.id).judgments
        assert (judgment.distribution, judgment.version) == ("shorter 1.2", "1")
        with pytest.raises(openeval.InputError, match="No plugin provides 'brevity'"):
            later.rejudge()
        assert later.scores().models[0].percentage == 100


def test_a_plugin_s_prints_and_errors_leave_the_command_line_tidy(site, bench):
    site.install("noisy", f"print('Hello')\n{BREVITY}")
    site.install(
        "throws",
        "class Ini:\n    name = 'ini'\n    def load(self, paths): return {}['top']\n"
        "@openeval.hookimpl\ndef openeval_loaders(): return [Ini()]\n",
    )
    listed = json.loads(bench.cli("plugins", "--json").stdout)
    assert {"judges": ["brevity"]} in [each["provides"] for each in listed]
    error = bench.write({"benchmark.ini": ""}).cli("check", code=2).stderr
    error = error.removeprefix("Hello\n")
    assert error.startswith("Error: The plugin throws 1.2 raised KeyError: 'top' (")
    assert error.count("\n") == 1


def test_a_plugin_can_add_a_kind_of_judge_file(site, bench):
    site.install(
        "phrases",
        """
class Phrase:
    name, version, in_process = "judge.txt", "1", True
    def read(self, path, root): return openeval.JudgeFile(is_code=False)
    def essence(self, entry, files): return files[entry].decode()
    def judge(self, ctx, options):
        return {"scores": {"says": ctx.source.read(ctx.source.entry).decode() in ctx.response.text}}

@openeval.hookimpl
def openeval_judges(): return [Phrase()]
""",
    )
    run = bench.write({"evals/task/judge.txt": "Yes"}).record("Yes.")
    assert bench.results.rejudge().models[0].percentage == 100
    assert bench.results.show(run.id).judgments[0].distribution == "phrases 1.2"
    site.uninstall_all()
    with Bench(bench.root) as later, pytest.raises(openeval.InputError, match="No plugin reads"):
        later.write({"evals/task/judge.py": "def judge(ctx): ..."}).results.rejudge()


def test_settings_are_not_passed_over_when_their_loader_may_be_broken(site, bench):
    site.install("faulty", "raise ImportError('no yaml')")
    bench.write(CODE_JUDGE | {"benchmark.toml": "", "benchmark.yaml": "repetitions: 3"})
    with pytest.raises(openeval.InputError, match=r"benchmark.yaml: .*faulty 1.2.*no yaml"):
        bench.results.check()
