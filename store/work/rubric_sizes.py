"""Measures what a judge model reads beside a recording: the rubric, and the data that fills it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache

from openeval.core.benchmark.evals import Catalog
from openeval.core.benchmark.templates import fill
from openeval.core.codec import Address, Json, ReadBlob, dumps, encode_text, loads
from openeval.core.errors import InputError, StoreError
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.planning.steps import WorkItem
from openeval.store.ledger.reader import Reader

_SMALL_RECORDING = 2000
"""In bytes. What data so small a recording holds is not worth reading it for."""


class RubricSizes:
    """Counts the bytes of a judge's own file and options. Other inputs may never reach its model.

    It needs `reader` open.
    """

    def __init__(self, reader: Reader, catalog: Catalog, read_blob: ReadBlob) -> None:
        self._reader, self._catalog, self._read = reader, catalog, read_blob
        self._rubric = cache(self._rubric_of)

    def due(self, spec: Address, item: WorkItem) -> int:
        """Measure a judge's rubric for the work that a plan has."""

        def data() -> Mapping[str, Json]:
            if (row := self._catalog.row(item.eval)) or not item.eval_run:
                return row or {}
            return self._imported_data(self._reader.eval_runs([item.eval_run]).get(item.eval_run))

        return self._filled(spec, data)

    def past(self, run: JudgeRun, of: EvalRun) -> int:
        """Measure the rubric of an earlier judgment."""

        def data() -> Mapping[str, Json]:
            return loads(self._read(run.data)) if run.data else self._imported_data(of)

        return self._filled(run.spec, data) if run.spec else 0

    def _filled(self, spec: Address, data: Callable[[], Mapping[str, Json]]) -> int:
        size = 0
        # A migrated judgment may name what its source had lost, and a case may lack a value.
        with suppress(StoreError, InputError):
            size, template = self._rubric(spec)
            if template:
                size = len(encode_text(fill(template, data())))
        return size

    def _rubric_of(self, address: Address) -> tuple[int, str]:
        """Return a judge's own size, and its text if that may read data."""
        spec = loads(self._read(address))
        entry = spec.get("files", {}).get(spec.get("entry"))
        text = (self._read(entry) if entry else b"") + dumps(spec.get("options"))
        return len(text), text.decode(errors="replace") if b"{{" in text else ""

    def _imported_data(self, run: EvalRun | None) -> Mapping[str, Json]:
        if not (run and run.recording) or run.size < _SMALL_RECORDING:
            return {}
        data: Mapping[str, Json] = loads(self._read(run.recording)).get("data", {})
        return data
