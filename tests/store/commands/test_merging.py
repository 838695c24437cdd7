import shutil

import pytest

import openeval
from openeval import InputError
from support.bench import Bench


@pytest.mark.usefixtures("each_database")
def test_a_run_of_the_same_store_fills_empty_slots(sql, server):
    first = sql.results.run(only_eval="ask").run
    second = sql.results.run(new=True, model="local/big").run
    sql.results.override(sql.results.list(model="local/big")[0].id, "asked", 0, reason="No")
    kept = [run.id for run in sql.results.list(eval="ask", model="local/small")]
    sql.results.run_name = first
    assert sql.results.merge_runs(second).events > 0 == sql.results.merge_runs(second).events
    sql.results.run_name = None
    assert (sql.results.scores().run, sql.percentages()) == (
        first,
        {"local/small": 100, "local/big": 87.5},
    )
    assert not any(sql.results.show(run).selected for run in kept)
    server.take()
    assert (sql.results.run().work, server.take(), sql.results.verify().ok) == ([], (0, 0), True)
    sql.results.run_name = second
    with pytest.raises(InputError, match="was merged into"):
        sql.results.run()


def test_another_store_merges_once_and_mixes_no_versions(sql, server, tmp_path):
    with Bench(shutil.copytree(sql.root, tmp_path / "theirs")) as theirs:
        theirs.edit("benchmark.toml", "small", "big")
        theirs.edit("evals/bind/judge.md", "Pass", "STRICT")
        theirs.results.run()
    sql.results.run()
    assert (
        sql.results.merge_runs(theirs.store).events
        > 0
        == sql.results.merge_runs(theirs.root).events
    )
    assert str(sql.results.scores().models[1]) == "50.0–100.0%"
    server.take()
    sql.results.run()
    assert (sql.percentages()["local/big"], server.take(), sql.results.verify().ok) == (
        100,
        (0, 2),
        True,
    )


def test_an_empty_store_becomes_an_exact_copy(sql, tmp_path):
    report = sql.results.run()
    with Bench(tmp_path / "empty") as empty:
        assert empty.results.merge_runs(sql.store).head == report.head
        assert empty.results.verify().ok
        assert not empty.results.diff(sql.store).models[0].parts


def test_overrides_that_differ_are_conflicts_and_the_rest_keep_their_actor(sql, tmp_path):
    sql.results.run()
    differing, lifted, new = (run.id for run in sql.results.list()[:3])
    sql.results.override(lifted, "asked", 0, reason="Shared")
    sql.results.export("bundle", tmp_path / "theirs.db")
    sql.results.override(differing, "asked", 0, reason="No")
    with openeval.open(sql.root, store=tmp_path / "theirs.db", actor="ada") as theirs:
        theirs.override(differing, "asked", 0.5, reason="Half")
        theirs.override(lifted, "asked", lift=True)
        theirs.override(new, "bound", 0, reason="Unbound")
    said = sql.cli("merge-runs", tmp_path / "theirs.db", code=1).stderr
    assert f"{lifted} asked: here tester set 0, there ada lifted" in said and differing in said
    assert [(o.actor, o.reason) for o in sql.results.show(new).overrides] == [("ada", "Unbound")]
    assert sql.results.show(differing).scores["asked"] == 0


@pytest.mark.parametrize("place", ["this store", "another"])
def test_a_merge_tells_of_the_faults_that_it_leaves_behind(bench, tmp_path, place):
    first = bench.record("Yes.", model="our/agent") and bench.results.scores().run
    line = '{"task": "t", "model": "m/x", "messages": [{"role": "assistant", "content": "Hi"}]}'
    with Bench(tmp_path / "theirs") as theirs:
        holder = bench if place == "this store" else theirs
        holder.write({"a.jsonl": f"{line}\n{{broken\n{line}\n"})
        second = holder.results.import_(holder.root / "a.jsonl", new=True).run
        assert holder.results.scores().faults
    source = second if holder is bench else theirs.store
    assert "a.jsonl:2" in bench.cli("merge-runs", source, "--run", first).stderr


def test_a_source_run_is_refused_where_it_has_no_meaning(bench):
    bench.record("Yes.")
    with pytest.raises(InputError, match="--source-run"):
        bench.results.merge_runs("run_1", source_run="run_2")
