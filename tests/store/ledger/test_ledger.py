import sqlite3

import psycopg
import pytest

from openeval import StoreError
from openeval.core.events.payloads import GENESIS, chain_hash
from support.bench import Bench

JUDGE = 'def judge(ctx):\n    return {"scores": {"long": len(ctx.response.text) / 10}}\n'

pytestmark = pytest.mark.usefixtures("each_database")


@pytest.fixture
def filled(bench):
    bench.write({"judge.py": JUDGE})
    for answer in ("a", "bbb", "ccccccc"):
        bench.record(answer)
    bench.results.rejudge()
    return bench


def test_reading_creates_no_store(bench):
    assert (bench.results.scores().models, bench.results.list(), bench.results.log()) == (
        [],
        [],
        [],
    )
    assert not bench.results.ledger.exists() and not any(bench.root.iterdir())


@pytest.mark.parametrize("change", ["UPDATE events SET actor = 'x'", "DELETE FROM events"])
def test_the_database_refuses_changes_to_events(filled, change):
    with pytest.raises((sqlite3.IntegrityError, psycopg.IntegrityError), match="append-only"):
        filled.execute(change)


def test_the_chain_covers_the_stored_bytes(filled):
    link, time = GENESIS, 0
    for number, (*header, payload, stored) in enumerate(
        filled.execute("SELECT * FROM events ORDER BY position"), 1
    ):
        link = chain_hash(link, header, payload)
        assert (header[0], stored) == (number, link)
        assert header[6] >= time
        time = header[6]
    assert filled.results.scores().head == link.hex()


def test_events_hold_no_free_text(filled):
    assert not any(
        b"ccccccc" in payload for (payload,) in filled.execute("SELECT payload FROM events")
    )


def test_a_new_projection_version_rebuilds_to_the_same_answer(filled):
    tables = "SELECT * FROM states UNION ALL SELECT run, kind, key, until, value FROM past_states ORDER BY 1, 2, 3, 4"
    live, card = filled.execute(tables), filled.results.scores()
    filled.execute("DELETE FROM states", "UPDATE meta SET value = 0 WHERE name = 'projections'")
    with Bench(filled.root, filled.store) as again:
        assert again.results.scores() == card
    assert filled.execute(tables) == live


def test_scores_read_no_recording(filled):
    address = filled.results.show(filled.results.list()[0].id).recording
    literal = f"x'{address}'" if filled.results.ledger.backend.path else f"'\\x{address}'"
    filled.execute(f"UPDATE blobs SET data = address WHERE address = {literal}")
    assert filled.percentages() == {"my/agent": pytest.approx(110 / 3)}
    with pytest.raises(StoreError, match="damaged"):
        filled.results.show(filled.results.list()[0].id)


def test_a_newer_store_is_refused_by_name(filled):
    filled.execute("UPDATE meta SET value = 7 WHERE name = 'store_format'")
    with (
        Bench(filled.root, filled.store) as again,
        pytest.raises(StoreError, match="store format 7"),
    ):
        again.results.scores()


def test_odd_text_survives(bench):
    text = "a\ud800 \0 \u2028 \x1b[2J"
    bench.write({"judge.py": 'def judge(ctx):\n    q = ctx.response.text\n    return {"scores": {"a": {"value": 1, "reason": q, "evidence": [{"kind": "response", "quote": q}]}}}'})  # fmt: skip
    run = bench.record(text, eval="odd\0id", data={"n": 10**30})
    bench.results.rejudge()
    shown = bench.results.show(run.id)
    score = shown.judgments[0].scores["a"]
    assert (shown.response.text, score.reason, score.evidence[0].quote) == (text, text, text)
    assert shown.data == {"n": 10**30}
    assert "\x1b" not in bench.cli("show", run.id).stdout
    assert bench.json("show", run.id)["response"]["text"] == text
