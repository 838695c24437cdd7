"""What a candidate plugin is, and one candidate run from its job to its outcome."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from math import fsum
from time import perf_counter, time_ns
from typing import TYPE_CHECKING, Protocol, TypedDict, cast

from openeval.core.benchmark.agents import untaken
from openeval.core.benchmark.contracts import AgentSettings
from openeval.core.benchmark.conversation import ChatMessage, Conversation, PromptPart
from openeval.core.benchmark.definition import Environment, Setup
from openeval.core.benchmark.run_reads import WHOLE_ROW, RunReads, column_digests
from openeval.core.codec import Address, Json, compact
from openeval.core.errors import (
    Blocked,
    BudgetSpent,
    ContextOverflow,
    InputError,
    ModelError,
    OpenEvalError,
    StopRun,
)
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.events.payloads import EvalRunState
from openeval.core.events.secrets import mask_keys
from openeval.core.events.slots import SlotKey
from openeval.core.extensions.members import member
from openeval.core.judging.run import JudgeOutcome
from openeval.core.models.cost import needs_price
from openeval.core.models.meter import Meter
from openeval.core.models.types import Model, ModelConfig, Reply, ToolSpec, Turn
from openeval.core.models.wallet import Account, own_account
from openeval.core.recording.masks import mask_blobs
from openeval.core.recording.metrics import Usage
from openeval.core.recording.recorder import Recorder
from openeval.core.running.conversations import last_answer, open_conversation
from openeval.core.running.early_stop import EarlyChecks, Monitor, checkpoint_of
from openeval.core.running.host import Host
from openeval.core.running.variants import check_variants

if TYPE_CHECKING:
    from asyncio import Timeout

_NO_REPLY = (
    "Time ran out before the model's first reply. If it is only slow, raise [candidate] timeout_s."
)
_REPLY_WAIT_S, _POLL_S = 120, 0.01


@dataclass(frozen=True)
class CandidateJob:
    """All that an executor needs to run one slot. It can be pickled."""

    slot: SlotKey
    prompt: str
    """The text to answer: the last of the user's `messages`."""
    setup: Setup
    environment: Environment
    limits: dict[str, float]
    model: ModelConfig | None
    """None for an agent that sets `uses_model = False`."""
    settings: dict[str, Json]
    """The benchmark's settings."""
    root: str
    hidden: list[str] = field(default_factory=list)
    """Paths that a candidate must never read: the judges and the store."""
    key_variables: list[str] = field(default_factory=list)
    messages: list[ChatMessage] = field(default_factory=list)
    """The opening chat messages, with any system message. By default, the prompt alone."""
    turns: list[str] = field(default_factory=list)
    """The user's later messages. Each is sent once the one before it has been answered."""
    data: dict[str, Json] | None = None
    """The case's row, for an agent that sets `reads_data`."""
    stored_data: dict[str, Json] | None = None
    """The same row with marks for its secrets, from which `task.reads` takes its digests."""
    checks: EarlyChecks | None = None
    """How its judges check it as it goes on. That is not for the agent to read."""

    def __post_init__(self) -> None:
        if not self.messages:
            object.__setattr__(self, "messages", [{"role": "user", "content": self.prompt}])

    @property
    def conversation(self) -> Conversation:
        """Its `messages` and `turns` together."""
        return Conversation(self.messages, self.turns)

    @property
    def parts(self) -> set[PromptPart]:
        """What it gives beside `prompt`. A candidate gets only the parts that it `takes`."""
        return self.conversation.parts


