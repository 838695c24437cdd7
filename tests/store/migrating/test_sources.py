"""Sources as they are really found: crashed, damaged, growing, read-only, or from Windows."""

import json
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest
from pytest import approx

from openeval import InputError
from openeval.plugins.openeval_compat import run_folder
from support.bench import wait_until
from support.openeval_stores import (
    Sample,
    contents,
    database,
    edit,
    measure_migration,
    multiply,
    records,
)

ATLAS = "ask-dialect:acme/atlas-2#high:1"


@pytest.fixture
def sample(tmp_path):
    with Sample(tmp_path / "my résumé", 5) as made:
        yield made


def lower_bounds(sample):
    return {each.model: each.bounds.lower for each in sample.results.scores().models}


def as_expected(sample):
    scores = sample.expected[sample.current.name]["scores"]
    return lower_bounds(sample) == approx({s["model"]: s["bounds"]["lower"] for s in scores})


def assert_stranded(sample):
    with pytest.raises(InputError, match="openeval migrate"):
        sample.results.run()


def test_the_command_prints_a_receipt_and_a_second_run_adds_nothing(sample):
    before = contents(sample.current), contents(sample.merged)
    assert_stranded(sample)
    assert "91.7%       91.7%" in sample.cli("migrate", ".").stdout
    stored = sample.execute("SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM blobs)")
    again = sample.json("migrate", "results")["receipts"]
    assert [each["already_migrated"] for each in again] == [True, True]
    assert sample.execute("SELECT (SELECT count(*) FROM events), count(*) FROM blobs") == stored
    assert (contents(sample.current), contents(sample.merged)) == before


def test_a_dry_run_gives_the_receipt_and_writes_nothing(sample):
    before = contents(sample.root)
    rehearsed = sample.migrate(dry_run=True)
    assert contents(sample.root) == before
    sample.migrate(sample.merged)
    head = sample.head()
    assert sample.migrate(sample.current, dry_run=True).receipts == rehearsed.receipts[1:]
    assert sample.head() == head
    assert sample.migrate(sample.current / "runner.db").receipts == rehearsed.receipts[1:]


def test_a_merged_folder_may_come_in_after_its_target(tmp_path, each_database):
    with Sample(tmp_path, 5, each_database) as sample:
        sample.migrate(sample.current)
        (receipt,) = sample.migrate(sample.merged).receipts
        assert receipt.ok and receipt.added == {"eval_runs": 0, "judge_runs": 0}
        assert as_expected(sample) and len(sample.results.list()) == 25


def test_neither_a_merged_nor_a_linked_folder_holds_up_a_run(sample, tmp_path):
    sample.current.symlink_to(sample.current.rename(tmp_path / "on another disk"))
    sample.migrate(sample.current)
    assert len(sample.work()) == 6


def test_rows_that_are_only_in_the_log_of_a_read_only_source(sample, tmp_path):
    crashed, slot = tmp_path / "crashed", sample.slot(ATLAS) | {"judgeRunId": None}
    with closing(sqlite3.connect(sample.current / "runner.db", isolation_level=None)) as db:
        db.execute("UPDATE slots SET value = ? WHERE id = ?", [json.dumps(slot), ATLAS])
        shutil.copytree(sample.current, crashed, symlinks=True)
    for path in (crashed, *crashed.glob("runner.db*")):
        path.chmod(0o555)
    before = contents(crashed)
    assert sample.migrate(crashed).ok
    assert sample.percentages()["acme/atlas-2#high"] is None
    assert contents(crashed) == before and "runner.db-wal" in before
    crashed.chmod(0o755)
    sample.results.export("openeval5", tmp_path / "out")
    assert slot in records(tmp_path / "out", "slots")


