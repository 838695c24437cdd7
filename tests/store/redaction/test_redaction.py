import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openeval import InputError
from openeval.core.codec import dumps, loads
from openeval.core.recording.redaction import Mask
from support.bench import Bench
from support.model_server import submits

SECRET = 'hünter2-"xyzzy"/plugh'


def holds(bench, text):
    """Whether any file of the store, or any blob once unpacked, has the text."""
    files = [path.read_bytes() for path in bench.store.parent.rglob("*") if path.is_file()]
    with closing(sqlite3.connect(bench.store)) as db:
        addresses = [address.hex() for (address,) in db.execute("SELECT address FROM blobs")]
    return any(
        text.encode() in data for data in [*files, *map(bench.results.ledger.blob, addresses)]
    )


@pytest.fixture
def leaked(bench, server):
    call = {"id": "c", "function": {"name": "login", "arguments": json.dumps({"password": SECRET})}}
    answer = f"The password is {SECRET}, and then we are done."
    lines = [
        {
            "task_id": "leaky",
            "model": "a/b",
            "messages": [{"role": "assistant", "content": answer, "tool_calls": [call]}],
        },
        {
            "task_id": "clean",
            "model": "a/b",
            "messages": [{"role": "assistant", "content": "we are done"}],
        },
    ]
    bench.settings(server, "")
    code = "def judge(ctx):\n    print(ctx.response.text)\n    cited = [{'kind': 'response', 'quote': 'we are done'}]\n    return {'scores': {'b': {'value': 1, 'reason': 'Ends', 'evidence': cited}}}"
    bench.write(
        {
            "log.jsonl": "\n".join(map(json.dumps, lines)),
            "judge.md": "## Criterion: a — A",
            "judge.py": code,
        }
    )
    server.judge = lambda r: submits(r, 1, 'is hünter2-"xyzzy' if "xyzzy" in r.text else "done")
    bench.results.import_(bench.root / "log.jsonl")
    bench.results.rejudge()
    assert holds(bench, "xyzzy")
    return bench


def test_the_text_and_quotes_of_it_go_and_all_else_stands(leaked):
    before = leaked.results.scores()
    done = leaked.results.redact(SECRET, reason=f"{SECRET} leaked")
    assert not holds(leaked, "xyzzy")
    assert leaked.results.scores().models == before.models
    assert leaked.results.verify(head=before.head).problems == []
    shown = leaked.results.show(*done.eval_runs)
    assert shown.response.text == f"The password is {'*' * len(SECRET)}, and then we are done."
    assert {c.quote for j in shown.judgments for s in j.scores.values() for c in s.evidence} == {
        "is " + "*" * 14,
        "we are done",
    }
    assert json.loads(leaked.results.ledger.blob(shown.native))["task_id"] == "leaky"
    leaked.results.redact("password is")
    assert leaked.results.verify().problems == []


def test_it_holds_when_the_source_comes_again(leaked, tmp_path):
    copy = tmp_path / "copy.bundle"
    leaked.results.export(format="bundle", output=copy)
    with Bench(leaked.root, copy) as other:
        other.results.rejudge(force=True)
    leaked.results.redact(SECRET)
    leaked.results.merge_runs(copy)
    log = leaked.root / "log.jsonl"
    leaked.results.import_(log, model="c/d")
    leaked.results.import_(log, score_fields="task_id", task="other")
    log.write_bytes(log.read_bytes().replace(b"\n", b"\r\n"))
    leaked.results.import_(log)
    leaked.results.import_(log, new=True)
    assert not holds(leaked, "xyzzy")
    assert leaked.results.verify().problems == []


def test_a_redacted_recording_is_rejudged_only_by_force(leaked, server):
    leaked.results.redact(SECRET)
    leaked.edit("judge.md", "— A", "— B")
    server.take()
    assert (leaked.results.rejudge().counts["deferred"], server.take()) == (1, (0, 1))
    assert leaked.results.rejudge(force=True).models[0].percentage == 100


def test_a_redacted_store_can_be_merged_into_another(leaked, tmp_path):
    leaked.results.redact(SECRET)
    with Bench(tmp_path / "other") as other:
        other.record("Mine")
        other.results.merge_runs(leaked.store)
        assert (other.percentages()["a/b"], other.results.verify().problems) == (100, [])


@pytest.mark.parametrize("text", ["leaky", "response", "abc"])
def test_what_cannot_be_erased_is_refused(leaked, text):
    before = leaked.results.scores()
    with pytest.raises(InputError):
        leaked.results.redact(text)
    assert leaked.results.scores() == before


@given(st.text(min_size=1, max_size=6).map("k3y{}z".format), st.text(max_size=4), st.booleans())
def test_every_spelling_is_masked_and_json_stays_json(secret, around, ascii_only):
    mask, text = Mask(secret), f"{around}<{secret}>"
    assert loads(mask.blob(dumps({"text": text})))["text"] == f"{around}<{'*' * len(secret)}>"
    nested = json.dumps(
        [json.dumps(text, ensure_ascii=ascii_only)], indent=1, ensure_ascii=ascii_only
    )
    assert "k3y" not in json.loads(json.loads(mask.blob(nested.encode()))[0])
