"""Inspect AI's logs, `.eval` and `.json`, read without Inspect."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from openeval import (
    ImportedRun,
    Importer,
    ImportOptions,
    InputError,
    Json,
    SourceFacts,
    SourceTotal,
    parse_json,
)
from openeval.plugins._shared.json_stream import members
from openeval.plugins.importers.inspect.sample import SampleReader
from openeval.plugins.importers.inspect.zip_members import Archive
from openeval.plugins.importers.json_head import head_keys
from openeval.plugins.importers.records import as_name, attempt, expecting
from openeval.unstable import Imported, dumps, encode_text

MAX_PLANNED_SLOTS = 1_000_000
_HEADERS = ("header.json", "_journal/start.json")
_FIRST_MEMBER = re.compile(rb"(?s).{30}(_journal/|header\.json|samples/)")
_BULK = ("samples", "reductions")
_SIGNS = (
    {"eval.created", "eval.dataset"},
    {"eval.created", "eval.task"},
    {"eval.task", "eval.model", "status"},
    {"samples.epoch", "samples.id"},
    {"reductions.scorer", "reductions.samples"},
)


class InspectImporter(Importer):
    name = "inspect"
    suffixes = (".eval", ".json")

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        if head.startswith(b"PK\x03\x04"):
            return [path] if path.suffix == ".eval" or _FIRST_MEMBER.match(head) else []
        keys = head_keys(head)
        return [path] if any(sign <= keys for sign in _SIGNS) and "messages" not in keys else []

    def is_damaged(self, path: Path, head: bytes) -> bool:
        return path.suffix.lower() == ".eval"

    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK"
        header: dict[str, Json] = {}
        reader, seen = None, set()
        for sample in _from_zip(path, header) if is_zip else _from_json(path, header):
            if isinstance(sample, InputError):
                yield sample
                continue
            value, raw, place, line = sample
            reader = reader or _reader(path, header, options)
            run = attempt("an Inspect sample", place, line, reader.read, value, raw)
            if isinstance(run, ImportedRun):
                seen.add((run.eval, run.repetition))
            yield run
        reader = reader or _reader(path, header, options)
        with expecting("an Inspect log", path):
            planned, totals = _planned(header["eval"]), list(_totals(header, reader))
        for sample_id, epoch in planned:
            if (eval_id := f"{reader.task}/{as_name(sample_id)}", epoch) not in seen:
                yield ImportedRun(eval_id, reader.model, None, epoch, reader.task)
        status = header.get("status", "started")
        notes = [] if status == "success" else [f"The log's status is '{status}'."]
        if (header["eval"].get("config") or {}).get("log_samples") is False:
            notes.append("Inspect ran with log_samples off, so the log holds no recordings.")
        yield SourceFacts(totals, notes, dumps(header))


_Sample = tuple[Json, bytes, str, int | None]


def _from_zip(path: Path, header: dict[str, Json]) -> Iterator[_Sample | InputError]:
    with Archive(path) as archive:
        name = next((name for name in _HEADERS if name in archive.names), None)
        if name is None:
            raise InputError("This archive has no header.json, so it is not an Inspect log.", path)
        with expecting("an Inspect log", path):
            header.update(parse_json(archive.read(name), f"{path}!{name}"))
        for name in archive.names:
            if name.startswith("samples/") and name.endswith(".json"):
                try:
                    raw = archive.read(name)
                    yield parse_json(raw, f"{path}!{name}"), raw, f"{path}!{name}", None
                except InputError as error:
                    yield error


def _from_json(path: Path, header: dict[str, Json]) -> Iterator[_Sample]:
    for key, value, text, line in members(path, "samples"):
        if key == "samples" and value is not None:
            if "eval" not in header:
                # Inspect writes the header first, but a program that rewrites the log may not.
                rest = (each for each in members(path, "samples") if each.key not in _BULK)
                header.update({"eval": None} | {each.key: each.value for each in rest})
            yield value, encode_text(text), str(path), line
        elif key not in _BULK:
            header[key] = value


def _reader(path: Path, header: Json, options: ImportOptions) -> SampleReader:
    with expecting("an Inspect log", path):
        return SampleReader(header, options)


def _planned(spec: Json) -> Iterator[tuple[Json, int]]:
    ids = (spec.get("dataset") or {}).get("sample_ids") or ()
    epochs = range(1, int((spec.get("config") or {}).get("epochs") or 1) + 1)
    if len(ids) * len(epochs) > MAX_PLANNED_SLOTS:
        raise InputError(f"A log may plan at most {MAX_PLANNED_SLOTS:,} samples.")
    return ((sample_id, epoch) for sample_id in ids for epoch in epochs)


def _totals(header: Json, reader: SampleReader) -> Iterator[SourceTotal]:
    for score in (header.get("results") or {}).get("scores") or ():
        name = reader.score_name(score.get("scorer") or score["name"], score["name"])
        reducer = f" ({score['reducer']})" if score.get("reducer") else ""
        for label, metric in (score.get("metrics") or {}).items():
            value = metric.get("value")
            if "std" not in label and isinstance(value, int | float):
                yield SourceTotal(name, label + reducer, value if value == value else None)
