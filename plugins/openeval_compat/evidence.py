"""An `evidence/` folder, or one of its checkpoints, as a recording."""

from collections.abc import Mapping, Sequence

from openeval import Json, Recording, parse_json
from openeval.plugins._shared.opencode_events import opencode_activity
from openeval.plugins.openeval_compat.integrity import Integrity
from openeval.plugins.openeval_compat.items import items_of
from openeval.unstable import Address, Destination, FileEntry, encode_snapshot, js_json, measure

_METRIC_NAMES = {
    "reported_usd": "reportedUSD",
    "error_rate": "errorRate",
    "by_name": "byName",
    "elapsed_ms": "elapsedMs",
    "model_active_ms": "modelActiveMs",
    "output_tokens_per_second": "outputTokensPerSecond",
}
_OUR_NAMES = {theirs: ours for ours, theirs in _METRIC_NAMES.items()}
_NOT_MEASURED = ("version", "scope", "evidence")


def read_evidence(
    reference: Json, metrics: Json, integrity: Integrity, into: Destination
) -> Recording | None:
    """Read an evidence folder as a recording.

    None if the manifest is lost, since it vouches for every other file.
    """
    directory = reference["directory"].replace("\\", "/")
    stored = integrity.read(f"{directory}/manifest.json", reference["hash"])
    if stored is None:
        return None
    manifest = parse_json(stored, f"{directory}/manifest.json")
    log = integrity.read(name := f"{directory}/events.jsonl", manifest["events"]["sha256"])
    lines = [parse_json(line, name) for line in (log or b"").split(b"\n") if line.strip()]
    events = [line["event"] for line in lines]
    reference = {"directory": directory, "hash": reference["hash"]}
    if metrics is None:
        calls = [(call["name"], call["status"]) for call in manifest["tools"]]
        measured = _renamed(measure(opencode_activity(events), calls), _METRIC_NAMES)
        whole = {"version": 1, "scope": "candidate", **measured, "evidence": reference}
        metrics = parse_json(js_json(whole), name)  # As OpenEval would store them: 0, not 0.0.
    trees = {name: manifest[name]["files"] for name in ("initial", "final") if manifest.get(name)}
    objects = {
        sha256: _object(directory, sha256, integrity, into)
        for sha256 in dict.fromkeys(file.get("sha256") for tree in trees.values() for file in tree)
        if sha256
    }
    return Recording(
        manifest["prompt"],
        (manifest.get("response") or {}).get("text") or "",
        items_of(lines, manifest["tools"]),
        _renamed({k: v for k, v in metrics.items() if k not in _NOT_MEASURED}, _OUR_NAMES),
        workspace={name: into.put(_tree(files, objects)) for name, files in trees.items()},
        coverage=manifest["coverage"],
        session_id=next(filter(None, map(_root_session, events)), None),
        origin={"evidence": reference, "manifest": into.put(stored), "metrics": metrics},
    )


def _object(directory: str, sha256: str, integrity: Integrity, into: Destination) -> Address | None:
    data = integrity.read(f"{directory}/objects/{sha256}", sha256)
    return None if data is None else into.put(data)


def _tree(files: Sequence[Json], objects: Mapping[str, Address | None]) -> bytes:
    return encode_snapshot(
        FileEntry(f["path"], f["bytes"], objects.get(f.get("sha256")), symlink=f.get("symlink"))
        for f in files
    )


def _renamed(metrics: Json, names: Mapping[str, str]) -> Json:
    if not isinstance(metrics, dict):
        return metrics
    return {
        names.get(key, key): (
            {tool: _renamed(counts, names) for tool, counts in value.items()}
            if key in ("by_name", "byName")
            else _renamed(value, names)
        )
        for key, value in metrics.items()
    }


def _root_session(event: Json) -> str | None:
    data = event.get("data") or {}
    is_root = event["type"] == "session.created" and not data.get("parentID")
    return data.get("sessionID") if is_root else None
