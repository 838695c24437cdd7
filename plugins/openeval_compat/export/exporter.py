"""Restores a run folder's original files, then takes its records through the migration steps."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from openeval import (
    EvalRun,
    Exporter,
    ExportSource,
    InputError,
    Json,
    JudgeRun,
    Recording,
    parse_json,
)
from openeval.plugins.openeval_compat.export.database import SCHEMA, Database, upgraded
from openeval.plugins.openeval_compat.export.history import MigratedHistory, listed, source_id
from openeval.plugins.openeval_compat.export.notes import forecast
from openeval.plugins.openeval_compat.hashing import js_fingerprint
from openeval.plugins.openeval_compat.run_folder import RunFolder, write_kept
from openeval.plugins.openeval_compat.selection import slot_key
from openeval.plugins.openeval_compat.snapshots import FOLDER
from openeval.unstable import (
    Address,
    MigrationChain,
    Slot,
    SlotKey,
    address_of,
    find_chain,
    js_json,
    kept_path,
    loads,
)


class OpenEval5Exporter(Exporter):
    """Writes migrated history as a run folder of OpenEval's schema 5.

    - Structure and headings are renamed, and no quotation or prose changes. Identity hashes are
      copied, and the hashes of evidence and snapshots hold. A merge's backups stay in their old
      schema.
    - It names each score that schema 5's rules change, and says how many slots OpenEval will want
      to rejudge.
    - It keeps any `select` among migrated records, under the source's last definition. It refuses
      runs made here, overrides, weights, n/a and redacted text. `--as-of` a point before those
      still works.
    """

    name = "openeval5"
    binary = True

    def export(self, source: ExportSource, path: Path) -> list[str]:
        if source.categories:
            raise InputError("An OpenEval run folder holds every category. Leave out --category.")
        history = MigratedHistory(source)
        migration = history.migration
        chain = find_chain(migration.schema, source.migrations())
        if chain.last.source != SCHEMA:
            raise InputError(f"No step leads from schema {migration.schema} to schema {SCHEMA}.")
        path.mkdir()
        _restore(source, history, path)
        with upgraded(path / "runner.db", chain) as database:
            obstacles = list(history.obstacles(database.execution_ids()))
            obstacles += _weighting(source)
            obstacles = obstacles or _select(database, history, source.slots())
            if obstacles:
                raise _refusal(*obstacles)
            database.edit("eval_runs", partial(_with_metrics, source, history))
            notes = list(forecast(database, source.scorecard().models))
        if chain.steps:
            _convert_files(RunFolder(path), chain)
        written = {each.stem for each in (path / FOLDER).glob("*.json")}
        if left := sorted(history.snapshots - written):
            notes.append(f"Snapshots named here are left out: {listed(left)}.")
        if gaps := loads(source.blob(migration.receipt))["gaps"]:
            notes.append(f"The source's damaged files are as they were. Gaps: {len(gaps):,}.")
        return notes


def _weighting(source: ExportSource) -> Iterator[str]:
    """Name the criteria that OpenEval would count otherwise: there, all weigh 1 and apply."""
    criteria = {criterion for each in source.eval_scores() for criterion in each.criteria}
    if weighted := sorted({f"{c.id} ({c.weight:g})" for c in criteria if c.weight != 1}):
        yield f"Weights: {listed(weighted)}."
    if optional := sorted({each.id for each in criteria if each.optional}):
        yield f"Optional criteria, which may be n/a: {listed(optional)}."


def _refusal(*obstacles: str) -> InputError:
    advice = "Export an earlier point with --as-of, or everything with --format bundle."
    lines = ["OpenEval's format cannot hold these records.", *(f"  {each}" for each in obstacles)]
    return InputError("\n".join([*lines, advice]))


def _restore(source: ExportSource, history: MigratedHistory, path: Path) -> None:
    def original(address: Address) -> bytes:
        if address_of(data := source.blob(address)) != address:
            raise InputError(
                "Text was redacted from this run's original files, so OpenEval's hashes of them "
                "no longer hold. `--format bundle` holds redacted records."
            )
        return data

    def kept(address: Address | None) -> dict[str, Address]:
        return loads(original(address)) if address else {}

    latest = kept(history.migration.files)
    latest = {name: each for name, each in latest.items() if kept_path(name) != "runner.db-shm"}
    replaced = set(map(_execution_folder, latest))
    runs: list[EvalRun | JudgeRun] = [*history.eval_runs.values(), *history.judge_runs.values()]
    for newest in {source_id(run): run.files for run in runs if run.files}.values():
        files = {n: a for n, a in kept(newest).items() if _execution_folder(n) not in replaced}
        write_kept(files, original, path)
    write_kept(latest, original, path)


def _execution_folder(name: str) -> tuple[str, ...]:
    return tuple(name.split("/")[:2])


def _select(
    database: Database, history: MigratedHistory, slots: Mapping[SlotKey, Slot]
) -> list[str]:
    """Write the choices made here. Returns those that a slot of OpenEval's cannot express."""
    mixed = []

    def chosen(slot: Json) -> Json:
        if (key := slot_key(slot)) not in history.changed:
            return slot
        ours = slots[key]
        slot |= {"active": ours.active, "evalRunId": None, "judgeRunId": None}
        if ours.eval_run:
            run = database.record("eval_runs", source_id(history.eval_runs[ours.eval_run]))
            slot |= {"evalRunId": run["id"], "candidateHash": run["input"]["candidateHash"]}
        for name in (names := {source_id(history.judge_runs[r]) for r in ours.judgments.values()}):
            given = database.record("judge_runs", name)["input"]
            slot |= {"judgeRunId": name, "judgeHash": given["judgeHash"]}
            if len(names) > 1 or (given["kind"] == "hybrid") != (len(ours.judgments) > 1):
                mixed.append(slot["id"])
                break
        return slot

    database.edit("slots", chosen)
    return [f"Slots that select only part of a judge run: {listed(mixed)}."] if mixed else []


def _with_metrics(source: ExportSource, history: MigratedHistory, run: Json) -> Json:
    """Give an eval run its metrics.

    Schema 4 stored none. The migration measured them from the evidence.
    """
    ours = history.eval_runs.get(run["id"])
    if "metrics" not in run and ours and ours.recording:
        origin = Recording.decode(source.blob(ours.recording)).origin
        run |= {"metrics": origin["metrics"]} if "metrics" in origin else {}
    return run


def _convert_files(folder: RunFolder, chain: MigrationChain) -> None:
    for path, snapshot in _json_files(folder, f"{FOLDER}/*.json"):
        if snapshot.get("hash") == js_fingerprint(snapshot.get("payload")):
            new = chain.convert("snapshots", snapshot)
            _write(path, new | {"hash": js_fingerprint(new["payload"])})
    for path, audit in _json_files(folder, "judge-runs/*/judgment-submissions.json"):
        _write(path, chain.convert("submissions", audit))


def _json_files(folder: RunFolder, pattern: str) -> Iterator[tuple[Path, Json]]:
    """A damaged file or a link stays as it is."""
    for path in folder.path.glob(pattern):
        with suppress(InputError):
            yield path, parse_json(folder.read(path.relative_to(folder.path).as_posix()), path)


def _write(path: Path, value: Json) -> None:
    path.write_bytes(js_json(value, "  ").encode())
