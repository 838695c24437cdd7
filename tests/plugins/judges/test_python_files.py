"""A judge.py sees what plain Python would see, and a change to that rejudges."""

import sqlite3
from contextlib import closing

import pytest

from support.plugins import Site

HEAD = "import glob, importlib, os, subprocess, sys\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"


def judge(expression, top=""):
    return f"{HEAD}{top}\ndef judge(ctx):\n    name = ctx.response.text\n    return {{'scores': {{'ok': bool({expression})}}}}\n"


def score(bench):
    report = bench.results.rejudge()
    assert [item.reason for item in report.work if item.action == "failed"] == []
    return report.models[0].percentage


@pytest.mark.parametrize(
    ("expression", "file"),
    [
        ("any('yes' in f.read_text() for f in HERE.glob('ban_*.txt'))", "ban_en.txt"),
        ("any('yes' in open(f).read() for f in glob.glob('w*/**/*.md', recursive=True))", "words/a/b.md"),
        ("os.path.exists(f'answers/{name}.txt') and 'yes' in open(f'answers/{name}.txt').read()", "answers/t.txt"),
        ("any(e.is_file() and e.name == name and 'yes' in open(e).read() for e in os.scandir())", "t"),
        ("(p := HERE.resolve().parent / f'{name}-data' / name).is_file() and 'yes' in p.read_text()", "../t-data/t"),
        ("(p := Path(f'.{name}rc')).exists() and 'yes' in p.read_text()", ".trc"),
        ("importlib.util.find_spec(f'{name}_check') and importlib.import_module(f'{name}_check').SAYS == 'yes'", "t_check.py"),
    ],
)  # fmt: skip
def test_adding_editing_and_removing_what_it_looks_for_rejudges(bench, expression, file):
    bench.write({"judge.py": judge(expression, "import importlib.util")}).record("t")
    assert score(bench) == 0
    assert score(bench.write({file: "SAYS = 'yes'"})) == 100
    assert bench.results.plan().work == []
    assert score(bench.write({file: "SAYS = 'no'"})) == 0
    assert bench.write({file: "SAYS = 'yes'"}).results.plan().counts["judge"] == 0
    (bench.root / file).unlink()
    assert bench.results.rejudge().models[0].percentage == 0


def test_unread_files_neither_rejudge_nor_enter_the_store(bench):
    bench.write(
        {"judge.py": judge("open(f'{name}.txt').read()"), "t.txt": "read-me", "other.txt": "left"}
    )
    bench.record("t")
    assert score(bench) == 100
    assert bench.write({"other.txt": "edited", "new.txt": ""}).results.plan().work == []
    assert bench.write({"t.txt": ""}).results.plan().work[0].reason == "the file t.txt changed"
    with bench.results.ledger.read() as reader:
        assert not any(b"read-me" in data or b"left" in data for _, data in reader.blobs.scan())
    assert bench.results.verify().ok


def test_a_program_that_it_starts_gets_the_files_that_it_names(bench):
    bench.write(
        {"judge.py": judge("not subprocess.run(f'grep -rq yes {name}s', shell=True).returncode")}
    )
    bench.write({"ts/deep/a": "yes"}).record("t")
    assert (score(bench), score(bench.write({"ts/deep/a": "no"}))) == (100, 0)


def test_a_script_gets_what_it_names_but_not_the_store(bench):
    script = 'mkdir -p results/; . "$PWD/lib/more.sh"; [ "$(cat gold/$1.txt)" = yes ]'
    files = {"check.sh": script, "lib/more.sh": "ls check.sh", "gold/t.txt": "yes"}
    bench.write({"judge.py": judge("not subprocess.call(['sh', '-e', 'check.sh', name])")} | files)
    bench.record("t")
    assert (score(bench), bench.results.plan().work) == (100, [])
    assert score(bench.write({"gold/t.txt": "no"})) == 0


def test_a_forked_child_sees_what_its_parent_would(bench):
    top = """import multiprocessing
def check(name):
    assert open(f"{name}.txt").read() == "yes"
    os.getcwd = None
    os.path.exists("anything")
def passes(name):
    child = multiprocessing.get_context("fork").Process(target=check, args=[name])
    child.start(), child.join()
    return child.exitcode == 0"""
    bench.write({"judge.py": judge("passes(name)", top), "t.txt": "yes"}).record("t")
    assert (score(bench), score(bench.write({"t.txt": "no"}))) == (100, 0)


