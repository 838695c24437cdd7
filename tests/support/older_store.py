"""Writes a small run folder of OpenEval's schema 4, with made-up content."""

import json
import sqlite3
from contextlib import closing
from hashlib import sha256

from openeval.plugins.openeval_compat.hashing import js_fingerprint

RUN, MODEL, JUDGE_MODEL, EVAL = "benchmark_older", "acme/first", "acme/grader", "greet"
PROMPT = "Greet the reader."
RUBRIC = "# Greeting\n\n## Metric: greets — Says hello\n\nPass if it says hello.\n"
METRICS = [{"id": "greets", "name": "Says hello"}]
ANSWERS = ("Hello, reader 👋", "Goodbye.")
TIME = "2026-01-05T09:00:00.000Z"
SETTINGS = f"""models = ["{MODEL}"]
repetitions = {len(ANSWERS)}
candidate = {{ agent = "opencode", timeout_s = 60 }}
judge = {{ model = "{JUDGE_MODEL}" }}
providers.acme.base_url = "http://127.0.0.1:9/v1"
"""
"""The `benchmark.toml` under which its work is current."""
_SOURCE_HASH = js_fingerprint({"settings": {}, "source": []})
_COLUMNS = {
    "benchmark_runs": ["id"],
    "revisions": [],
    "slots": ["id"],
    "eval_runs": ["id", "state"],
    "judge_runs": ["id", "state"],
    "events": ["execution_id", "sequence"],
    "evidence_checkpoints": ["id", "eval_run_id"],
    "judge_checks": ["id", "judge_run_id", "state"],
}


def write_run_folder(folder):
    """One eval, model and rubric, with a judged repetition for each of `ANSWERS`."""
    folder.mkdir(parents=True)
    records = [("benchmark_runs", _benchmark()), ("revisions", _benchmark())]
    for repetition, answer in enumerate(ANSWERS, 1):
        run = _eval_run(folder, repetition, answer)
        judged = _judge_run(run, repetition, answer)
        slot = {"id": run["slotId"], "evalId": EVAL, "model": MODEL, "repetition": repetition}
        slot |= {"active": True, "evalRunId": run["id"], "judgeRunId": judged["id"]}
        records += [("eval_runs", run), ("judge_runs", judged), ("slots", slot)]
    with closing(sqlite3.connect(folder / "runner.db")) as db, db:
        db.executescript("PRAGMA application_id = 0x4F455632; PRAGMA user_version = 4")
        for table, columns in _COLUMNS.items():
            db.execute(f"CREATE TABLE {table} ({', '.join([*columns, 'value'])})")
        for table, record in records:
            row = [*(record[each] for each in _COLUMNS[table]), json.dumps(record)]
            db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    return folder


def _benchmark():
    task = {"id": EVAL, "name": "Greeting", "prompt": PROMPT, "judge": RUBRIC, "metrics": METRICS}
    definition = {
        "name": "greetings",
        "models": [MODEL],
        "evals": [task | {"settings": {}, "sourceHash": _SOURCE_HASH}],
        "repetitions": len(ANSWERS),
        "candidate": {"timeoutMs": 60_000},
        "judge": {"model": JUDGE_MODEL, "timeoutMs": 60_000},
        "container": {"engine": "docker", "image": "openeval-runtime:1"},
    }
    return {"id": RUN, "createdAt": TIME, "updatedAt": TIME, "definition": definition}


def _eval_run(folder, repetition, answer):
    name = f"eval_older{repetition}"
    said = {"sessionID": "ses_1", "assistantMessageID": "msg_1", "ordinal": 0, "text": answer}
    event = {"id": "evt_1", "created": 0, "type": "session.text.ended", "data": said}
    log = json.dumps({"sequence": 1, "time": TIME, "event": event}).encode() + b"\n"
    manifest = {"prompt": PROMPT, "response": {"text": answer}, "tools": []}
    manifest |= {"coverage": "recorded-session", "events": {"sha256": sha256(log).hexdigest()}}
    directory, written = f"eval-runs/{name}/evidence", json.dumps(manifest).encode()
    (folder / directory).mkdir(parents=True)
    (folder / directory / "events.jsonl").write_bytes(log)
    (folder / directory / "manifest.json").write_bytes(written)
    given = {"evalId": EVAL, "model": MODEL, "repetition": repetition, "prompt": PROMPT}
    return _execution(name, given | {"sourceHash": _SOURCE_HASH, "timeoutMs": 60_000}) | {
        "slotId": f"{EVAL}:{MODEL}:{repetition}",
        "evidence": {"directory": directory, "hash": sha256(written).hexdigest()},
    }


def _judge_run(run, repetition, answer):
    given = {"evalRunId": run["id"], "evidence": run["evidence"], "model": JUDGE_MODEL}
    score = {"id": "greets", "value": int("Hello" in answer), "reason": "It is as quoted."}
    score["evidence"] = [{"kind": "response", "quote": answer}]
    judged = _execution(f"judge_older{repetition}", given | {"rubric": RUBRIC, "metrics": METRICS})
    return judged | {"judgment": {"metrics": [score]}}


def _execution(name, given):
    return {"id": name, "input": given, "state": "completed", "startedAt": TIME, "elapsedMs": 900}
