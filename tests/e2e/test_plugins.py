"""A stranger's path: a clean environment, the tutorial, and the example distribution."""

import json
import os
import shutil

import pytest

from support.docs import follow
from support.installing import UV, clean_environment, sh
from support.needs import PROJECT
from support.openeval_stores import Sample, database, edit


def as_fork(folder):
    def in_percent(record):
        if judgment := record.get("judgment"):
            for scored in (judgment, *judgment["scores"].values()):
                value = scored.pop("value")
                scored["percent"] = None if value is None else 100 * value

    edit(folder, "judge_runs", in_percent)
    with database(folder) as db:
        db.execute("ALTER TABLE eval_runs RENAME TO attempts")
        db.execute("PRAGMA user_version = 105")


@pytest.fixture(autouse=True)
def bytecode_is_kept(monkeypatch):
    """Or each command in the new environment would compile its libraries again."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    return clean_environment(tmp_path_factory.mktemp("env"), PROJECT, "pip", "pytest")


@pytest.mark.timeout(600)
def test_the_tutorial_and_every_hook_s_example(scripts, tmp_path):
    path = f"{scripts}{os.pathsep}{os.environ['PATH']}"
    printed = follow("docs/plugins.md", tmp_path, PATH=path)
    assert "the plugin's version changed" in printed
    printed += follow("docs/examples/hooks/README.md", tmp_path, PATH=path)
    assert "FAILED" not in printed and "sandboxes: small-docker" in printed
    assert "unknown/model scored 100.0%\necho/1 scored 0.0%" in printed
    assert "The best is unknown/model.\n1 " in printed


@pytest.mark.timeout(600)
def test_the_example_distribution(scripts, tmp_path, bench, server):
    def openeval(*arguments):
        return sh(scripts / "openeval", *arguments, cwd=bench.root)

    def scores(*arguments):
        return json.loads(openeval("scores", "--json", *arguments))["models"]

    example = shutil.copytree(PROJECT / "docs/examples/plugin", tmp_path / "example")
    sh(UV, "pip", "install", "--python", scripts.parent, example)
    assert "passed" in sh(scripts / "pytest", "-q", cwd=example)

    top = "[judges.autoevals]\n[judges.grounded]"
    bench.settings(server, top, provider="price = { input = 1, output = 0 }")
    call = {"id": "c", "function": {"name": "search", "arguments": "{}"}}
    messages = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Paris"},
        {"role": "assistant", "content": "Pari"},
    ]
    run = bench.results.record(
        eval="city", model="a/b", messages=messages, data={"target": "Paris"}
    )
    store = ("--store", bench.store)
    assert json.loads(openeval("rejudge", "--json", *store))["spent"]["usd"] == 0.001
    assert "ok 2 - city a/b 1 grounded" in openeval("export", "--format", "tap", *store).split("\n")

    with Sample(tmp_path / "old", 5).alone() as old:
        old.migrate()
        as_fork(old.current)
        openeval("migrate", old.current, "--store", tmp_path / "fork.db")
        assert scores("--store", tmp_path / "fork.db") == scores("--store", old.store) != []

    sh(UV, "pip", "uninstall", "--python", scripts.parent, "openeval-answer-kit")
    assert scores(*store)[0]["percentage"] == 90
    judgments = bench.results.show(run.id).judgments
    assert [each.distribution for each in judgments] == ["openeval-answer-kit 1.1.0"] * 2
