"""OpenTelemetry traces of applications that call models: OTLP, Jaeger, Tempo and bare spans."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from openeval import ImportedRun, Importer, ImportOptions, InputError, Json, SourceFacts
from openeval.plugins.importers.fixed_fields import has_fixed_fields
from openeval.plugins.importers.json_head import head_keys
from openeval.plugins.importers.json_lines import first_lines
from openeval.plugins.importers.otel.files import Record, is_attributes, records
from openeval.plugins.importers.otel.scores import scores_of
from openeval.plugins.importers.otel.spans import Span, read_event, read_span, span_id, trace_id
from openeval.plugins.importers.otel.trace import Trace
from openeval.plugins.importers.otel.tree import Tree
from openeval.plugins.importers.records import attempt, expecting
from openeval.unstable import MAX_RECORD_BYTES, Imported

_OPENING = re.compile(
    rb'[\s\[]*\{\s*("(trace|result)"\s*:\s*\{\s*)?"resource_?(spans|logs|metrics)"\s*:'
    rb'|\s*\{\s*"data"\s*:\s*\[\s*\{\s*"traceID"'
    rb'|\s*\{\s*"batches"\s*:\s*\[\s*\{\s*"(resource|scopeSpans|instrumentationLibrarySpans)"',
    re.IGNORECASE,
)
_SIGN = re.compile(
    rb'"((context\.)?span_?id|gen_ai\.[\w.]+|openinference\.[\w.]+)"\s*:|"scopeSpans"', re.I
)
_RECORDS_TO_SNIFF = 5
_UNKNOWN_MODEL = "unknown/otel"
_NO_MODEL = "Traces left out, since they show no model or agent"
_STRAY_LOGS = "Log records left out, since no span in the file is theirs"


class OtelImporter(Importer):
    """Reads a recording from each OpenTelemetry trace that has a model or an agent.

    - A file is OTLP JSON or JSONL, or comes from Jaeger, Tempo or a console exporter. Spans follow
      the GenAI conventions, old or new, or OpenInference. Keep each trace in one file, with any log
      records that hold its messages. A large file needs temporary disk space of about its own size.
    - The eval is `otel/<trace id>`, the model is the first reply's, and each evaluation is a
      criterion.
    - The prompt is the first request's last user message. The response is the last reply, unless
      the agent's span names an earlier one or answers through a tool.
    - Repeated history and tokens count once. Requests within a tool are a subagent's, and those
      within an evaluator are left out.
    - A trace has `failed` if its last reply was not captured, or if its last request or its root
      ended in an error.
    """

    name = "otel"
    suffixes = (".json", ".jsonl", ".ndjson")

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        if _OPENING.match(head):
            return [path]
        if head.lstrip().startswith((b"{", b"[")) and _SIGN.search(head):
            # A conversation that carries its spans is another format's.
            if "messages" in head_keys(head) or "messages" in next(first_lines(path, head), {}):
                return []
            with suppress(InputError):  # Damage is for reading to report.
                found = islice(records(path), _RECORDS_TO_SNIFF)
                if any(isinstance(each, Record) and _is_span(each.value) for each in found):
                    return [path]
        return []

    @has_fixed_fields
    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        # Any part of a file may add to any trace, so spans wait on disk until its end.
        with TemporaryFile() as file:
            spool = _Spool(file)
            for record in records(path):
                problem = (
                    record
                    if isinstance(record, InputError)
                    else attempt("a span", path, record.line, spool.add, record)
                )
                if problem:
                    yield problem
            yield from _Reading(path, options, spool).runs()


def _is_span(value: Json) -> bool:
    if not isinstance(value, dict) or "messages" in value:
        return False
    has_attributes = any(key.partition(".")[0] in ("attributes", "operationName") for key in value)
    with suppress(InputError):
        return is_attributes(value) or (has_attributes and bool(trace_id(value)))
    return False


@dataclass
class _Places:
    """Where one trace's records are in the spool, each as an offset and a size."""

    line: int
    spans: list[tuple[int, int]] = field(default_factory=list)
    logs: list[tuple[int, int]] = field(default_factory=list)


