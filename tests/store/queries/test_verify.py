"""Tampering by raw SQL fails `verify`."""

import sqlite3
from contextlib import closing

import pytest

from openeval import StoreError
from support.agents import sandbox_settings
from support.bench import Bench

JUDGE = """def judge(ctx):
    evidence = [{"kind": "response", "quote": ctx.response.text[:6]}]
    return {"scores": {"good": {"value": "good" in ctx.response.text, "reason": "Read", "evidence": evidence}}}
"""


@pytest.fixture
def filled(bench):
    bench.write({"judge.py": JUDGE})
    bench.record("a good answer")
    bench.record("a poor answer")
    bench.results.rejudge()
    return bench


def tamper(bench, script):
    with closing(sqlite3.connect(bench.store)) as db:
        db.executescript(
            f"DROP TRIGGER events_refuse_update; DROP TRIGGER events_refuse_delete; {script}"
        )


def test_an_untouched_store_verifies(filled):
    head = filled.results.scores().head
    filled.results.snapshot("later")
    report = filled.results.verify(head=head[:32].upper())
    assert (report.ok, report.citations, report.head_position) == (True, 2, report.position - 1)


@pytest.mark.parametrize(
    ("script", "check", "position"),
    [
        ("UPDATE events SET actor = 'else' WHERE position = 3", "chain", 3),
        ("UPDATE events SET payload = CAST(replace(payload, 'task', 'tusk') AS BLOB) WHERE position = 4", "chain", 4),
        ("UPDATE events SET payload = 'text' WHERE position = 4", "chain", 4),
        ("DELETE FROM events WHERE position = 4", "chain", 4),
        ("UPDATE events SET position = -(7 - position) WHERE position IN (3, 4); UPDATE events SET position = abs(position)", "chain", 3),
        ("DELETE FROM events WHERE position = 11", "chain", 11),
        ("DELETE FROM events WHERE position > 5; UPDATE meta SET value = 5 WHERE name = 'position'", "projection", 6),
        ("UPDATE blobs SET data = CAST(data || 'x' AS BLOB) WHERE rowid = 1", "blob", 2),
        ("UPDATE blobs SET codec = 'raw', data = 'text' WHERE rowid = 1", "blob", 2),
        ("DELETE FROM blobs WHERE rowid = 1", "blob", 2),
        ("UPDATE states SET value = CAST(replace(value, '[2,2,0,1', '[2,2,0,2') AS BLOB) WHERE kind = 'cell'", "projection", 10),
        ("DELETE FROM past_states WHERE kind = 'cell'", "projection", 5),
    ],
)  # fmt: skip
def test_tampering_is_found_at_its_position(filled, script, check, position):
    tamper(filled, script)
    report = filled.results.verify()
    assert (report.ok, report.problems[0].check, report.first_bad_position) == (
        False,
        check,
        position,
    )


def test_rebuild_mends_a_projection_but_hides_no_lost_event(filled):
    tamper(filled, "DELETE FROM states WHERE kind = 'cell'")
    assert "FAILED at position" in filled.cli("verify", code=1).stdout
    filled.results.rebuild()
    assert (filled.results.verify().ok, filled.percentages()) == (True, {"my/agent": 50})
    with closing(sqlite3.connect(filled.store)) as db:
        db.executescript("DELETE FROM events WHERE position > 9")
    with pytest.raises(StoreError, match="position 10"):
        filled.results.rebuild()


def test_only_a_published_head_shows_a_store_that_was_remade(filled, tmp_path):
    head, earlier = filled.results.scores().head, tmp_path / "earlier.bundle"
    filled.results.export(format="bundle", output=earlier, as_of=9)
    with Bench(tmp_path / "other", earlier) as other:
        assert other.results.verify().ok
        assert [each.check for each in other.results.verify(head=head).problems] == ["head"]


def test_another_machine_can_verify_and_rejudge_a_bundle(filled, tmp_path):
    bundle = tmp_path / "out" / "all.bundle"
    bundle.parent.mkdir()
    filled.results.export(format="bundle", output=bundle)
    assert list(bundle.parent.iterdir()) == [bundle]
    with Bench(tmp_path / "other", bundle) as other:
        assert other.results.verify(head=filled.results.scores().head).ok
        assert other.results.checkout().written == ["judge.py"]
        other.edit("judge.py", '"good" in', '"answer" in')
        assert other.results.rejudge().models[0].percentage == 100


def test_a_bundle_of_own_runs_is_rejudged_with_or_without_its_files(sql, server, tmp_path):
    agent = f'[candidate]\nagent = "tools"\n{sandbox_settings("bubblewrap")}\n[judge]'
    sql.edit("benchmark.toml", "[judge]", agent)
    sql.write({"evals/ask/workspace/.hidden": "x", "evals/ask/workspace/run.sh": "true"})
    (sql.root / "evals/ask/workspace/run.sh").chmod(0o755)
    (sql.root / "evals/ask/workspace/link").symlink_to("/etc")
    sql.results.run()
    sql.results.export(format="bundle", output=tmp_path / "all.bundle")
    with Bench(tmp_path / "whole", tmp_path / "all.bundle") as whole:
        assert (whole.results.checkout().skipped, whole.results.plan().work) == ([], [])
    with Bench(tmp_path / "bare", tmp_path / "all.bundle") as bare:
        report = bare.write({"judge.py": JUDGE}).results.rejudge()
        assert (report.counts["judge"], report.models[0].percentage) == (4, 0)
