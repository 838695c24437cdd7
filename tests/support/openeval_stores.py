"""OpenEval's sample stores, and ways to change a copy of one as OpenEval or an accident would."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from hashlib import sha256

from openeval.plugins.openeval_compat.hashing import js_fingerprint
from support.bench import Bench
from support.needs import shared


class Sample(Bench):
    """The benchmark of one schema. `current` is the run folder that `merged` was merged into."""

    def __init__(self, folder, schema, store=None):
        archive = shared(f"fixtures/openeval/schema{schema}.tar.gz")
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-xzof", archive, "-C", folder], check=True)  # tarfile is slow.
        super().__init__(folder / "bench", store)
        self.current, self.merged = sorted((self.root / "results").iterdir())
        expected = shared(f"fixtures/openeval/schema{schema}.expected.json").read_text()
        self.expected = {
            name.split("/")[-1]: run for name, run in json.loads(expected)["runs"].items()
        }

    def migrate(self, source=None, **options):
        return self.results.migrate(source or self.root, **options)

    def alone(self):
        """Without the merged folder, so that the current one has the only copy of each file."""
        shutil.rmtree(self.merged)
        return self

    def slot(self, name):
        return next(each for each in records(self.current, "slots") if each["id"] == name)

    def head(self):
        return self.results.scores().position

    def work(self):
        plan = self.results.plan()
        return {(w.action, w.eval, w.model.split("/")[1], w.repetition, w.judge) for w in plan.work}


@contextmanager
def database(folder):
    with closing(sqlite3.connect(folder / "runner.db")) as db:
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type='trigger'").fetchall():
            db.execute(f"DROP TRIGGER {name}")
        yield db
        db.commit()


def records(folder, table):
    with closing(sqlite3.connect(f"{(folder / 'runner.db').as_uri()}?immutable=1", uri=True)) as db:
        return [json.loads(v) for (v,) in db.execute(f"SELECT value FROM {table} ORDER BY rowid")]


def edit(folder, table, change, name=None):
    """`change` alters one record in place: the named one, or each."""
    with database(folder) as db:
        for row, value in db.execute(f"SELECT rowid, value FROM {table}").fetchall():
            record = json.loads(value)
            if name is None or record["id"] == name:
                change(record)
                db.execute(f"UPDATE {table} SET value=? WHERE rowid=?", [json.dumps(record), row])


def contents(root):
    """Every file's hash, every link's target, and every folder."""
    return {
        path.relative_to(root).as_posix(): (
            os.readlink(path)
            if path.is_symlink()
            else path.is_file() and sha256(path.read_bytes()).hexdigest()
        )
        for path in root.rglob("*")
    }


def multiply(folder, times):
    """Repeat every execution and its files, as further repetitions. The scores stay the same."""
    tables = ("slots", "eval_runs", "judge_runs", "events", "evidence_checkpoints", "judge_checks")
    homes = [*(folder / "eval-runs").iterdir(), *(folder / "judge-runs").iterdir()]
    with database(folder) as db:
        rows = {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
        for copy in range(1, times):
            for table, originals in rows.items():
                marks = ",".join("?" * len(originals[0]))
                copies = (_copied(table, row, copy) for row in originals)
                db.executemany(f"INSERT INTO {table} VALUES ({marks})", copies)
            for home in homes:
                target = home.with_name(_renamed(home.name, copy))
                shutil.copytree(home, target, symlinks=True, copy_function=os.link)
    edit(folder, "benchmark_runs", lambda run: run["definition"].update(repetitions=2 * times))


def _renamed(text, copy):
    return re.sub(r"_(?=[0-9a-f]{8}-[0-9a-f]{4}-)", f"_{copy}-", text)


def _copied(table, row, copy):
    *columns, value = (_renamed(each, copy) if isinstance(each, str) else each for each in row)
    if table in ("slots", "eval_runs"):
        record = json.loads(value)
        slot = record.get("input", record)
        slot["repetition"] += 2 * copy
        name = f"{slot['evalId']}:{slot['model']}:{slot['repetition']}"
        record["id" if table == "slots" else "slotId"] = name
        columns[0], value = record["id"], json.dumps(record)
    return [*columns, value]


def snapshot(folder, name):
    """As `openeval snapshot` writes one: with every record that an active slot selects."""
    slots = [slot for slot in records(folder, "slots") if slot["active"]]
    chosen = {slot[key] for slot in slots for key in ("evalRunId", "judgeRunId")}
    payload = {
        "version": 1,
        "name": name,
        "capturedAt": "2026-12-01T00:00:00.000Z",
        "benchmark": records(folder, "benchmark_runs")[0],
        "slots": slots,
        "evaluations": [run for run in records(folder, "eval_runs") if run["id"] in chosen],
        "judgments": [run for run in records(folder, "judge_runs") if run["id"] in chosen],
        "scores": [],
    }
    written = json.dumps({"hash": js_fingerprint(payload), "payload": payload}, indent=2)
    (folder / "maintenance/snapshots" / f"{name}.json").write_text(written)


_MEASURED = """
import json, sys, time, openeval
(receipt,) = openeval.open(sys.argv[1]).migrate(sys.argv[1]).receipts
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([receipt.ok, receipt.counts["eval_runs"], int(peak.split()[1]) / 1000, time.process_time()]))
"""


def measure_migration(folder, eval_runs):
    """Migrates a store of that size in a new process. Returns its peak MB and CPU seconds."""
    with Sample(folder, 5).alone() as sample:
        multiply(sample.current, eval_runs // 25)
        snapshot(sample.current, "whole")
        printed = subprocess.check_output([sys.executable, "-c", _MEASURED, sample.root])
    ok, migrated, megabytes, seconds = json.loads(printed)
    assert ok and migrated == eval_runs
    return megabytes, seconds
