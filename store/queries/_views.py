"""Joins records, selections and blobs into what people read."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from operator import itemgetter
from typing import Any

from sqlalchemy import Column, select

from openeval.core.benchmark.definition import JudgeSpec
from openeval.core.codec import Address, Json, compact
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun, JudgeRun, ScoreOverridden, read_payload
from openeval.core.events.slots import IMPORTED, Slot
from openeval.core.judging.judgment import JudgeDetail
from openeval.core.recording.model import NativeEvent, Recording, Response
from openeval.core.reporting.views import EvalRunSummary, EvalRunView, JudgeRunView, OverrideView
from openeval.store.db.bulk import batches, rows_with
from openeval.store.db.schema import eval_runs, events, judge_runs
from openeval.store.ledger.reader import Reader

_RECORDING_BUFFER = 16 << 20


class ViewBuilder:
    """One benchmark run at one position."""

    def __init__(self, reader: Reader, run: BenchmarkRun, at: int) -> None:
        self._reader, self._run, self._at = reader, run, at
        self._spec = cache(lambda address: JudgeSpec(**reader.json(address)))
        self._detail = lru_cache(256)(JudgeDetail.decode)  # Code judges often repeat themselves.

    def summaries(self, ids: Sequence[str]) -> list[EvalRunSummary]:
        return [EvalRunSummary(**fields) for _, _, fields in self._facts(ids, {})]

    def views(
        self, ids: Sequence[str], whole: bool = False, traced: bool = True
    ) -> Iterator[EvalRunView]:
        """Streams. `whole` adds each judgment's log, transcript and frozen source.

        Unless `traced`, no recording is read, and what comes from one is empty.
        """
        for batch in batches(ids, 200):
            located = self._located(judge_runs.c.eval_run, batch)
            facts = self._facts(batch, {run.id: run for _, run in located})
            judged: dict[str, list[tuple[int, JudgeRun]]] = {}
            for position, run in located:
                judged.setdefault(run.eval_run, []).append((position, run))
            wanted = {run.detail for _, run in located if run.detail}
            if traced and sum(run.size for run, _, _ in facts) < _RECORDING_BUFFER:
                wanted.update(run.recording for run, _, _ in facts if run.recording)
            blobs = self._reader.blobs.many(wanted)
            for run, slot, fields in facts:
                judgments = [
                    self._judgment(position, each, slot, blobs, whole)
                    for position, each in judged.get(run.id, ())
                ]
                recording = run.recording if traced else None
                yield self._view(run, fields, judgments, recording, blobs)

    def _located(self, column: Column[Any], values: Sequence[str]) -> list[tuple[int, Any]]:
        index = column.table
        query = select(index.c.position, events.c.type, events.c.version, events.c.payload)
        query = query.join_from(index, events, index.c.position == events.c.position)
        rows = sorted(rows_with(self._reader.db, query, column, values), key=itemgetter(0))
        return [(position, read_payload(*rest)) for position, *rest in rows if position <= self._at]

    def _facts(
        self, ids: Sequence[str], known: Mapping[str, JudgeRun]
    ) -> list[tuple[EvalRun, Slot, dict[str, Json]]]:
        """Each run, its slot if that selects it, and its summary. `known` is not read again."""
        reader, run_id, at = self._reader, self._run.id, self._at
        located = {run.id: (position, run) for position, run in self._located(eval_runs.c.id, ids)}
        slots = reader.slots(run_id, {run.slot for _, run in located.values()}, at)
        selected = {run for slot in slots.values() for run in slot.judgments.values()}
        judgments = {**known, **reader.judge_runs(selected - known.keys())}
        overrides = reader.overrides(run_id, located, at)
        facts = []
        for position, run in (located[each] for each in ids if each in located):
            slot = slots.get(run.slot)
            if slot is None or not slot.active or slot.eval_run != run.id:
                slot = Slot()
            scores: dict[str, float | None] = {}
            for judge in sorted(slot.judgments, key=lambda name: name != IMPORTED):
                scores |= judgments[slot.judgments[judge]].scores
            scores |= {name: value for name, (value, _) in overrides.get(run.id, {}).items()}
            fields = {name: getattr(run, name) for name in _COPIED}
            fields |= {"selected": bool(slot.eval_run), "position": position, "scores": scores}
            facts.append((run, slot, fields))
        return facts

    def _view(
        self,
        run: EvalRun,
        fields: dict[str, Json],
        judgments: list[JudgeRunView],
        address: Address | None,
        blobs: dict[Address, bytes],
    ) -> EvalRunView:
        recording = Recording()
        if address:
            recording = Recording.decode(blobs.get(address) or self._reader.blob(address))
        metrics = dict(recording.metrics)
        for each in judgments:
            if each.judge == IMPORTED and isinstance(each.output, dict):
                metrics[IMPORTED] = each.output.get("metrics")
        return EvalRunView(
            **fields,
            error=self._reader.text(run.error),
            recording=address,
            native=run.native,
            prompt=recording.prompt,
            response=Response(recording.response),
            messages=[{"text": ""} | compact(message) for message in recording.messages()],
            tools=recording.tools(),
            trace=[item.id for item in recording.items if not isinstance(item, NativeEvent)],
            data=recording.data,
            gaps=recording.gaps,
            workspace=recording.workspace,
            metrics=metrics,
            judgments=judgments,
            overrides=self._overrides(run.id) if run.id in self._overridden else [],
        )

    def _judgment(
        self, position: int, run: JudgeRun, slot: Slot, blobs: dict[Address, bytes], whole: bool
    ) -> JudgeRunView:
        detail = self._detail(blobs[run.detail], run.judge) if run.detail else JudgeDetail()
        spec = self._spec(run.spec) if run.spec else JudgeSpec(run.judge)
        extras: dict[str, Json] = {}
        if whole:
            extras["source_text"] = self._reader.text(spec.files.get(spec.entry or ""))
            extras["log"] = detail.log
            extras["transcript"] = [
                {"role": turn["role"], "text": self._reader.text(turn["blob"])}
                if "blob" in turn
                else turn
                for turn in detail.transcript
            ]
        return JudgeRunView(
            id=run.id,
            judge=run.judge,
            state=run.state,
            selected=run.id in slot.judgments.values(),
            purpose=run.purpose,
            position=position,
            scores=detail.judgment.scores,
            value=detail.judgment.value,
            output=detail.judgment.output,
            error=detail.error,
            model=run.model,
            cost_usd=run.cost_usd,
            tokens=detail.tokens,
            started_at=run.started_at,
            elapsed_ms=run.elapsed_ms,
            spec=run.spec,
            version=spec.version,
            distribution=spec.distribution,
            source=spec.files,
            verifications=detail.verifications,
            **extras,
        )

    @cached_property
    def _overridden(self) -> set[str]:
        return {run for run, _ in self._reader.timeline(self._run.id, "override").items(self._at)}

    def _overrides(self, eval_run: str) -> list[OverrideView]:
        reader = self._reader
        in_force = reader.overrides(self._run.id, [eval_run], self._at).get(eval_run, {})
        views = []
        for state in reversed(reader.timeline(self._run.id, "override").history(eval_run)):
            event = reader.event(state.since)
            if isinstance(change := event.payload, ScoreOverridden) and state.since <= self._at:
                views.append(
                    OverrideView(
                        criterion=change.criterion,
                        value=change.value,
                        lifted=change.lifted,
                        in_force=in_force.get(change.criterion) == (change.value, event.position),
                        reason=reader.text(change.reason),
                        actor=event.actor,
                        position=event.position,
                        time=event.time,
                    )
                )
        return views


_COPIED = (
    *("id", "eval", "model", "repetition", "state"),
    *("started_at", "elapsed_ms", "cost_usd", "replaces"),
)
