"""Inspect AI's logs, `.eval` and `.json`, read without Inspect."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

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
from openeval.plugins.importers.fixed_fields import has_fixed_fields
from openeval.plugins.importers.inspect.chunks import assemble, sample_members
from openeval.plugins.importers.inspect.sample import SampleReader
from openeval.plugins.importers.inspect.zip_members import Archive
from openeval.plugins.importers.json_head import head_keys
from openeval.plugins.importers.records import attempt, expecting
from openeval.unstable import MAX_RECORD_BYTES, Imported, dumps, encode_text

MAX_PLANNED_SLOTS = 1_000_000
_HEADERS = ("header.json", "_journal/start.json")
_FIRST_MEMBER = re.compile(rb"(?s).{30}(_journal/|header\.json|samples/)")
_MEMBER = re.compile(r"(?s)!samples/(.*)_epoch_(\d+)(?:\.json)?$")
_SAMPLE = "an Inspect sample"
_BULK = ("samples", "reductions")
_SIGNS = (
    {"eval.created", "eval.dataset"},
    {"eval.created", "eval.task"},
    {"eval.task", "eval.model", "status"},
    {"samples.epoch", "samples.id"},
    {"reductions.scorer", "reductions.samples"},
)


class InspectImporter(Importer):
    """Reads a recording from each sample of an Inspect AI log, `.eval` or `.json`.

    - The eval is `<task>/<sample id>`, and the repetition is the epoch.
    - Each scorer is a criterion, as is each key of a dict score. `C`, `P`, `I` and `N` are 1, 0.5,
      0 and 0.
    - The response is the output that Inspect scored, and the prompt is the input's last user
      message. `ctx.data` has `target`, `choices` and the metadata. Graders' tokens are left out.
    - A sample that met a limit keeps its scores, and one that an operator stopped has `failed`. An
      excluded sample is overridden to unresolved.
    - A log that is still being written can be imported now, and again later.
    - Logs whose task had other arguments, and whose samples differ in prompt or target, are no
      reruns. The slots that they share are unresolved until each log has its own `--task`.
    - A log may plan 1,000,000 samples. An archive that unpacks to more than 128 MiB may grow to 200
      times its size.
    """

    name = "inspect"
    suffixes = (".eval", ".json")

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        if head.startswith(b"PK\x03\x04"):
            return [path] if path.suffix == ".eval" or _FIRST_MEMBER.match(head) else []
        keys = head_keys(head)
        return [path] if any(sign <= keys for sign in _SIGNS) and "messages" not in keys else []

    def is_damaged(self, path: Path, head: bytes) -> bool:
        return path.suffix.lower() == ".eval"

    @has_fixed_fields
    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK"
        header: dict[str, Json] = {}
        reader, seen = None, set[int]()  # Hashes of slots, since there may be very many.
        for sample in _from_zip(path, header) if is_zip else _from_json(path, header):
            reader = reader or _reader(path, header, options)
            run = sample.value
            if not isinstance(run, InputError):
                run = attempt(_SAMPLE, sample.place, sample.line, reader.read, run, sample.raw)
            if isinstance(run, InputError):
                yield run
                run = attempt(_SAMPLE, sample.place, sample.line, _slot_of_broken, reader, sample)
            if isinstance(run, ImportedRun):
                seen.add(hash((run.eval, run.repetition)))
                yield run
        reader = reader or _reader(path, header, options)
        with expecting("an Inspect log", path):
            planned, totals = _planned(header["eval"]), list(_totals(header, reader))
            unnamed = _planned_without_ids(header) - len(seen)
        for slot in starmap(reader.slot, planned):
            if hash((slot.eval, slot.repetition)) not in seen:
                yield slot
        if unnamed > 0:
            yield InputError(
                f"This log lacks {unnamed} of its samples, and does not name them. "
                "Finish it with `inspect eval-retry`.",
                path,
            )
        status = header.get("status", "started")
        notes = [] if status == "success" else [f"The log's status is '{status}'."]
        if (header["eval"].get("config") or {}).get("log_samples") is False:
            notes.append("Inspect ran with log_samples off, so the log holds no recordings.")
        arguments = json.dumps(header["eval"].get("task_args") or {}, sort_keys=True)
        yield SourceFacts(totals, notes, dumps(header), arguments)


class _Sample(NamedTuple):
    value: Json
    """An `InputError` if it could not be read."""
    raw: bytes
    place: str
    line: int | None = None


def _slot_of_broken(reader: SampleReader, sample: _Sample) -> ImportedRun:
    """Return the slot that a broken sample names, in its body or else in its member's name."""
    if isinstance(sample.value, dict) and "id" in sample.value:
        return reader.slot(sample.value["id"], sample.value.get("epoch", 1))
    if named := _MEMBER.search(sample.place):
        return reader.slot(named[1], named[2])
    raise InputError("This sample names no slot.")


def _from_zip(path: Path, header: dict[str, Json]) -> Iterator[_Sample]:
    with Archive(path) as archive:
        name = next((name for name in _HEADERS if name in archive.names), None)
        if name is None:
            raise InputError("This archive has no header.json, so it is not an Inspect log.", path)
        with expecting("an Inspect log", path):
            header.update(parse_json(archive.read(name), f"{path}!{name}"))
        for name, parts in sample_members(archive.names).items():
            place = f"{path}!{name}"
            sample = attempt(_SAMPLE, place, None, _unpack, archive, name, parts, place)
            yield _Sample(sample, b"", place) if isinstance(sample, InputError) else sample


def _unpack(archive: Archive, name: str, parts: list[str], place: str) -> _Sample:
    if parts == [name]:
        raw = archive.read(name)
        return _Sample(parse_json(raw, place), raw, place)
    if sum(map(archive.size_of, parts)) > MAX_RECORD_BYTES:
        raise InputError(f"This sample is larger than {MAX_RECORD_BYTES >> 20} MiB.")
    raws = {part.removeprefix(f"{name}/"): archive.read(part) for part in parts}
    values = {part: parse_json(raw, f"{place}/{part}") for part, raw in raws.items()}
    return _Sample(assemble(values), dumps(values), place)


def _from_json(path: Path, header: dict[str, Json]) -> Iterator[_Sample]:
    for key, value, text, line in members(path, "samples"):
        if key == "samples" and value is not None:
            if "eval" not in header:
                # Inspect writes the header first, but a program that rewrites the log may not.
                rest = (each for each in members(path, "samples") if each.key not in _BULK)
                header.update({"eval": None} | {each.key: each.value for each in rest})
            yield _Sample(value, encode_text(text), str(path), line)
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


def _planned_without_ids(header: Json) -> int:
    """Return how many samples an unfinished log planned, if it is too old to list their ids."""
    dataset, config = (header["eval"].get(key) or {} for key in ("dataset", "config"))
    if header.get("status") == "success" or dataset.get("sample_ids") or config.get("sample_id"):
        return 0
    limit = config.get("limit")
    chosen = slice(*limit) if isinstance(limit, list) else slice(limit)
    return len(range(dataset.get("samples") or 0)[chosen]) * int(config.get("epochs") or 1)


def _totals(header: Json, reader: SampleReader) -> Iterator[SourceTotal]:
    for score in (header.get("results") or {}).get("scores") or ():
        name = reader.score_name(score.get("scorer") or score["name"], score["name"])
        reducer = f" ({score['reducer']})" if score.get("reducer") else ""
        for label, metric in (score.get("metrics") or {}).items():
            value = metric.get("value")
            if "std" not in label and isinstance(value, int | float):
                yield SourceTotal(name, label + reducer, value if value == value else None)
