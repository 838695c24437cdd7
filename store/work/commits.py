"""Finished results wait here briefly, and are committed together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from openeval.core.benchmark.live_files import LiveFiles
from openeval.core.codec import Address, address_of, dumps, encode_text, loads
from openeval.core.events.ids import new_id, rising_id
from openeval.core.events.payloads import (
    BatchRepliesUsed,
    EvalRun,
    EvalRunStarted,
    JudgeRun,
    Payload,
)
from openeval.core.events.secret_texts import cut_secrets
from openeval.core.events.secrets import spellings
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.judging.judgment import stored_tags
from openeval.core.judging.run import JudgeJob, JudgeOutcome
from openeval.core.models.wallet import Wallet
from openeval.core.planning.plan import Plan
from openeval.core.planning.steps import Step, WorkItem
from openeval.core.running.candidate import CandidateJob, CandidateOutcome
from openeval.store.batching.balance import Balance
from openeval.store.ledger.extracts import with_extracts
from openeval.store.ledger.ledger import Ledger
from openeval.store.ledger.writer import Operation, Writer
from openeval.store.work.spending import SpendingNotes
from openeval.store.work.tracker import Finished, Task

_MOST_RESULTS, _MOST_BYTES = 4000, 16 << 20


class Commits:
    """Turns outcomes into events, appends them in groups, and selects them. True if any wait."""

    def __init__(
        self,
        ledger: Ledger,
        operation: Operation,
        plan: Plan,
        wallet: Wallet,
        keys: Sequence[str],
        reason: str | None,
        balance: Balance,
    ) -> None:
        self._ledger, self._operation, self._plan = ledger, operation, plan
        self._wallet, self._keys, self._reason = wallet, keys, reason
        self._definition = address_of(plan.catalog.definition.encode())
        self._events: list[Payload] = []
        self._blobs: dict[Address, bytes] = {}
        self._bytes = 0
        self._finished: list[Finished] = []
        self._used = defaultdict[str, list[str]](list)
        self.spending = SpendingNotes(plan.run.id, wallet, plan.schedule.payers, balance)

    @property
    def is_full(self) -> bool:
        """Whether so much waits that it should be committed now."""
        return len(self._finished) >= _MOST_RESULTS or self._bytes >= _MOST_BYTES

    def __bool__(self) -> bool:
        return bool(self._events) or self.spending.is_due

    def start(self, task: Task) -> str:
        """Note that a candidate starts, and return the id of its eval run."""
        self._events.append(EvalRunStarted(eval_run := new_id("eval"), *task.step.item.slot))
        return eval_run

    def recorded(
        self, task: Task, eval_run: str, job: CandidateJob, outcome: CandidateOutcome
    ) -> None:
        """Add a candidate's outcome."""
        catalog, item = self._plan.catalog, task.step.item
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
        text = encode_text(catalog.prompt(catalog.eval(item.eval)))
        self._add(Finished(task, run, outcome.error), outcome.blobs | {address_of(text): text})
        for name, checked in outcome.checked.items():
            assert job.checks is not None
            recording = outcome.blobs[outcome.fields["recording"]]
            judge_job = replace(job.checks.judges[name], recording=recording, run=run)
            step = Step(WorkItem(*item.slot, "judge", "checked early", name, run.id))
            count = len(checked.detail.judgment.output["checks"])
            self.judged(Task(task.number, step, follows=True), judge_job, checked, count)
            # The checks were paid from the candidate's tab, and now have a result of their own.
            self._wallet.note(item.model, -(checked.cost_usd or 0))

    def judged(self, task: Task, job: JudgeJob, outcome: JudgeOutcome, checks: int = 0) -> None:
        """Add a judge's outcome, which may be that of some early `checks`."""
        item, data = task.step.item, None
        assert item.eval_run and item.judge
        detail, blobs = outcome.store(self._keys_for(job, outcome), bool(job.model))
        if job.data:
            data = address_of(row := dumps(self._plan.catalog.eval(item.eval).row))
            blobs[data] = row
        run = JudgeRun(
            rising_id("judge"),
            item.eval_run,
            item.judge,
            outcome.state,
            outcome.values,
            detail,
            job.spec_address,
            data,
            self._plan.purpose,
            job.spec.model,
            outcome.cost_usd,
            outcome.started_at,
            outcome.elapsed_ms,
            reads=address_of(outcome.reads) if outcome.reads else None,
            checks=checks,
            of_stopped_run=bool(job.run and job.run.is_cut_off),
            tags=stored_tags(outcome.encoded, blobs),
        )
        if run.reads and outcome.reads:
            blobs[run.reads] = outcome.reads
        self._add(Finished(task, run, outcome.error), blobs)

    def mark_batched(self, replies: Mapping[str, str]) -> None:
        """Note that the result just added was made of these replies, each with its batch."""
        last = self._finished[-1]
        record = replace(last.record, batched=True, elapsed_ms=None)
        self._events[-1], self._finished[-1] = record, last._replace(record=record)
        for request, batch in replies.items():
            self._used[batch].append(request)

    def _keys_for(self, job: JudgeJob, outcome: JudgeOutcome) -> list[str]:
        """What the recording or an id has is stored already, and a quote must stay exact."""
        keys = list(self._keys)
        if outcome.reads and b'"keys:' in outcome.reads:
            keys += LiveFiles(self._plan.benchmark.root).secrets(loads(outcome.reads)["files"])
        if not job.model and b'"workspace":{' in job.recording:
            # It may have read a workspace's secrets, and cut one short in a reason.
            keys += cut_secrets(outcome.encoded, keys)
        if not outcome.may_hold(keys):
            return []
        ids = " ".join(outcome.values)
        return [key for key in keys if key not in ids and spellings(key)[0] not in job.recording]

    def _add(self, finished: Finished, blobs: dict[Address, bytes]) -> None:
        self._events.append(finished.record)
        self._blobs.update(blobs)
        self._bytes += sum(map(len, blobs.values()))
        self._finished.append(finished)

    def commit(self) -> list[Finished]:
        """Append all that waits, and return the results that are now on disk."""
        with self._ledger.write(self._operation) as writer:
            writer.put_all(self._blobs)
            writer.append(self._plan.run.id, *with_extracts(writer, self._events))
            self._use_replies(writer)
            self.spending.write(writer)
            run = writer.run(self._plan.run.id)
            # A revert in mid-run wins. The results stay in history, where a later plan finds them.
            if self._plan.purpose == "score" and run and run.definition == self._definition:
                self._select(writer, run.id)
        finished, self._events, self._blobs, self._finished = self._finished, [], {}, []
        self._bytes = 0
        return finished

    def _use_replies(self, writer: Writer) -> None:
        """A reply's cost moves from the balance to its result in one append, so it counts once."""
        if self._used:
            writer.append(
                self._plan.run.id, *map(BatchRepliesUsed, self._used, self._used.values())
            )
            self._used.clear()
            for task, record, _ in self._finished:
                if record.batched:
                    self.spending.balance.usd[task.step.calls[0].payer] -= record.cost_usd or 0

    def _select(self, writer: Writer, run: str) -> None:
        """Select each result, unless someone has changed its slot since it was planned."""
        sound = [
            (t.step.item.slot, t.step, r)
            for t, r, error in self._finished
            if r.state == "blocked" or not (error or r.state == "undecided")
        ]
        slots = writer.slots(run, {key for key, _, _ in sound})
        recorded: dict[SlotKey, Slot] = {}
        judged: dict[SlotKey, Slot] = {}
        for key, step, record in sound:
            if (slot := slots.get(key)) is None:
                continue
            if isinstance(record, EvalRun):
                if slot.eval_run == step.selected:
                    retries = slot.retries + (step.is_retry and slot.eval_run is not None)
                    slots[key] = recorded[key] = replace(slot.recorded(record.id), retries=retries)
            elif slot.eval_run == record.eval_run and (
                slot.judgments.get(record.judge) == step.selected
            ):
                slots[key] = judged[key] = slot.judged(record.judge, record.id)
        writer.select(run, "recorded", recorded.items(), self._reason)
        writer.select(run, "judged", judged.items(), self._reason)