def test_every_judge_follows_what_a_shared_helper_loaded(bench, tmp_path, monkeypatch):
    site = Site(tmp_path / "library", monkeypatch).folder
    (key := site / "key.txt").write_text("t")
    (site / "grading.py").write_text(f"KEY = open({str(key)!r}).read()")
    for name in "abc":
        code = judge("name == grading.KEY", f"import grading\n{name} = 1")
        bench.write({f"evals/{name}/judge.py": code}).record("t", eval=name)
    assert score(bench.write({"benchmark.toml": "concurrency = 1"})) == 100
    key.write_text("other")
    assert score(bench) == 0


def test_a_database_elsewhere_counts_unless_the_judge_writes_to_it(bench, tmp_path):
    gold, log = (str(tmp_path / name) for name in ("gold.db", "log.db"))
    top = "import sqlite3\nask = lambda file, sql: sqlite3.connect(file, isolation_level=None).execute(sql).fetchall()"
    asks = f"ask({log!r}, 'INSERT INTO t VALUES (1)') or ask({gold!r}, 'SELECT * FROM t')"
    bench.write({"judge.py": judge(asks, top)}).record("t")
    for sql, expected in [("CREATE TABLE t(x)", 0), ("INSERT INTO t VALUES (1)", 100)]:
        for file in (gold, log):
            with closing(sqlite3.connect(file, isolation_level=None)) as db:
                db.execute(sql)
        assert (score(bench), bench.results.plan().work) == (expected, [])


def test_a_database_counts_under_its_uri_too(bench, tmp_path):
    gold = tmp_path / "the answers.db"
    asks = f"sqlite3.connect({gold.as_uri()!r}, uri=True).execute('SELECT * FROM t').fetchall()"
    bench.write({"judge.py": judge(asks, "import sqlite3")}).record("t")
    for sql, expected in [("CREATE TABLE t(x)", 0), ("INSERT INTO t VALUES (1)", 100)]:
        with closing(sqlite3.connect(gold, isolation_level=None)) as db:
            db.execute(sql)
        assert score(bench) == expected


def test_what_its_program_writes_elsewhere_is_no_input(bench, tmp_path):
    report = str(tmp_path / "report.txt")
    asks = f"not os.system(f'echo {{name}} > {report}') and open({report!r}).read()"
    bench.write({"judge.py": judge(asks)}).record("t")
    bench.record("u")
    assert (score(bench), bench.results.plan().work) == (100, [])


@pytest.mark.parametrize(("mode", "loads"), [("a", 1), ("w", 3)])
def test_a_log_costs_no_reload_and_a_reload_may_set_things_up_again(bench, tmp_path, mode, loads):
    count = tmp_path / "loads.txt"
    top = f"import multiprocessing\nmultiprocessing.set_start_method('fork')\nopen({str(count)!r}, 'a').write('x')"
    code = judge(f"open('judge.log', {mode!r}).write(name)", top)
    bench.write({"judge.py": code, "benchmark.toml": "concurrency = 1"})
    for answer in "abc":
        bench.record(answer)
    assert (score(bench), len(count.read_text())) == (100, loads)


def test_a_variable_that_it_names_rejudges_unless_it_is_a_key(bench, monkeypatch):
    asks = "os.getenv('MY_API_KEY') and os.environ['PATH'] and os.environ.get('WANTED') == name"
    monkeypatch.setenv("MY_API_KEY", "first-0123456789")
    bench.write({"judge.py": judge(asks)}).record("t")
    assert score(bench) == 0
    monkeypatch.setenv("WANTED", "t")
    assert score(bench) == 100
    monkeypatch.setenv("MY_API_KEY", "second-0123456789")
    monkeypatch.setenv("PATH", "/nowhere", prepend=":")
    assert bench.write({".env": "MY_API_KEY=third\nOTHER=1"}).results.plan().work == []
    (item,) = bench.write({".env": "WANTED=u"}).results.plan().work
    assert item.reason == "a variable that it names changed"


def test_the_users_own_code_and_data_count_wherever_they_are(bench, tmp_path, monkeypatch):
    site = Site(tmp_path / "library", monkeypatch).folder
    (site / "mine").mkdir()
    (site / "mine" / "__init__.py").write_text("from .rules import ok\n")
    (rules := site / "mine" / "rules.py").write_text("def ok(): return False\n")
    (words := tmp_path / "words.txt").write_text("yes")
    bench.write(
        {"judge.py": judge(f"mine.ok() and open({str(words)!r}).read()", "import mine")}
    ).record("t")
    assert score(bench) == 0
    rules.write_text("def ok(): return True\n")
    assert score(bench) == 100
    rules.write_text("# Why.\ndef ok(): return True\n")
    assert bench.results.plan().work == []
    words.write_text("")
    assert score(bench) == 0


