"""Finished results wait here briefly, and are committed together."""

from dataclasses import dataclass, replace

from openeval.core.codec import Address, address_of, dumps, encode_text
from openeval.core.events.ids import new_id, rising_id
from openeval.core.events.payloads import EvalRun, EvalRunStarted, JudgeRun, Payload, Purpose
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.judging.run import JudgeJob, JudgeOutcome
from openeval.core.planning.planner import WorkItem
from openeval.core.running.candidate import CandidateJob, CandidateOutcome
from openeval.store.ledger.writer import Operation, Writer
from openeval.store.work.preparation import Preparation


@dataclass(frozen=True)
class Finished:
    item: WorkItem
    record: EvalRun | JudgeRun
    error: str | None


class Commits:
    def __init__(
        self,
        prepared: Preparation,
        operation: Operation,
        keys: tuple[str, ...],
        purpose: Purpose,
        reason: str | None,
    ) -> None:
        self._prepared, self._operation, self._keys = prepared, operation, keys
        self._purpose, self._reason = purpose, reason
        self._events: list[Payload] = []
        self._blobs: dict[Address, bytes] = {}
        self._finished: list[Finished] = []

    def __bool__(self) -> bool:
        return bool(self._events)

    def start(self, item: WorkItem) -> str:
        eval_run = new_id("eval")
        self._events.append(EvalRunStarted(eval_run, *item.slot))
        return eval_run

    def recorded(
        self, item: WorkItem, eval_run: str, job: CandidateJob, outcome: CandidateOutcome
    ) -> None:
        catalog = self._prepared.catalog
        setup, environment, prompt = catalog.version(catalog.eval(item.eval), item.model)
        run = EvalRun(
            eval_run,
            *item.slot,
            setup=setup,
            environment=environment,
            prompt=prompt,
            limits=job.limits,
            replaces=item.eval_run,
            **outcome.fields,
        )
        text = encode_text(job.prompt)
        self._add(Finished(item, run, outcome.error), outcome.blobs | {address_of(text): text})

    def judged(self, item: WorkItem, job: JudgeJob, outcome: JudgeOutcome) -> None:
        assert item.eval_run and item.judge
        detail, blobs = outcome.store(self._keys)
        each = self._prepared.catalog.eval(item.eval)
        if each.data:
            blobs[each.data] = dumps(each.row)
        run = JudgeRun(
            rising_id("judge"),
            item.eval_run,
            item.judge,
            outcome.state,
            outcome.detail.judgment.values,
            detail,
            job.spec_address,
            each.data,
            self._purpose,
            job.spec.model,
            outcome.cost_usd,
            outcome.started_at,
            outcome.elapsed_ms,
        )
        self._add(Finished(item, run, outcome.detail.error), blobs)

    def _add(self, finished: Finished, blobs: dict[Address, bytes]) -> None:
        self._events.append(finished.record)
        self._blobs.update(blobs)
        self._finished.append(finished)

    def commit(self) -> list[Finished]:
        """Returns the results that are now on disk."""
        prepared = self._prepared
        with prepared.session.ledger.write(self._operation) as writer:
            writer.put_all(self._blobs)
            writer.append(prepared.run.id, *self._events)
            state = writer.run(prepared.run.id)
            # A revert in mid-run wins. The results stay in history, where a later plan finds them.
            if self._purpose == "score" and state and state.definition == prepared.address:
                self._select(writer)
        finished, self._events, self._blobs, self._finished = self._finished, [], {}, []
        return finished

    def _select(self, writer: Writer) -> None:
        """Select each result, unless someone has changed its slot since it was planned."""
        run_id, expected = self._prepared.run.id, self._prepared.schedule.slots
        slots = writer.slots(run_id, {each.item.slot for each in self._finished})
        recorded: dict[SlotKey, Slot] = {}
        judged: dict[SlotKey, Slot] = {}
        for each in self._finished:
            key, record = each.item.slot, each.record
            if (slot := slots.get(key)) is None or each.error:
                continue
            if isinstance(record, EvalRun):
                if slot.eval_run == expected[key].eval_run:
                    retried = key in self._prepared.scope.retry and slot.eval_run is not None
                    slot = replace(slot.recorded(record.id), retries=slot.retries + retried)
                    slots[key] = expected[key] = recorded[key] = slot
            elif slot.eval_run == record.eval_run and (
                slot.judgments.get(record.judge) == expected[key].judgments.get(record.judge)
            ):
                slots[key] = judged[key] = slot.judged(record.judge, record.id)
        writer.select(run_id, "recorded", recorded.items(), self._reason)
        writer.select(run_id, "judged", judged.items(), self._reason)
