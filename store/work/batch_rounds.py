"""Runs the jobs whose requests go in batches, a round of replies at a time."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from time import monotonic

from openeval.core.errors import ModelError
from openeval.core.judging.run import JudgeJob, JudgeOutcome
from openeval.core.models.replay import current_replay
from openeval.core.models.wallet import Wallet
from openeval.core.packed import PackedQueue
from openeval.core.planning.batch_budget import BatchBudget, Refusal
from openeval.core.planning.plan import Plan
from openeval.core.running.candidate import CandidateJob, CandidateOutcome, run_candidate
from openeval.core.running.executor import judge_in_process
from openeval.store.batching.index import Entry, RequestIndex, planned_event
from openeval.store.batching.manager import BatchManager
from openeval.store.batching.replay import JobReplay
from openeval.store.session import Session
from openeval.store.work.batch_forecasts import Forecaster
from openeval.store.work.batch_order import ShuffledTasks
from openeval.store.work.batch_outbox import Outbox, Outgoing
from openeval.store.work.commits import Commits
from openeval.store.work.jobs import Jobs
from openeval.store.work.tracker import Task, Tracker

_FIRST_POLL_S, _LONGEST_POLL_S, _POLL_GROWTH = 0.2, 60, 1.5
_TURN_S = 0.1
"""How long jobs are replayed before their results are committed and other work goes on."""
_WAITING = "a batch holds its request"
_UNSURE = "it is sent once the open batches have shown what they cost"


class BatchRounds:
    """Takes a job from its start to the first reply that it lacks, until it lacks none.

    The jobs run in this process, whatever the executor, since they only read replies.
    """

    def __init__(
        self,
        session: Session,
        plan: Plan,
        manager: BatchManager,
        index: RequestIndex,
        jobs: Jobs,
        wallet: Wallet,
        commits: Commits,
        tracker: Tracker,
        waits: bool,
    ) -> None:
        assert plan.batching
        self._session, self._plan, self._batching = session, plan, plan.batching
        self._manager, self._index, self._jobs, self._waits = manager, index, jobs, waits
        self._wallet, self._commits, self._tracker = wallet, commits, tracker
        rubrics = {judge.spec for judge in plan.catalog.definition.all_judges() if judge.model}
        is_mixed = len(plan.schedule.usual_usd) > 1 or len(rubrics) > 1
        self._budget, self._outbox = BatchBudget(wallet, is_mixed), Outbox(manager)
        self._judgments, self._recordings = PackedQueue[Task](), PackedQueue[Task]()
        self._unstarted, self._is_gathering = ShuffledTasks(), False
        self._unsent = PackedQueue[tuple[Task, str]]()
        """Each with the id of a request of its that is in the outbox, or has just left it."""
        self._waiting = defaultdict[str, PackedQueue[Task]](PackedQueue)
        self._postponed: dict[Refusal, PackedQueue[Task]] = {
            "over": PackedQueue(),
            "unsure": PackedQueue(),
        }
        self._outdated: set[Refusal] = set()
        """The refusals that were given before the last batch settled."""
        self._known = {batch.id: batch.is_open for batch in manager.batches.values()}
        manager.note_spending = commits.spending.write
        manager.ceiling_usd = wallet.ceiling.usd if wallet.ceiling else None
        self._forecaster, self._has_sent = Forecaster(session.ledger, plan, manager, index), False
        # A ceiling that nobody chose rests on an estimate, which leaves the earlier batches out.
        if wallet.ceiling and wallet.ceiling.is_chosen:
            self._count_earlier()

    @property
    def ready(self) -> int:
        """The number of tasks that can be replayed now."""
        return len(self._judgments) + len(self._recordings)

    def take(self, task: Task) -> bool:
        """Queue a paid task, if it is to be batched or a batch may have begun it."""
        is_begun = self._batching.sent(task.step).place in self._index.places
        if not ((is_begun or self._batching.is_on) and self._batching.can_batch(task.step)):
            return False
        if is_begun or task.follows:
            self._queue(task)
        else:
            self._unstarted.append(task)
            self._is_gathering = True
        return True

    async def replay(self) -> list[Task]:
        """Replay ready tasks for a moment, judges first. Return those that are to run live."""
        live, end = [], monotonic() + _TURN_S
        while self.ready and monotonic() < end:
            job: JudgeJob | CandidateJob
            if self._judgments:
                task, job = self._jobs.judge(self._judgments.front())
            else:
                task = self._recordings.front().popleft()
                # An early check would have nothing to save, and requests of its own.
                job = replace(self._jobs.candidate(task.step), checks=None)
            if not await self._replay(task, job):
                # The plan may have taken it for paid already.
                item = replace(task.step.item, estimate_usd=task.step.item.estimate_usd or None)
                live.append(task._replace(step=task.step._replace(item=item)))
        return live

    async def advance(self) -> bool:
        """Send what is noted and wait, when no other work is left. Tell whether there is more."""
        if self._unstarted:
            self._release_unstarted()
            return True
        await self._outbox.flush()
        self._update_index()
        for task, request in self._unsent.drain():
            if held := self._index.requests.get(request):
                self._waiting[held.batch].append(task)
            else:
                self._queue(task)
        self._wake()
        self._try_again("unsure")
        if self._waits and not self.ready:
            await self._await_any()
        if not self._outbox.sent:
            self._try_again("over")
            self._try_again("unsure")
        if has_work := bool(self.ready or (self._waits and self._manager.open)):
            return has_work
        self._leave_rest()
        return False

    def _release_unstarted(self) -> None:
        """Queue the new tasks once a turn has brought no more, since a plan is read in parts."""
        if not self._is_gathering:
            for task in self._unstarted.drain():
                self._queue(task)
        self._is_gathering = False

    def _leave_rest(self) -> None:
        """List the tasks that wait for a batch, or for room under the ceiling."""
        for task in (task for tasks in self._waiting.values() for task in tasks.drain()):
            self._tracker.leave(task, "waiting", _WAITING)
        self._wallet.was_reached |= bool(self._postponed["over"])
        for refusal, tasks in self._postponed.items():
            why = _UNSURE if refusal == "unsure" else f"over {self._wallet.ceiling}"
            for task in tasks.drain():
                self._tracker.leave(task, "deferred", f"{task.step.item.reason}; {why}")
        if self._has_sent and (ceiling := self._wallet.ceiling):
            self._manager.check_ceiling("This command", self._budget.billed_usd, ceiling.usd)
        self._waiting.clear()
        self._has_sent = False

    def _try_again(self, refusal: Refusal) -> None:
        """Queue the refused tasks again, once the work that is under way has had its turn."""
        if refusal in self._outdated and not self.ready:
            self._outdated.remove(refusal)
            for task in self._postponed[refusal].drain():
                self._queue(task)

    def _queue(self, task: Task) -> None:
        (self._judgments if task.step.item.judge else self._recordings).append(task)

    async def _replay(self, task: Task, job: JudgeJob | CandidateJob) -> bool:
        """Run a job on the replies so far. False says that it is no batch's after all."""
        assert job.model
        place = self._batching.sent(task.step).place
        replay = JobReplay(self._index, self._manager.access.api(job.model), place)
        token, host = current_replay.set(replay), self._jobs.host
        try:
            outcome = await (
                judge_in_process(job, host)
                if isinstance(job, JudgeJob)
                else run_candidate(job, host)
            )
        finally:
            current_replay.reset(token)
        if self._forecaster.learn(task.step, replay):
            self._outdated.update(self._postponed)
        if not replay.missing:
            self._finish(task, job, outcome, list(replay.used))
            return True
        held = [self._index.requests[n.id] for n in replay.missing if n.id in self._index.requests]
        reasons = (self._manager.unanswered.get(each.id) for each in replay.missing)
        if held:
            self._waiting[held[0].batch].append(task)
        elif reason := next(filter(None, reasons), None):
            self._tracker.leave_unanswered(task, f"No reply: {reason.rstrip('.')}. Run it again.")
        elif self._batching.is_on or replay.used:
            await self._request(task, replay)
        else:
            return False
        return True

    def _finish(
        self,
        task: Task,
        job: JudgeJob | CandidateJob,
        outcome: JudgeOutcome | CandidateOutcome,
        used: list[str],
    ) -> None:
        if isinstance(job, JudgeJob) and isinstance(outcome, JudgeOutcome):
            self._commits.judged(task, job, outcome)
        elif isinstance(job, CandidateJob) and isinstance(outcome, CandidateOutcome):
            masked = outcome.masked(self._jobs.candidate_keys)
            self._commits.recorded(task, self._commits.start(task), job, masked)
        if used:
            self._commits.mark_batched(
                {each: self._index.requests.pop(each).batch for each in used}
            )

    async def _request(self, task: Task, replay: JobReplay) -> None:
        """Put a job's missing requests into the outbox, if they all fit under the ceiling."""
        step, missing, api = task.step, replay.missing, self._manager.access.api
        try:
            encoded = [await api(n.config).encode(n.turns, n.tools, n.must_call) for n in missing]
        except ModelError as error:
            self._tracker.leave_unanswered(task, str(error))
            return
        forecast = self._forecaster.forecast(task, replay, encoded)
        if isinstance(held := self._budget.reserve(forecast), str):
            self._postponed[held].append(task)
            return
        self._has_sent = True
        is_forced = step.item.judge and self._plan.purpose == "score"
        place, version, _ = self._batching.sent(step)
        usd = forecast.usd and forecast.usd / len(missing)
        for noted, request in zip(missing, encoded, strict=True):
            entry = Entry(noted.id, place, version, step.selected if is_forced else None)
            await self._outbox.add(
                forecast.sort.kind, noted.config, Outgoing(entry, request, usd, held)
            )
            held = 0
        self._unsent.append((task, missing[0].id))

    async def _await_any(self) -> None:
        """Poll the open batches until one has closed."""
        seconds, manager = _FIRST_POLL_S, self._manager
        waited_for = manager.open
        while waited_for and len(manager.open) == len(waited_for):
            manager.announce_wait()
            await asyncio.sleep(seconds)
            self._wallet.guard()
            for batch in waited_for:
                await manager.look(manager.batches[batch.id])
            seconds = min(seconds * _POLL_GROWTH, _LONGEST_POLL_S)
        self._update_index()
        self._wake()

    def _update_index(self) -> None:
        """Bring the index and the budget up to date with the batches that are new or closed."""
        for batch in self._manager.batches.values():
            if self._known.get(batch.id) == batch.is_open:
                continue
            self._known[batch.id] = batch.is_open
            with self._session.ledger.read() as reader:
                self._index.update(reader, batch)
            if not batch.is_open:
                self._outdated.update(self._postponed)
                if batch.id in self._outbox.sent:
                    self._budget.settle(self._outbox.sent.pop(batch.id), batch.cost_usd)

    def _count_earlier(self) -> None:
        """Count the batches that this operation has collected, or may yet, against its ceiling."""
        self._wallet.spent += sum(self._manager.balance.usd.values())
        with self._session.ledger.read() as reader:
            for batch in self._manager.open:
                held = planned_event(reader, batch).held_usd or batch.estimate_usd or 0
                self._outbox.sent[batch.id] = self._budget.hold(held)

    def _wake(self) -> None:
        for name in [each for each in self._waiting if not self._manager.batches[each].is_open]:
            for task in self._waiting.pop(name).drain():
                self._queue(task)