@pytest.mark.parametrize(
    ("top", "connect"),
    [
        ("", "sqlite3.connect('shop.db', isolation_level=None)"),
        ("db = sqlite3.connect('shop.db')", "db"),
        ("db = sqlite3.connect(':memory:')\nsqlite3.connect('shop.db').backup(db)", "db"),
        ("from functools import cache\ndb = cache(lambda: sqlite3.connect('shop' + '.db', isolation_level=None))", "db()"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_every_judgment_starts_from_the_stored_files(bench, top, connect, journal):
    with closing(sqlite3.connect(bench.root / "shop.db")) as db:
        db.execute(f"PRAGMA journal_mode = {journal}")
        db.executescript("CREATE TABLE t(x); INSERT INTO t VALUES (1), (2)")
    before = (bench.root / "shop.db").read_bytes()
    rows = f"{connect}.execute(name).fetchall() == [(2,)]"
    left = "not os.path.exists('left') and open('left', 'w')"
    bench.write({"judge.py": judge(f"{rows} and {left}", f"import sqlite3\n{top}")})
    for model, query in zip(
        "abcd", ["DELETE FROM t", *["SELECT count(*) FROM t"] * 3], strict=True
    ):
        bench.record(query, model=f"{model}/m")
    bench.results.rejudge(concurrency=1)
    assert bench.percentages() == {"a/m": 0, "b/m": 100, "c/m": 100, "d/m": 100}
    assert (bench.root / "shop.db").read_bytes() == before and not (bench.root / "left").exists()


def test_judges_that_share_a_file_share_one_copy(bench):
    code = "import os\ndef judge(ctx):\n    return {'at': os.path.realpath('../../data.bin'), 'size': os.path.getsize('../../data.bin')}"
    bench.write({"data.bin": "12345"} | {f"evals/{name}/judge.py": code for name in "abc"})
    runs = [bench.record("x", eval=name) for name in "abc"]
    bench.results.rejudge(concurrency=1)
    outputs = [bench.results.show(run.id).judgments[0].output for run in runs]
    assert outputs[0]["size"] == 5 and outputs == outputs[:1] * 3


def test_many_files_are_kept_as_their_folder(bench):
    top = "ALL = [open(f'{chr(100)}/{n}').read() for n in range(300)]"
    bench.write({"judge.py": judge("all(ALL)", top)} | {f"d/{n}": "x" for n in range(300)}).record(
        "t"
    )
    assert (score(bench), bench.results.plan().work) == (100, [])
    assert bench.write({"d/299": ""}).results.plan().work[0].reason == "the folder d changed"
    assert score(bench) == 0


def test_a_revert_sets_a_file_that_was_read_aside_until_it_is_edited(bench):
    bench.write({"judge.py": judge("open(f'{name}.txt').read() == 'yes'"), "t.txt": "yes"}).record(
        "t"
    )
    point = bench.results.rejudge().position
    assert score(bench.write({"t.txt": "no"})) == 0
    bench.results.revert(point)
    assert (score(bench), score(bench.write({"t.txt": "never"}))) == (100, 0)


@pytest.mark.parametrize(
    ("expression", "rejudged"),
    [("ctx.data['t'].pop() == 2", 0), ("ctx.data.get('NEW', ctx.data.t)", 2), ("dict(ctx.data)", 2), ("f'{ctx.data}'", 2)],
)  # fmt: skip
def test_a_new_column_matters_only_if_it_could_have_been_read(bench, expression, rejudged):
    bench.write({"judge.py": judge(expression), "evals/e/cases.jsonl": '{"id": "a", "t": [1, 2]}'})
    for model in ("a/m", "b/m"):
        bench.record("x", eval="e/a", model=model)
    bench.results.rejudge()
    assert bench.percentages() == {"a/m": 100, "b/m": 100}
    for row, count in (
        ('"t": [1, 2], "new": 0', rejudged),
        ('"t": [1, 2.0]', 2),
        ('"t": [true, 2]', 2),
    ):
        bench.write({"evals/e/cases.jsonl": f'{{"id": "a", {row}}}'})
        assert bench.results.plan().counts["judge"] == count
