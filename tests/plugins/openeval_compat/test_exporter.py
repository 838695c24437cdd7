import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from openeval import InputError
from support.bench import Bench
from support.openeval_stores import Sample, contents, edit, records

TABLES = ("benchmark_runs", "revisions", "slots", "eval_runs", "judge_runs", "judge_checks")


@pytest.fixture
def sample(tmp_path, request):
    with Sample(tmp_path / "source", getattr(request, "param", 5)) as made:
        made.out = tmp_path / "out"
        if not hasattr(request, "param"):
            made.alone()
        made.export = lambda **options: made.results.export("openeval5", made.out, **options).notes
        yield made


def history(results):
    """Every record, less its place in the log and the source's own bytes."""
    views = [results.show(each.id) for each in results.list()]
    return {
        view.id: replace(
            view,
            position=0,
            native=None,
            judgments=[replace(each, position=0) for each in view.judgments],
        )
        for view in views
    }


def keys(value):
    if isinstance(value, dict):
        return {f"{k}.{inner}" for k, each in value.items() for inner in {"", *keys(each)}}
    return set().union(*map(keys, value)) if isinstance(value, list) else set()


@pytest.mark.parametrize("sample", [4], indirect=True)
def test_4_to_5_and_back_gives_the_same_records_and_scores(sample, tmp_path):
    edit(sample.current, "eval_runs", lambda run: run.update(novel={"metrics": "\ud800"}))
    sample.migrate()
    scores, rejudge = sample.export()
    assert "change no score" in scores and "rejudge 16 of 16" in rejudge
    with Bench(tmp_path / "again") as again:
        (receipt,) = again.results.migrate(sample.out).receipts
        assert receipt.ok and receipt.schema == 5 and receipt.counts["snapshots"] == 1
        assert history(again.results) == history(sample.results)
        for point in (None, "before-rejudge"):
            ours, theirs = (each.results.scores(by="eval", as_of=point) for each in (again, sample))
            assert (ours.models, ours.rows) == (theirs.models, theirs.rows)
    assert records(sample.out, "slots") == records(sample.current, "slots")
    assert all(run["novel"] == {"metrics": "\ud800"} for run in records(sample.out, "eval_runs"))


@pytest.mark.parametrize("sample", [4], indirect=True)
def test_the_upgraded_folder_has_the_shape_that_openeval_writes(sample, tmp_path):
    sample.migrate()
    sample.export()
    with Sample(tmp_path / "real", 5) as real:
        for table in TABLES:
            ours, theirs = (keys(records(each, table)) for each in (sample.out, real.current))
            assert {key for key in ours - theirs if not re.search("scores|cursors", key)} == set()
        audits = [
            keys(
                [
                    json.loads(path.read_text())
                    for path in each.glob("*/*/judgment-submissions.json")
                ]
            )
            for each in (sample.out, real.current)
        ]
        assert "input.scores.asked_dialect.value." in audits[0] & audits[1]
    expected = sample.expected[sample.current.name]["evalRuns"]
    for run in records(sample.out, "eval_runs"):
        assert keys(run.get("metrics")) == keys(expected[run["id"]].get("metrics"))
    with closing(sqlite3.connect(sample.out / "runner.db")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (5,)
        with pytest.raises(sqlite3.IntegrityError, match="immutable"):
            db.execute("DELETE FROM judge_runs")


def test_schema_5_comes_back_as_it_was(sample):
    sample.migrate()
    assert "rejudge 3 of 16" in sample.export()[1]
    assert contents(sample.out) | {"runner.db": 0} == contents(sample.current) | {"runner.db": 0}
    for table in (*TABLES, "events"):
        assert records(sample.out, table) == records(sample.current, table)


def test_a_selection_made_here_is_written(sample):
    sample.migrate()
    slot = sample.slot("ask-dialect:acme/breeze-mini:1")
    (earlier,) = (j.id for j in sample.results.show(slot["evalRunId"]).judgments if not j.selected)
    sample.results.select(earlier)
    sample.results.snapshot("mine")
    notes = sample.export()
    assert "change no score" in notes[0] and "left out: mine" in notes[-1]
    assert slot | {"judgeRunId": earlier} in records(sample.out, "slots")


def test_after_a_revert_the_models_that_differ_are_named(sample):
    sample.migrate()
    sample.results.revert("before-rejudge")
    notes = "\n".join(sample.export())
    assert "not score northwind/legacy-1" in notes and "also score northwind/cobalt-7b" in notes


def test_records_that_the_format_cannot_hold_are_named(sample):
    sample.migrate()
    migrated, run = sample.head(), sample.slot("ask-dialect:acme/breeze-mini:1")["evalRunId"]
    sample.results.override(run, "asked_dialect", 1, reason="It did ask.")
    sample.record("An answer.")
    (added,) = sample.results.list(model="my/agent")
    with pytest.raises(InputError, match=f"(?s){added.id}.*asked_dialect of {run}.*--as-of"):
        sample.export()
    assert not sample.out.exists()
    sample.export(as_of=migrated)
    assert len(records(sample.out, "eval_runs")) == 25


def test_weights_and_optional_criteria_are_refused_by_name(sample, server):
    sample.migrate()
    sample.write({"benchmark.toml": f'[providers.acme]\nbase_url = "{server.url}"\n'})
    rubric = sample.root / "evals/ask-dialect/judge.md"
    heading = r"(## Criterion: asked_dialect.*\n)"
    rubric.write_text(re.sub(heading, r"\1Weight: -2\nOptional: yes\n", rubric.read_text()))
    sample.results.rejudge(only_eval=["unit-answer"])
    with pytest.raises(InputError, match=r"Weights: asked_dialect \(-2\).\n.*n/a: asked_dialect"):
        sample.export()


def test_redacted_originals_are_refused(sample):
    sample.migrate()
    sample.results.redact(text="Which database are you using")
    assert sample.results.verify().ok
    with pytest.raises(InputError, match="redacted"):
        sample.export()


def test_a_run_that_was_not_migrated_is_refused(bench, tmp_path):
    bench.record("An answer.")
    with pytest.raises(InputError, match="covers migrated history"):
        bench.results.export("openeval5", tmp_path / "out")
