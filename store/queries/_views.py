"""Joins records, selections and blobs into what people read."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cache, cached_property, lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Column, select

from openeval.core.benchmark.definition import JudgeSpec
from openeval.core.benchmark.evals import Catalog
from openeval.core.chunking import chunked
from openeval.core.codec import Address, Json, compact, loads, restore
from openeval.core.errors import InputError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun, JudgeRun, ScoreOverridden, read_payload
from openeval.core.events.slots import IMPORTED, Slot
from openeval.core.judging.checks import checks_in
from openeval.core.judging.judgment import JudgeDetail
from openeval.core.recording.model import NativeEvent, Recording, Response
from openeval.core.reporting.views import EvalRunSummary, EvalRunView, JudgeRunView, OverrideView
from openeval.core.scoring.effective import CountingRule, EffectiveScore, effective_scores, rule_of
from openeval.store.db.bulk import rows_with
from openeval.store.db.schema import eval_runs, events, judge_runs
from openeval.store.ledger.reader import Reader
from openeval.store.queries._early_stops import Savings
from openeval.store.queries.scores import override_values, tallies_among
from openeval.store.queries.tags import RunTags

_RECORDING_BUFFER = 16 << 20
_COPIED = [f.name for f in fields(EvalRunSummary) if f.name in EvalRun.__dataclass_fields__]


class _Facts(NamedTuple):
    run: EvalRun
    slot: Slot
    """An empty one, unless it selects the run."""
    scores: dict[str, EffectiveScore]
    summary: EvalRunSummary
    names: dict[str, str]
    tagged_by: dict[str, str]


def _case_seen(judged: Sequence[tuple[int, JudgeRun]], slot: Slot) -> Address | None:
    """Return the row that the newest selected judgment saw, else the one that the newest saw."""
    newest = [run for _, run in reversed(judged) if run.data]
    selected = [run for run in newest if run.id in slot.judgments.values()]
    return next((run.data for run in selected or newest), None)


class ViewBuilder:
    """Builds the views of one benchmark run at one position."""

    def __init__(self, reader: Reader, run: BenchmarkRun, at: int) -> None:
        self._reader, self._run, self._at = reader, run, at
        self._spec = cache(lambda address: JudgeSpec.read(address, reader.blob))
        self._detail = lru_cache(256)(JudgeDetail.decode)  # Code judges often repeat themselves.
        self.definition = reader.definition(run.id, at)
        self._catalog = Catalog(self.definition, reader.blob)
        self._rule_for, self._rules = rule_of(self.definition), dict[str, CountingRule]()
        self._weights = cache(lambda rule: {c: each.weight for c, each in rule.criteria.items()})
        self._names = cache(lambda rule: {c: each.name for c, each in rule.criteria.items()})
        self.tags = RunTags(reader, run.id, at, self.definition)
        self._slot_states = reader.timeline(run.id, "slot")
        self._savings = Savings(reader, at)
        self._override_states = reader.timeline(run.id, "override")

    def rules(self, evals: Collection[str]) -> Mapping[str, CountingRule]:
        """Return the counting rules of at least these evals, which had best be neighbours."""
        if any(each not in self._rules for each in evals):
            stored = tallies_among(self._reader, self._run.id, self._at, set(evals))
            self._rules = {
                name: self._rule_for(name, frozenset(tallies.values())) for name, tallies in stored
            }
        return self._rules

    def summaries(self, ids: Sequence[str]) -> list[EvalRunSummary]:
        """Return some eval runs in brief. Those recorded after the position are left out."""
        return [each.summary for each in self._facts(ids, {})]

    def view(self, eval_run: str, whole: bool = False, traced: bool = True) -> EvalRunView:
        """Return one of `views`, or raise `InputError` if it was recorded after the position."""
        if view := next(self.views([eval_run], whole, traced), None):
            return view
        raise InputError(f"{eval_run} had not been recorded at position {self._at}.")

    def views(
        self, ids: Iterable[str], whole: bool = False, traced: bool = True
    ) -> Iterator[EvalRunView]:
        """Stream some eval runs in full. `whole` adds judges' logs, transcripts and sources.

        Unless `traced`, no recording is read, and what comes from one is empty. So is `data`,
        unless the view is `whole`.
        """
        for batch in chunked(ids, 200):
            located = self._located(judge_runs.c.eval_run, batch)
            facts = self._facts(batch, {run.id: run for _, run in located})
            judged: dict[str, list[tuple[int, JudgeRun]]] = {}
            for position, run in located:
                judged.setdefault(run.eval_run, []).append((position, run))
            wanted = {run.detail for _, run in located if run.detail}
            if traced and sum(each.run.size for each in facts) < _RECORDING_BUFFER:
                wanted.update(each.run.recording for each in facts if each.run.recording)
            seen = {
                each.run.id: _case_seen(judged.get(each.run.id, ()), each.slot)
                for each in (facts if traced or whole else ())
            }
            blobs = self._reader.blobs.many(wanted.union(filter(None, seen.values())))
            for each in facts:
                judgments = [
                    self._judgment(position, run, each, blobs, whole)
                    for position, run in judged.get(each.run.id, ())
                ]
                case = None
                if address := seen.get(each.run.id):
                    case = loads(blobs[address])
                elif each.run.id in seen and each.summary.selected:
                    case = self._catalog.eval(each.run.eval).row
                recording = each.run.recording if traced else None
                yield self._view(each, judgments, recording, case, blobs)

    def _located(self, column: Column[Any], values: Sequence[str]) -> list[tuple[int, Any]]:
        index = column.table
        query = select(index.c.position, events.c.type, events.c.version, events.c.payload)
        query = query.join_from(index, events, index.c.position == events.c.position)
        rows = sorted(rows_with(self._reader.db, query, column, values), key=itemgetter(0))
        return [(position, read_payload(*rest)) for position, *rest in rows if position <= self._at]

    def _facts(self, ids: Sequence[str], known: Mapping[str, JudgeRun]) -> list[_Facts]:
        """Read some eval runs with their slots, scores and tags. `known` is not read again."""
        reader, run_id, at = self._reader, self._run.id, self._at
        located = {run.id: (position, run) for position, run in self._located(eval_runs.c.id, ids)}
        stored = self._slot_states.get({run.slot.text for _, run in located.values()}, at)
        decoded = (restore(Slot, loads(each)) for each in stored.values())
        slots = {s.eval_run: s for s in decoded if s.active and s.eval_run in located}
        selected = {run for slot in slots.values() for run in slot.judgments.values()}
        judgments = {**known, **reader.judge_runs(selected - known.keys())}
        values = {name: run.scores for name, run in judgments.items()}
        overrides = override_values(reader.overrides(run_id, self._overridden & located.keys(), at))
        rules = self.rules({run.eval for _, run in located.values()})
        keyed = {located[run or ""][1].slot: slot for run, slot in slots.items()}
        tagged = self.tags.effective(keyed) if self.tags.exist else {}
        tags = self.tags.values(tagged)
        facts = []
        for position, run in (located[each] for each in ids if each in located):
            scores = {}
            if slot := slots.get(run.id):
                scores = effective_scores(rules[run.eval], slot, values, overrides.get(run.id, {}))
            summary = {name: getattr(run, name) for name in _COPIED}
            given = {c: rules[run.eval].criteria[c].counted(s.value) for c, s in scores.items()}
            summary.update(selected=bool(slot), position=position, scores=given)
            summary["weights"] = self._weights(rules[run.eval]) if run.eval in rules else {}
            names = self._names(rules[run.eval]) if run.eval in rules else {}
            tagged_by = {}
            if slot and tags:
                summary["tags"], chosen = tags[run.slot], tagged[run.slot].items()
                tagged_by = {name: slot.judgments[tag.judge] for name, tag in chosen if tag.judge}
            brief = restore(EvalRunSummary, summary)
            facts.append(_Facts(run, slot or Slot(), scores, brief, names, tagged_by))
        return facts

    def _view(
        self,
        facts: _Facts,
        judgments: list[JudgeRunView],
        address: Address | None,
        case: Mapping[str, Json] | None,
        blobs: dict[Address, bytes],
    ) -> EvalRunView:
        run, recording = facts.run, Recording()
        if address:
            recording = Recording.decode(blobs.get(address) or self._reader.blob(address))
        metrics = dict(recording.metrics)
        for each in judgments:
            if each.judge == IMPORTED and isinstance(each.output, dict):
                metrics[IMPORTED] = each.output.get("metrics")
        members = dict(
            vars(facts.summary),
            error=self._reader.text(run.error),
            recording=address,
            native=run.native,
            prompt=recording.prompt,
            response=Response(recording.response),
            messages=[{"text": ""} | compact(message) for message in recording.messages()],
            tools=recording.tools(),
            trace=[item.id for item in recording.items if not isinstance(item, NativeEvent)],
            data=case or recording.data,
            gaps=recording.gaps,
            workspace=recording.workspace,
            metrics=metrics,
            judgments=judgments,
            saving=self._savings.of(run, judgments) if run.is_cut_off else None,
            overrides=self._overrides(run.id) if run.id in self._overridden else [],
            scored_by={name: s.judge_run for name, s in facts.scores.items() if s.judge_run},
            criterion_names=facts.names,
            tagged_by=facts.tagged_by,
        )
        return restore(EvalRunView, members)

    def _judgment(
        self, position: int, run: JudgeRun, of: _Facts, blobs: dict[Address, bytes], whole: bool
    ) -> JudgeRunView:
        detail = self._detail(blobs[run.detail], run.judge) if run.detail else JudgeDetail()
        spec = self._spec(run.spec) if run.spec else JudgeSpec(run.judge)
        # The first release migrated checks without counting them.
        has_checks = run.checks or (run.model and run.native and detail.judgment.output)
        return JudgeRunView(
            id=run.id,
            judge=run.judge,
            state=run.state,
            selected=run.id in of.slot.judgments.values(),
            purpose=run.purpose,
            position=position,
            scores=detail.judgment.scores,
            value=detail.judgment.weighted(of.summary.weights),
            tags=detail.judgment.tags,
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
            checks=list(checks_in(detail.judgment.output)) if has_checks else [],
            source_text=self._reader.text(spec.files.get(spec.entry or "")) if whole else None,
            log=detail.log if whole else "",
            transcript=[self._turn(each) for each in detail.transcript] if whole else [],
        )

    def _turn(self, turn: Json) -> Json:
        stored = "blob" in turn
        return {"role": turn["role"], "text": self._reader.text(turn["blob"])} if stored else turn

    @cached_property
    def _overridden(self) -> set[str]:
        return {run for run, _ in self._override_states.items(self._at)}

    def _overrides(self, eval_run: str) -> list[OverrideView]:
        reader = self._reader
        in_force = reader.overrides(self._run.id, [eval_run], self._at).get(eval_run, {})
        changes = (reader.event(s.since) for s in reversed(self._override_states.history(eval_run)))
        return [
            OverrideView(
                criterion=change.criterion,
                value=change.value,
                lifted=change.lifted,
                in_force=in_force.get(change.criterion) == (change.value, event.position),
                reason=reader.text(change.reason),
                actor=change.actor or event.actor,
                position=event.position,
                time=event.time,
                lapsed=change.lapsed,
            )
            for event in changes
            if isinstance(change := event.payload, ScoreOverridden) and event.position <= self._at
        ]
