import json
import sys
import threading

import pytest

import openeval
from openeval.core.extensions.plugin_loads import TIMEOUT_VARIABLE
from openeval.core.extensions.registry import Registry
from support.bench import wait_until
from support.plugins import Site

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
SPIN = "while True: pass"


@pytest.fixture
def site(tmp_path, monkeypatch):
    made = Site(tmp_path / "site", monkeypatch)
    yield made
    made.uninstall_all()


def errors(name):
    (plugin,) = (each for each in Registry.discover().describe() if each.distribution == name)
    return plugin.errors


def test_a_built_in_uses_every_hook_and_none_is_faulty():
    from openeval.core.extensions import hooks
    from openeval.core.extensions.plugin import MEMBERS

    built_in = [each for each in Registry.discover().describe() if each.built_in]
    assert [error for each in built_in for error in each.errors] == []
    declared = {name[9:] for name in vars(hooks) if name.startswith("openeval_")}
    assert {kind for each in built_in for kind in each.provides} == declared == set(MEMBERS)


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
    ],
)
def test_a_hook_that_would_never_be_called_is_pointed_out(site, old, new, message):
    site.install("idle", BREVITY.replace(old, new))
    assert message in errors("idle")[0]


def test_a_command_imports_no_plugin_that_it_does_not_use(site, sql):
    site.install("unused", BREVITY)
    assert sql.results.run().ok
    assert "unused" not in sys.modules


@pytest.mark.parametrize(
    ("old", "step"), [("class", "Importing it"), ("return [Brevity()]", "Its openeval_judges hook")]
)
def test_a_plugin_that_hangs_is_named_and_ended(site, monkeypatch, old, step):
    monkeypatch.setenv(TIMEOUT_VARIABLE, "1")
    site.install("stuck", BREVITY.replace(old, f"{SPIN}\nclass" if old == "class" else SPIN))
    before = set(threading.enumerate())
    with pytest.raises(openeval.PluginError, match=f"stuck 1.2 .* {step} took more than 1 s"):
        Registry.discover().get("judges", "brevity")
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_a_plugin_that_hangs_does_not_keep_another_of_its_kind_waiting(site, monkeypatch):
    monkeypatch.setenv(TIMEOUT_VARIABLE, "3600")
    site.install(
        "asleep", "import threading\nrelease = threading.Event()\nrelease.wait()\n# openeval_judges"
    )
    site.install("sound", BREVITY)
    assert str(Registry.discover().origin("judges", "brevity")) == "sound 1.2"
    sys.modules["asleep"].release.set()


@pytest.mark.parametrize("limit", ["soon", "0", "inf"])
def test_a_limit_that_is_no_time_is_refused(monkeypatch, limit):
    monkeypatch.setenv(TIMEOUT_VARIABLE, limit)
    with pytest.raises(openeval.InputError, match=TIMEOUT_VARIABLE):
        Registry.discover()


def test_criteria_that_never_come_are_named(site, bench, monkeypatch):
    site.install("slow", BREVITY.replace('return {"brief": {}}', SPIN))
    monkeypatch.setenv(TIMEOUT_VARIABLE, "1")
    with pytest.raises(openeval.InputError, match=r"'brevity' of slow 1.2 .* within 1 s"):
        bench.write({"benchmark.toml": "[judges.brevity]\n"}).results.check()


def test_two_plugins_with_one_name_are_both_named(site):
    site.install("first", BREVITY)
    site.install("second", BREVITY)
    with pytest.raises(openeval.PluginError, match=r"first 1.2 .* and second 1.2 .* Uninstall one"):
        Registry.discover().get("judges", "brevity")
    assert errors("first") == errors("second") != []


def test_a_built_in_keeps_its_name(site):
    site.install("rival", BREVITY.replace('"brevity"', '"judge.py"'))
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