@dataclass
class CandidateTask:
    """A job as its candidate gets it. What is in `recorder` is evidence even after a limit."""

    job: CandidateJob
    host: Host
    buffer: BlobBuffer
    recorder: Recorder = field(default_factory=Recorder)
    native: bytes | None = None
    """The agent's own record of the session, kept beside ours."""
    deadline: "Timeout | None" = None
    untimed_s: float = 0
    served_by: set[str] = field(default_factory=set)
    """The model names that replies reported. `model` keeps this, and the next two."""
    is_cut: bool = False
    """Whether the model's last answer was cut at its token limit."""
    outage: ModelError | None = None
    """The provider's failure of the last request, which leaves the run unresolved."""
    reads: RunReads = field(default_factory=RunReads)
    """What else the result depends on. At first that is all of `job.data`."""
    is_offline: bool = False
    """Whether it is sure to have reached no service. Its unknown cost then stops no budget."""
    account: Account = field(default_factory=own_account)
    meters: dict[str, Meter] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    """Those that it came across, to mask beside the host's."""
    _monitor: Monitor | None = field(default=None, init=False)
    _is_untimed: bool = field(default=False, init=False)
    _is_decided: bool = field(default=False, init=False)
    _is_stopped: bool = field(default=False, init=False)

    @property
    def model(self) -> Model:
        """The model under test. Its usage goes into the recording's metrics."""
        assert self.job.model is not None
        return _Limited(self.meter(self.job.model), self)

    def open_conversation(self, system: str = "") -> list[Turn]:
        """Record the job's opening messages, and return them as a model takes them.

        `system` is the agent's own system message, which goes before the eval's.
        """
        return open_conversation(self.recorder, self.job.conversation, system)

    def checkpoint(self, recorder: Recorder | None = None) -> None:
        """Offer the run so far for an early check, as when a tool call has ended. It never waits.

        The steps are those of `recorder`, by default the task's own. If the judges decide, the
        agent is stopped as at a limit.
        """
        if self._monitor and self._monitor.is_watching:
            steps = recorder or self.recorder
            self._monitor.offer(checkpoint_of(steps, self.job.prompt, self.recorder.activity))

    def meter(self, config: ModelConfig) -> Meter:
        """Return the meter of a model that this job uses."""
        if config.ref not in self.meters:
            self.meters[config.ref] = self.host.meter(config, self.recorder.activity, self.account)
        return self.meters[config.ref]

    @property
    def is_abandoned(self) -> bool:
        """Whether it is being cancelled by more than its deadline, as by Ctrl-C."""
        import asyncio

        current = asyncio.current_task()
        return bool(
            current and current.cancelling() > bool(self.deadline and self.deadline.expired())
        )

    def check_cost(self) -> None:
        """Raise `LimitReached` at `max_cost_usd` or an early stop. Call this before a request."""
        if self._is_decided:
            self._is_stopped = True
            raise LimitReached("stopped")
        limit, usage = self.job.limits.get("max_cost_usd"), self.recorder.activity.usage
        if limit is not None and fsum(each.cost_usd or 0 for each in usage) >= limit:
            raise LimitReached("cost_limited")

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """Stop the candidate's clock for our own work, such as preparing and snapshots."""
        deadline, start = self.deadline, perf_counter()
        due = deadline.when() if deadline and not deadline.expired() else None
        if deadline and due:
            deadline.reschedule(None)
        was_untimed, self._is_untimed = self._is_untimed, True
        try:
            yield
        finally:
            self._is_untimed = was_untimed
            spent = perf_counter() - start
            self.untimed_s += spent
            if deadline and due:
                deadline.reschedule(due + spent)

    def _keys(self) -> list[str]:
        carried = self.job.checks.secrets if self.job.checks else ()
        return [*self.host.keys(self.job.key_variables), *self.secrets, *carried]

    async def _stop_early(self) -> None:
        """Bring the deadline forward. A reply on its way is paid for, so it is waited for."""
        import asyncio

        self._is_decided, clock = True, asyncio.get_running_loop().time
        requests, last = self.recorder.activity.requests, clock() + _REPLY_WAIT_S
        while self._is_untimed or (
            requests["started"] > requests["succeeded"] + requests["failed"] and clock() < last
        ):
            await asyncio.sleep(_POLL_S)
        if self.deadline and not self.deadline.expired():
            self._is_stopped = True
            self.deadline.reschedule(clock())


class _Limited:
    def __init__(self, model: Model, task: CandidateTask) -> None:
        self._model, self._task = model, task

    async def request(
        self, turns: Sequence[Turn], tools: Sequence[ToolSpec] = (), must_call: bool = False
    ) -> Reply:
        task = self._task
        task.check_cost()
        try:
            reply = await self._model.request(turns, tools, must_call)
        except ModelError as error:
            # After a first reply, it is the agent that has outgrown the window.
            has_grown = task.recorder.activity.requests["succeeded"]
            task.outage = None if has_grown and isinstance(error, ContextOverflow) else error
            raise
        task.outage, task.is_cut = None, reply.finish == "length"
        task.served_by.update(filter(None, [reply.model]))
        for gap in reply.gaps:
            task.recorder.gap(gap)
        return reply


class LimitReached(OpenEvalError):
    """Stops a candidate, which is then judged on what it did. The message is the run's state."""


