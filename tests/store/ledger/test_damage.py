"""Only a logged repair makes a damaged store verify, and a store's file keeps up with its log."""

import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from openeval import StoreError
from support.bench import Bench, wait_until

JUDGE = 'def judge(ctx):\n    return {"scores": {"ok": True}}\n'
CUT = "DELETE FROM events WHERE position = (SELECT max(position) FROM events)"
RECOUNT = "UPDATE meta SET value = value - 1 WHERE name = 'position'"
OLDER = "UPDATE meta SET value = 0 WHERE name = 'projections'"


@pytest.fixture
def overridden(bench):
    first = bench.write({"judge.py": JUDGE}).record("one")
    bench.record("two")
    bench.results.rejudge()
    bench.results.override(first.id, "ok", 0, reason="Cheated")
    return bench


def tamper(bench, *statements):
    guards = ["DROP TRIGGER events_refuse_update", "DROP TRIGGER events_refuse_delete"]
    if "://" in str(bench.store):
        guards = ["DROP TRIGGER events_refuse ON events"]
    bench.execute(*guards, *statements)


@pytest.mark.usefixtures("each_database")
@pytest.mark.parametrize("more", [[], [OLDER], [RECOUNT, OLDER]])
def test_a_cut_log_stops_everything_until_it_is_repaired(overridden, tmp_path, more):
    tamper(overridden, CUT, *more)
    with Bench(overridden.root, overridden.store) as cut, Bench(tmp_path / "other") as other:
        for command in (
            lambda: cut.results.snapshot("s"),
            cut.results.rebuild,
            lambda: cut.results.export("bundle", tmp_path / "x.bundle"),
            lambda: cut.results.export("bundle", tmp_path / "x.bundle", as_of=10),
            lambda: other.results.merge_runs(cut.store),
        ):
            with pytest.raises(StoreError, match="openeval repair"):
                command()
        assert not cut.results.verify().ok and not cut.results.scores().passes(0)
        assert "the override of" in cut.results.repair(reason="Raw SQL").lost[-1]
        report = cut.results.verify()
        assert report.ok and "Raw SQL" in report.losses[0]
        assert (cut.percentages(), cut.results.repair(reason="Again").lost) == (
            {"my/agent": 100},
            [],
        )


def test_a_cut_that_later_events_cover_is_still_a_loss(overridden):
    tamper(overridden, CUT, RECOUNT)
    overridden.results.snapshot("cover")
    with pytest.raises(StoreError, match="the override of"):
        overridden.results.rebuild()
    assert "is logged" in overridden.cli("repair", "--reason", "Cut").stdout
    assert "logged a loss" in overridden.cli("verify").stdout


def test_a_lost_blob_can_be_logged_but_not_merged_away(overridden, tmp_path):
    with Bench(tmp_path / "other") as other:
        other.record("three", eval="else")
        overridden.execute("DELETE FROM blobs WHERE data = CAST('Cheated' AS BLOB)")
        with pytest.raises(StoreError, match="fails `verify`"):
            other.results.merge_runs(overridden.store)
    with pytest.raises(StoreError, match="is missing"):
        overridden.results.log()
    assert "is missing" in overridden.results.repair(reason="Disk").lost[0]
    assert "[This text is lost.]" in [each.reason for each in overridden.results.log()]
    assert overridden.results.verify().ok


def test_an_edited_event_fails_gates_and_cannot_be_repaired(overridden):
    tamper(overridden, "UPDATE events SET actor = 'else' WHERE position = 3")
    assert not overridden.results.scores().passes(0)
    with pytest.raises(StoreError, match="position 3"):
        overridden.results.repair(reason="No")


def test_a_bundle_with_older_projections_is_read_and_not_changed(overridden, tmp_path):
    bundle = tmp_path / "old.bundle"
    overridden.results.export("bundle", bundle)
    with closing(sqlite3.connect(bundle)) as db:
        db.executescript(f"{OLDER}; DELETE FROM states")
    content = bundle.read_bytes()
    with Bench(tmp_path / "other") as other:
        other.write({"judge.py": JUDGE}).record("three", eval="else")
        assert other.results.diff(bundle).models[0].before.percentage == 50
        assert other.results.merge_runs(bundle).events
    assert bundle.read_bytes() == content


def test_a_copy_of_the_file_alone_catches_up(bench, tmp_path):
    bench.record("one")

    def events_in_copy():
        copy = shutil.copy(bench.store, tmp_path / "copy.db")
        with suppress(sqlite3.Error), closing(sqlite3.connect(copy)) as db:
            return db.execute("SELECT count(*) FROM events").fetchone()[0]

    assert wait_until(events_in_copy) == bench.results.scores().position


def test_only_the_results_folder_ignores_itself(bench, tmp_path):
    bench.record("one")
    with Bench(bench.root, tmp_path / "named" / "store.db") as named:
        named.record("one")
    assert list(tmp_path.rglob(".gitignore")) == [bench.root / "results" / ".gitignore"]