def test_a_store_from_windows_is_current(sample):
    planned = {("candidate", "unit-answer"), ("judge", "fix-report")}
    with database(sample.alone().current) as db:
        for table in ("eval_runs", "judge_runs", "evidence_checkpoints", "judge_checks"):
            for row, value in db.execute(f"SELECT rowid, value FROM {table}").fetchall():
                record = json.loads(value, object_hook=from_windows)
                db.execute(f"UPDATE {table} SET value=? WHERE rowid=?", [json.dumps(record), row])
    edit(sample.current, "benchmark_runs", lambda run: run["definition"].update(directory="C:\\b"))
    for path in (sample.root / "evals").rglob("*.*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (sample.root / "evals/fix-report/workspace/report.py").chmod(0o755)
    assert sample.migrate().ok and as_expected(sample)
    assert {each[:2] for each in sample.work()} == planned and len(sample.work()) == 6


def from_windows(record):
    paths = ("directory", "database", "stdout", "stderr")
    return {k: v.replace("/", "\\") if k in paths else v for k, v in record.items()}


@pytest.mark.parametrize(
    ("name", "harm"),
    [("manifest.json", "damaged"), ("events.jsonl", "missing"), ("objects/*", "linked")],
)
def test_a_bad_evidence_file_is_a_gap(sample, tmp_path, name, harm):
    run = sample.alone().slot("fix-report:acme/atlas-2#high:1")["evalRunId"]
    for path in (sample.current / "eval-runs" / run / "evidence").glob(name):
        path.rename(outside := tmp_path / path.name)
        if harm == "damaged":
            path.write_bytes(outside.read_bytes()[:-20])
        elif harm == "linked":
            path.symlink_to(outside)
    (receipt,) = sample.migrate().receipts
    assert not receipt.ok and f"{run}/evidence/{name.strip('*')}" in receipt.gaps[0]
    assert receipt.gaps[0] in sample.results.show(run).gaps
    assert as_expected(sample) and len(sample.results.list()) == 25
    assert sample.results.verify().ok
    if harm == "missing":
        outside.rename(path)
        (gap,) = sample.migrate().receipts[0].gaps
        assert gap.startswith(receipt.gaps[0]) and "only a new store" in gap


def test_a_merge_s_second_copy_stands_in_for_a_lost_file(sample):
    shutil.rmtree(sample.merged / "eval-runs")
    merged, _ = sample.migrate().receipts
    assert any("An intact copy was used" in gap for gap in merged.gaps)
    run = sample.slot("ask-dialect:northwind/cobalt-7b:2")["evalRunId"]
    wanted = sample.expected[sample.current.name]["evalRuns"][run]["response"]
    assert sample.results.show(run).response.text == wanted


def test_a_path_out_of_the_run_is_not_followed(sample):
    run = sample.alone().slot(ATLAS)["evalRunId"]
    (sample.current / "eval-runs" / run / "evidence").rename(sample.root / "outside")
    edit(
        sample.current, "eval_runs", lambda r: r["evidence"].update(directory="../../outside"), run
    )
    assert "leads out of the run folder" in sample.migrate().receipts[0].gaps[0]
    assert sample.results.show(run).response.text == ""


def test_a_changed_snapshot_names_no_point(sample):
    path = sample.alone().current / "maintenance/snapshots/before-rejudge.json"
    path.write_text(path.read_text().replace("93.75", "99.75"))
    (receipt,) = sample.migrate().receipts
    assert receipt.counts["snapshots"] == 0 and "recorded hash" in receipt.gaps[0]


def test_a_grown_source_adds_what_is_new_and_keeps_choices_made_here(sample, tmp_path):
    old = shutil.copytree(sample.alone().current, tmp_path / "old", symlinks=True)
    sample.migrate()
    slot = sample.slot("ask-dialect:acme/breeze-mini:1")
    views = sample.results.show(slot["evalRunId"]).judgments
    (earlier,) = (each.id for each in views if not each.selected)
    sample.results.select(earlier)
    sample.results.override(slot["evalRunId"], "asked_dialect", 1, reason="It did ask.")
    multiply(sample.current, 2)
    (receipt,) = sample.migrate().receipts
    assert receipt.ok and receipt.added == {"eval_runs": 25, "judge_runs": 28}
    assert [each.id for each in sample.results.show(earlier).judgments if each.selected] == [
        earlier
    ]
    assert sample.results.verify().ok
    with pytest.raises(InputError, match="older copy"):
        sample.migrate(old)


def test_a_run_that_was_open_comes_in_and_can_finish_later(sample):
    slot = sample.alone().slot(ATLAS)
    finished = (sample.current / "runner.db").read_bytes()

    def reopen(run):
        run["state"] = "running"
        for key in ("evidence", "session", "metrics", "judgment", "completedAt", "elapsedMs"):
            run.pop(key, None)

    edit(sample.current, "eval_runs", reopen, slot["evalRunId"])
    edit(sample.current, "judge_runs", reopen, slot["judgeRunId"])
    shutil.rmtree(sample.current / "maintenance/snapshots")
    assert sample.migrate().ok
    assert sample.results.show(slot["evalRunId"]).state == "interrupted"
    assert ("candidate", "ask-dialect", "atlas-2#high", 1, None) in sample.work()
    (sample.current / "runner.db").write_bytes(finished)
    assert sample.migrate().ok and as_expected(sample) and len(sample.work()) == 6
    assert sample.migrate().receipts[0].added == {"eval_runs": 0, "judge_runs": 0}


def is_being_written(store):
    with closing(sqlite3.connect(store, timeout=0, isolation_level=None)) as db:
        try:
            db.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False


def test_a_killed_migration_is_finished_by_the_next(sample):
    multiply(sample.current, 2)
    with sample.start("migrate", ".") as process:
        while sample.current.name not in process.stderr.readline():
            assert process.poll() is None
        wait_until(lambda: is_being_written(sample.store))
        process.send_signal(signal.SIGKILL)
    assert_stranded(sample)
    assert sample.migrate().ok and as_expected(sample)
    assert len(sample.results.list()) == 50 and sample.results.verify().ok


@pytest.mark.parametrize("schema", [3, 6])
def test_an_unknown_schema_is_refused_by_name(sample, schema):
    with database(sample.merged) as db:
        db.execute(f"PRAGMA user_version = {schema}")
    with pytest.raises(InputError, match=f"schema {schema}, .* A plugin can add"):
        sample.migrate(sample.merged)
    assert not sample.store.exists()
    report = sample.migrate()
    assert len(report.problems) == len(report.receipts) == 1 and not report.ok


def test_what_is_no_store_gets_one_clear_error(sample):
    with pytest.raises(InputError, match=r"holds no runner\.db"):
        sample.migrate(sample.root / "evals")
    (sample.merged / "runner.db").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match=r"runner\.db cannot be read"):
        sample.migrate(sample.merged)
    edit(sample.current, "eval_runs", dict.clear, records(sample.current, "eval_runs")[20]["id"])
    with pytest.raises(InputError, match="row 21 of eval_runs"):
        sample.migrate(sample.current)
    assert sample.results.runs() == []


def test_large_files_links_and_empty_folders_come_back(tmp_path, monkeypatch):
    monkeypatch.setattr(run_folder, "PART_BYTES", 10)
    source, copy, buffer = tmp_path / "source", tmp_path / "copy", {}
    (source / "empty").mkdir(parents=True)
    (source / "run.sh").write_bytes(bytes(range(256)))
    (source / "run.sh").chmod(0o755)
    (source / "link").symlink_to("../elsewhere")
    put = lambda data: buffer.setdefault(data, str(len(buffer)))  # noqa: E731
    kept = run_folder.RunFolder(source).keep("", put, pytest.fail)
    read = {address: data for data, address in buffer.items()}.get
    run_folder.write_kept(kept, read, copy)
    assert contents(copy) == contents(source) and (copy / "run.sh").stat().st_mode & 0o100
    assert max(map(len, buffer)) <= len("../elsewhere")
    for name in ("../escaped", "link/escaped"):
        with pytest.raises(InputError, match="leads out"):
            run_folder.write_kept({name: "0"}, read, copy)


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_ten_thousand_eval_runs_fit_in_300_mb(tmp_path):
    megabytes, _ = measure_migration(tmp_path, 10_000)
    assert megabytes < 300