class _Spool:
    """A file's records on disk, by trace."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.traces: dict[str, _Places] = {}
        self.stray_logs = 0

    def add(self, record: Record) -> None:
        if record.is_log and not span_id(record.value):
            self.stray_logs += 1
            return
        places = self.traces.setdefault(trace_id(record.value), _Places(record.line))
        place = self._file.tell(), self._file.write(json.dumps(record.value).encode())
        (places.logs if record.is_log else places.spans).append(place)

    def read(self, places: list[tuple[int, int]]) -> list[bytes]:
        """Return some records in the order of their file. One that was sent twice comes once."""
        if sum(size for _, size in places) > MAX_RECORD_BYTES:
            raise InputError(f"One trace holds at most {MAX_RECORD_BYTES >> 20} MiB.")
        found = []
        for offset, size in places:
            self._file.seek(offset)
            found.append(self._file.read(size))
        return list(dict.fromkeys(found))


class _Reading:
    """Turns the traces of one file into runs."""

    def __init__(self, path: Path, options: ImportOptions, spool: _Spool) -> None:
        self._path, self._options, self._spool = path, options, spool
        self._answered_by = defaultdict[str, set[str]](set)
        """The models that answered, by the name that was asked for."""
        self._left_out = Counter({_STRAY_LOGS: spool.stray_logs})

    def runs(self) -> Iterator[Imported]:
        unanswered: list[str] = []
        for name in sorted(self._spool.traces):
            yield from self._attempt(name, unanswered)
        # These go last, so that a failure counts against the model that the others name.
        for name in unanswered:
            yield from self._attempt(name, None)
        yield SourceFacts(notes=[f"{what}: {n:,}." for what, n in (+self._left_out).items()])

    def _attempt(self, name: str, unanswered: list[str] | None) -> Iterator[Imported]:
        place, slot = (str(self._path), self._spool.traces[name].line), None
        try:
            with expecting(f"a readable trace ({name})", *place):
                tree, native = self._tree(name, is_first=unanswered is not None)
                trace = Trace(tree)
                if not trace.own:
                    self._left_out[_NO_MODEL] += bool(tree.all)
                    return
                if not (model := self._model(trace, is_last=unanswered is None)):
                    assert unanswered is not None
                    unanswered.append(name)
                    return
                slot = replace(self._slot(name, trace, model), native=native, place=place)
                recording, state, error = trace.record()
                scores = scores_of(tree.all)
        except InputError as problem:
            yield problem
            if slot:
                yield slot
        else:
            yield replace(slot, recording=recording, state=state, error=error, scores=scores)

    def _tree(self, name: str, is_first: bool) -> tuple[Tree, bytes]:
        """Return a trace's spans with their log records, and its native record."""
        places = self._spool.traces[name]
        raw, logs = sorted(self._spool.read(places.spans)), self._spool.read(places.logs)
        # Of two reports of a span, the one that ends later is the whole one.
        read = sorted((read_span(json.loads(each)) for each in raw), key=lambda span: span.end)
        spans: dict[str, Span] = {span.id: span for span in read}
        for log in sorted(map(json.loads, logs), key=_logged_at):
            if span := spans.get(span_id(log)):
                span.events.append(read_event(log))
            elif is_first:
                self._left_out[_STRAY_LOGS] += 1
        return Tree(spans.values()), b"[%s]" % b",".join(raw + logs)

    def _model(self, trace: Trace, is_last: bool) -> str:
        """Return a trace's model, or nothing while the other traces may yet tell it."""
        if self._options.model:
            return self._options.model
        for each in trace.own:
            if each.model and not each.span.error:
                self._answered_by[each.asked_model].add(each.model)
                return each.model
        asked = trace.own[0].asked_model or trace.own[0].model
        known = self._answered_by[asked] if asked else set().union(*self._answered_by.values())
        return (min(known) if len(known) == 1 else asked or _UNKNOWN_MODEL) if is_last else ""

    def _slot(self, name: str, trace: Trace, model: str) -> ImportedRun:
        group = self._options.task or OtelImporter.name
        return ImportedRun(
            f"{group}/{name}",
            model,
            None,
            1,
            group,
            "failed",
            "The trace could not be read.",
            # Outer spans are written last, so their start would move as a log grows.
            started_at=trace.own[0].span.start or None,
            session=name,
        )


def _logged_at(log: Json) -> int:
    return int(log.get("timeUnixNano") or log.get("observedTimeUnixNano") or 0)
