import io
import json
import sys
from importlib import import_module

import pytest

import openeval
from openeval.core.events.slots import Slot
from openeval.core.extensions.registry import Plugin, Registry
from support.recordings import imported


@pytest.fixture
def scored(bench):
    messages = [{"role": "assistant", "content": "yes"}]
    imported(bench, {"a.jsonl": {"model": "my/agent", "reward": 1, "messages": messages}})
    return bench


@pytest.fixture
def install(scored, monkeypatch, tmp_path):
    """Makes a function the only exporter, `mine`."""
    source = (
        "import openeval\n\n@openeval.hookimpl\ndef openeval_exporters():\n    return EXPORTERS\n"
    )
    (tmp_path / "my_plugin.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    plugin = import_module("my_plugin")

    def install(export):
        exporter = type(
            "Mine", (), {"name": "mine", "options": ("tone",), "export": staticmethod(export)}
        )
        plugin.EXPORTERS = [exporter()]
        scored.results.registry = Registry([Plugin("my_plugin")])

    yield install
    del sys.modules["my_plugin"]


def test_a_failed_export_leaves_the_earlier_file_and_nothing_else(scored, install, tmp_path):
    def export(source, path):
        path.write_text("half")
        raise KeyError("oops")

    install(export)
    target = tmp_path / "out" / "report.txt"
    target.parent.mkdir()
    target.write_text("earlier")
    with pytest.raises(openeval.PluginError, match="mine exporter of my_plugin raised KeyError"):
        scored.results.export("mine", target)
    assert [each.read_text() for each in target.parent.iterdir()] == ["earlier"]


def test_an_exporter_may_write_a_folder_but_over_nothing(scored, install, tmp_path):
    def export(source, path):
        path.mkdir()
        (path / "events").write_text(str(len(list(source.events()))))
        return [source.options.get("tone", "plain")]

    install(export)
    target = tmp_path / "new é" / "folder"
    assert scored.results.export("mine", target, tone="warm", as_of=2).notes == ["warm"]
    for taken in (target, target / "events", io.BytesIO()):
        with pytest.raises(openeval.InputError, match="folder"):
            scored.results.export("mine", taken)
    assert (target / "events").read_text() == "2"


@pytest.mark.parametrize(
    "name", ["results/openeval.db", "results/../results/openeval.db-wal", "link"]
)
def test_an_export_never_replaces_the_store(scored, name):
    (scored.root / "link").symlink_to(scored.store)
    with pytest.raises(openeval.InputError, match="store itself"):
        scored.results.export("bundle", scored.root / name)
    assert scored.percentages() == {"my/agent": 100}


def test_a_bundle_never_replaces_the_benchmarks_own_store(scored, tmp_path):
    scored.results.export("bundle", tmp_path / "old.bundle", as_of=2)
    with (
        openeval.open(scored.root, store=tmp_path / "old.bundle") as old,
        pytest.raises(openeval.InputError, match="store itself"),
    ):
        old.export("bundle", scored.store)


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("cvs", {}, "Did you mean 'csv'"),
        ("csv", {"chart": "radar"}, "csv format has no option 'chart'"),
        ("png", {"chart": "total"}, "Did you mean 'totals'"),
        ("svg", {"chart": "radar"}, "needs categories"),
        ("html", {"category": "style"}, "No criterion is in the category"),
        ("html", {"as_of": 999}, "no position 999"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(scored, tmp_path, format, options, message):
    with pytest.raises(openeval.OpenEvalError, match=message):
        scored.results.export(format, tmp_path / "new" / "out", **options)
    assert [each.name for each in tmp_path.iterdir()] == ["bench"]


@pytest.mark.parametrize("format", ["jsonl", "csv", "markdown", "junit", "svg", "html"])
def test_a_run_with_nothing_left_in_it_can_be_exported(bench, format):
    recorded = bench.record("Done.")
    with bench.results.change() as (writer, run):
        writer.select(run.id, "reverted", [(recorded.slot, Slot(active=False))])
    assert not bench.results.export(format, io.BytesIO()).scorecard.passes(0)


def test_text_goes_to_stdout_and_a_picture_needs_a_path(scored):
    done = scored.cli("export", "--format", "jsonl", "--since", "1")
    assert json.loads(done.stdout)["scores"] == {"reward": 1}
    assert "no place for --since" in done.stderr
    assert "--output" in scored.cli("export", "--format", "png", code=2).stderr
