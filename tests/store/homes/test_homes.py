"""Each benchmark on a shared store has its own run, and keeps it wherever its folder goes."""

import shutil

import pytest

import openeval
from openeval.cli.starters import write_benchmark
from openeval.store.homes.finder import RunFinder
from support.bench import Bench

JUDGE = 'def judge(ctx):\n    return {"scores": {"said": True}}\n'


@pytest.fixture
def store(tmp_path):
    return tmp_path / "team.db"


def make(root, server, subject, top=""):
    with Bench(root) as bench:
        bench.settings(server, f'{top}\nmodels = ["local/small"]\nrepetitions = 1')
        cases = f"id,q\n1,{subject}\n2,more {subject}\n"
        files = {f"evals/{subject}/prompt.md": "{{q}}", f"evals/{subject}/cases.csv": cases}
        return bench.write(files | {"judge.py": JUDGE}).root


def run(root, store, **options):
    with openeval.open(root, store=store) as results:
        return results.run(**options).run


def shown(root, store):
    with openeval.open(root, store=store) as results:
        return results.scores().run


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_two_benchmarks_keep_their_runs_through_moves_and_clones(
    each_database, store, tmp_path, server
):
    store = each_database or store
    sql, poem = (make(tmp_path / name / "bench", server, name) for name in ("sql", "poem"))
    first = run(sql, store)
    assert shown(poem, store) is None
    second = run(poem, store)
    assert (server.take(), shown(sql, store), shown(tmp_path, store)) == ((4, 0), first, second)
    assert first != second
    moved = sql.rename(tmp_path / "renamed")
    edit(moved / "benchmark.toml", "models", 'name = "other"\nmodels')
    assert run(moved, store) == first
    clone = shutil.copytree(moved, tmp_path / "clone")
    edit(clone / "judge.py", "True", "False")
    assert (run(clone, store), run(poem, store), server.take()) == (first, second, (0, 0))


def test_copies_of_the_starter_are_two_benchmarks(store, tmp_path):
    folders = [tmp_path / "a", tmp_path / "b"]
    for each in folders:
        write_benchmark(each)
    first = run(folders[0], store)
    assert shown(folders[1], store) == first
    second = run(folders[1], store)
    assert [shown(each, store) for each in folders] == [first, second]
    assert first != second == run(folders[1].rename(tmp_path / "c"), store)


def test_a_bundle_serves_a_checkout_whatever_it_has_edited(store, tmp_path, server):
    sql, poem = (make(tmp_path / name, server, name) for name in ("sql", "poem"))
    first, _ = run(sql, store), run(poem, store)
    with openeval.open(sql, store=store) as results:
        results.export("bundle", tmp_path / "main.bundle")
    checkout = shutil.copytree(sql, tmp_path / "checkout")
    edit(
        checkout / "benchmark.toml",
        'models = ["local/small"]',
        'name = "x"\nmodels = ["local/big"]',
    )
    assert (
        run(checkout, tmp_path / "main.bundle")
        == first
        == shown(checkout, tmp_path / "main.bundle")
    )


def test_a_bundle_whose_first_definition_was_reverted_is_still_the_folders(tmp_path, server):
    root, bundle = tmp_path / "sql", tmp_path / "early.bundle"
    with Bench(root) as bench:
        bench.record("Hi")
        unjudged = bench.results.scores().position
        bench.write({"judge.py": JUDGE}).results.rejudge()
        bench.results.revert(unjudged)
        bench.results.export("bundle", bundle)
        first = bench.results.scores().run
    assert shown(make(root, server, "sql"), bundle) == first is not None


@pytest.mark.parametrize("command", ["scores", "list"])
def test_a_store_of_other_benchmarks_is_not_called_empty(store, tmp_path, server, command):
    sql, poem = (make(tmp_path / name, server, name) for name in ("sql", "poem"))
    run(sql, store)
    with Bench(poem) as bench:
        said = bench.cli(command, "--store", store).stderr
    assert "holds no results of this benchmark" in " ".join(said.split())


def test_runs_without_a_home_are_told_by_their_definitions(store, tmp_path, server, monkeypatch):
    sql, poem, third = (make(tmp_path / name, server, name) for name in ("sql", "poem", "third"))
    with monkeypatch.context() as released:
        released.setattr(RunFinder, "home", lambda _: [])
        first, second = run(sql, store), run(poem, store, new=True)
    server.take()
    assert shown(third, store) is None
    checkout = shutil.copytree(sql, tmp_path / "checkout")
    edit(checkout / "benchmark.toml", "local/small", "local/big")
    assert shown(checkout, store) == first
    assert (run(sql, store), run(poem, store), server.take()) == (first, second, (0, 0))


def test_benchmarks_that_shared_a_run_part_at_no_cost(store, tmp_path, server, monkeypatch):
    sql, poem = (make(tmp_path / name, server, name) for name in ("sql", "poem"))
    with monkeypatch.context() as released, openeval.open(sql, store=store) as results:
        released.setattr(RunFinder, "home", lambda _: [])
        shared = results.run().run
        results.override(results.list()[0].id, "said", 0, reason="No")
        with openeval.open(poem, store=store, run=shared) as other:
            other.run()
    server.take()
    with openeval.open(sql, store=store) as results:
        report = results.run()
        assert (report.models[0].percentage, results.verify().ok) == (50, True)
    assert (run(poem, store), server.take()) == (shared, (0, 0))
    assert shown(sql, store) == report.run != shared