class AgentFailed(OpenEvalError):
    """The agent crashed or gave up. That is its own doing, so the run is judged as it stands."""


class Candidate(AgentSettings, Protocol):
    """An agent that attempts evals, chosen by `[candidate] agent`. It needs `name` and `run`."""

    calls_models: bool = False
    """With no model under test, it may still pay for requests of its own. Otherwise it is free."""
    can_batch: bool = False
    """Whether `--batch` may batch its requests to `task.model`. It is then run anew for each round
    of replies, so the same replies must lead it to the same requests."""

    @abstractmethod
    async def run(self, task: CandidateTask) -> None:
        """Attempt `task.job.prompt`, and write what happens to `task.recorder`.

        It is cancelled at the time limit, or an early stop. After that, `LimitReached` or
        `AgentFailed`, the run is judged as it stands. Any other exception leaves it unresolved, and
        `StopRun` also ends the operation. So is a run unresolved whose last request to `task.model`
        failed.
        """

    def check(self, job: CandidateJob, host: Host) -> None:
        """Raise `InputError` if `job` cannot start on `host`. Nothing has been written yet."""
        return

    async def prepare(self, task: CandidateTask) -> None:
        """Set the workspace up, for the command `prepare`, and call no model.

        Record it as `task.recorder.workspace["initial"]`, or else the next candidate is asked.
        Raise `InputError` if a step of the eval fails.
        """
        return


class RunFields(TypedDict):
    """The fields of an `EvalRun` that running the candidate decides."""

    state: EvalRunState
    recording: Address
    size: int
    has_evidence: bool
    started_at: int
    elapsed_ms: float
    cost_usd: float | None
    error: Address | None
    native: Address | None
    served_by: list[str]
    billed_by: list[str]
    reads: Address | None
    stopped_early: bool


@dataclass(frozen=True)
class CandidateOutcome:
    """The result of one candidate run. `stop` says that every other run would fail alike."""

    fields: RunFields
    blobs: dict[Address, bytes]
    error: str | None = None
    stop: bool = False
    is_offline: bool = False
    checked: dict[str, JudgeOutcome] = field(default_factory=dict)
    """The early checks of each judge that made any. If they stopped the run, they score it."""

    def masked(self, keys: Sequence[str]) -> "CandidateOutcome":
        """Return the outcome with some secrets masked in all of it."""
        blobs, moved = mask_blobs(self.blobs, keys, self.fields["recording"])
        fields = self.fields.copy()
        fields["recording"] = moved.get(fields["recording"], fields["recording"])
        for name in ("error", "native", "reads"):
            fields[name] = moved.get(fields[name] or "", fields[name])
        for names in ("served_by", "billed_by"):  # An agent may name its own models.
            fields[names] = [mask_keys(each, keys) for each in fields[names]]
        error = self.error and mask_keys(self.error, keys)
        checked = {name: replace(each) for name, each in self.checked.items()}
        for each in checked.values():
            each.mask(keys)
        return replace(self, fields=fields, blobs=blobs, error=error, checked=checked)


def preparing_programs(environment: Environment) -> list[str]:
    """Return the programs that `prepare` steps start, less those in the workspace."""
    names = (step["argv"][0] for step in environment.preparation.get("prepare", ()))
    return [name for name in names if name.startswith("/") or "/" not in name]


def check_price(job: CandidateJob, config: ModelConfig, host: Host) -> None:
    """Raise `InputError` if the job has a cost limit and the model no known price."""
    if "max_cost_usd" in job.limits and not host.has_price(config):
        raise InputError(needs_price("max_cost_usd", config.ref))


def _agent(job: CandidateJob, host: Host) -> Candidate:
    """Return a job's agent with the job's own options, since the host may lack the settings."""
    registry = host.registry.with_options("candidates", job.settings.get("candidates", {}))
    agent: Candidate = registry.get("candidates", job.setup.agent)
    if problem := untaken(agent, job.setup.model, job.parts):
        raise InputError(problem)
    return agent


def check_candidate(job: CandidateJob, host: Host) -> None:
    """Raise `InputError` if the job cannot start on this host."""
    if job.model:
        check_price(job, job.model, host)
        # An agent's own options may tell variants apart.
        if not job.setup.options:
            check_variants(job.model, job.settings["models"], job.settings["providers"], host)
    if job.checks and job.checks.limits.max_cost_usd is not None:
        for model in filter(None, (each.model for each in job.checks.judges.values())):
            if not host.has_price(model):
                raise InputError(needs_price("max_cost_usd of early_stop", model.ref))
    agent = _agent(job, host)
    member(agent, Candidate, "check")(job, host)


async def run_candidate(job: CandidateJob, host: Host) -> CandidateOutcome:
    """Run one job within its limits. A failure is an outcome, never an exception."""
    task = CandidateTask(job, host, BlobBuffer())
    if job.checks is None:
        return (await _attempt(task)).masked(task._keys())
    monitor = task._monitor = Monitor(job.checks, host, task.account, task._keys, task._stop_early)
    try:
        outcome = await _attempt(task)
        checked = await monitor.finish(outcome.fields["stopped_early"])
    finally:
        monitor.cancel()
    return replace(outcome, checked=checked).masked(task._keys())


async def _attempt(task: CandidateTask) -> CandidateOutcome:
    import asyncio

    job, host = task.job, task.host
    if job.data is not None:
        task.reads.columns = column_digests(job.stored_data, [WHOLE_ROW])
    started_at, start = time_ns() // 1000, perf_counter()
    state: EvalRunState = "completed"
    error, own_error, stop, is_free = None, None, False, False
    try:
        async with asyncio.timeout(job.limits.get("timeout_s")) as deadline:
            task.deadline = deadline
            agent = _agent(job, host)
            is_free = not (job.model or member(agent, Candidate, "calls_models"))
            await agent.run(task)
    except LimitReached as limit:
        state = cast(EvalRunState, str(limit))
    except AgentFailed as failure:
        state, own_error = "crashed", str(failure)
    except (Exception, asyncio.CancelledError) as failure:
        current = asyncio.current_task()
        if not isinstance(failure, Exception) and current and current.cancelling():
            raise
        if deadline.expired() and not isinstance(failure, OpenEvalError):
            state = "timed_out"
        else:
            state, stop = _unresolved(failure), isinstance(failure, StopRun)
            known = isinstance(failure, OpenEvalError)
            error = str(failure) if known else f"The agent '{job.setup.agent}' raised {failure!r}"
    if error is None and task._is_stopped:  # However the agent took it.
        state, own_error = "stopped", None
    if error is None and (obstacle := _obstacle(task, state)):
        state, error, stop = _unresolved(obstacle), str(obstacle), isinstance(obstacle, StopRun)
    if task.is_cut and state in ("completed", "crashed"):
        state = "truncated"
    elapsed_ms = round(1000 * (perf_counter() - start - task.untimed_s), 1)
    activity = task.recorder.activity
    if state == "timed_out" and activity.requests["started"] and not activity.requests["succeeded"]:
        state, error = "failed", _NO_REPLY
    if is_free and not activity.usage:
        activity.usage.append(Usage(cost_usd=0))
    activity.elapsed.append((0, elapsed_ms))
    recording = task.recorder.finish(
        prompt=job.prompt, response=last_answer(task.recorder, job.conversation)
    )
    encoded = recording.encode()
    unbilled = error is not None and not activity.usage
    fields: RunFields = {
        "state": state,
        "recording": task.buffer.put(encoded),
        "size": len(encoded),
        # An outage, or a fault of ours, says nothing about the model, however far it had got.
        "has_evidence": error is None,
        "started_at": started_at,
        "elapsed_ms": elapsed_ms,
        "cost_usd": 0 if unbilled else recording.metrics["cost"]["usd"],
        "error": task.buffer.put_text(said) if (said := error or own_error) else None,
        "native": task.buffer.put(task.native) if task.native else None,
        "served_by": sorted(task.served_by),
        "billed_by": [] if [*task.meters] == [job.setup.model] else sorted(task.meters),
        "reads": task.buffer.put_json(reads) if (reads := compact(task.reads)) else None,
        "stopped_early": task._is_stopped and error is None,
    }
    return CandidateOutcome(fields, task.buffer.blobs, error, stop, task.is_offline)


def _obstacle(task: CandidateTask, state: EvalRunState) -> OpenEvalError | None:
    """Return what kept an agent from its model, even if the agent caught the error."""
    for meter in task.meters.values():
        late = meter.outage_behind(task.job.limits["timeout_s"]) if state == "timed_out" else None
        if obstacle := late or meter.obstacle:
            return obstacle
    return task.outage


def _unresolved(failure: BaseException) -> EvalRunState:
    if isinstance(failure, BudgetSpent):
        return "interrupted"
    return "blocked" if isinstance(failure, Blocked) else "failed"
