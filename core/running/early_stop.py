"""Has the judges check a run while it goes on, and stops it once they have all decided."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from inspect import isawaitable
from math import fsum
from time import perf_counter
from typing import NamedTuple

from openeval.core.benchmark.early_stop import EarlyStop
from openeval.core.codec import Address, Json, address_of, compact
from openeval.core.errors import InvalidJudgment
from openeval.core.events.secrets import mask_keys
from openeval.core.judging.checks import PREFIX, Check, CheckVerdict
from openeval.core.judging.judgment import JudgeDetail, Judgment
from openeval.core.judging.llm.checks import CheckEnded, CheckingModel, require_decided
from openeval.core.judging.run import JudgeJob, JudgeOutcome, Judging
from openeval.core.models.meter import Meter
from openeval.core.models.wallet import Account
from openeval.core.recording.metrics import Activity, measure, total_tokens
from openeval.core.recording.model import Message, Recording, ToolCall
from openeval.core.recording.recorder import Recorder
from openeval.core.running.host import Host

_LONGEST_REASON = 4000


@dataclass(frozen=True)
class EarlyChecks:
    """How one run is checked. It can be pickled."""

    limits: EarlyStop
    judges: Mapping[str, JudgeJob]
    """Each judge's job, by its name, without a recording."""
    secrets: Sequence[str] = field(default=(), repr=False)
    """Those that the job's own files and settings carry, which another machine does not know."""


def checkpoint_of(recorder: Recorder, prompt: str, activity: Activity) -> Recording:
    """Copy what a recorder holds now, without files."""
    items = [copy(each) for each in recorder.items]
    calls = [(each.name, each.status) for each in items if isinstance(each, ToolCall)]
    own = (each for each in reversed(items) if isinstance(each, Message) and not each.session_id)
    said = (each.text for each in own if each.role == "assistant" and each.text.strip())
    given = {key: value for key, value in recorder.origin.items() if key == "given_messages"}
    return Recording(
        prompt,
        next(said, ""),
        items,
        measure(activity, calls),
        gaps=recorder.gaps,
        coverage=PREFIX,
        origin=given,
    )


class _Made(NamedTuple):
    check: Check
    outcome: JudgeOutcome
    meter: Meter
    prefix: bytes


class Monitor:
    """Checks the newest checkpoint of one run, one check at a time, beside the candidate.

    `secrets` gives those to mask, and `stop` is awaited once every judge has decided.
    """

    def __init__(
        self,
        checks: EarlyChecks,
        host: Host,
        account: Account,
        secrets: Callable[[], Sequence[str]],
        stop: Callable[[], Awaitable[None]],
    ) -> None:
        import asyncio

        self._checks, self._host, self._account = checks, host, account
        self._secrets, self._stop = secrets, stop
        self._made: dict[str, list[_Made]] = {name: [] for name in checks.judges}
        self._meters: list[Meter] = []
        self._newest, self._offered = Recording(), asyncio.Event()
        self._is_over = self._is_checking = False
        self._ending: str | None = None
        self._watching = asyncio.create_task(self._watch())

    @property
    def is_watching(self) -> bool:
        """Whether a checkpoint could still be checked."""
        return not self._watching.done()

    def offer(self, checkpoint: Recording) -> None:
        """Take a checkpoint, in place of any that is still waiting."""
        self._newest = checkpoint
        self._offered.set()

    def cancel(self) -> None:
        """Give up, even in the middle of a request."""
        self._watching.cancel()

    async def finish(self, has_stopped: bool) -> dict[str, JudgeOutcome]:
        """End the checks, and return an outcome for each judge that made any.

        A request in flight is waited for, so that its cost is known. Only if the checks
        `has_stopped` the run do the outcomes have scores: any other is judged as a whole.
        """
        import asyncio

        self._is_over = True
        try:
            if self._is_checking:
                await asyncio.wait([self._watching])
        finally:
            self.cancel()
        return {name: self._outcome(made, has_stopped) for name, made in self._made.items() if made}

    async def _watch(self) -> None:
        import asyncio

        limits, undecided = self._checks.limits, list(self._checks.judges)
        while self._has_checks_for(undecided):
            await self._offered.wait()
            self._offered.clear()
            checkpoint, start, verdict = self._newest, perf_counter(), "decided"
            self._is_checking = True
            with suppress(CheckEnded):
                while undecided and verdict == "decided":
                    self._guard()
                    if (verdict := await self._check(undecided[0], checkpoint)) == "decided":
                        undecided.pop(0)
            self._is_checking = False
            if self._is_over or verdict == "error":
                return
            if not undecided:
                await self._stop()
                return
            if self._has_spent_all():
                self._ending = f"The checks ended at max_cost_usd = {limits.usd:g}."
                return
            if self._has_checks_for(undecided):
                await asyncio.sleep(start + limits.min_interval_s - perf_counter())
        self._ending = f"The checks ended at max_checks = {limits.max_checks}."

    def _has_checks_for(self, judges: Sequence[str]) -> bool:
        """Tell whether each judge can still have a check. With fewer, none could stop the run."""
        return sum(map(len, self._made.values())) + len(judges) <= self._checks.limits.max_checks

    def _has_spent_all(self) -> bool:
        usage = (each for meter in self._meters for each in meter.activity.usage)
        return fsum(each.cost_usd or 0 for each in usage) >= self._checks.limits.usd

    def _guard(self) -> None:
        if self._is_over:
            raise CheckEnded("The run ended before the check did.")
        if self._has_spent_all():
            raise CheckEnded("The checks reached max_cost_usd.")

    async def _check(self, name: str, checkpoint: Recording) -> CheckVerdict:
        import asyncio

        host, prefix = self._host, mask_keys(checkpoint.encode(), self._secrets())
        job = replace(
            self._checks.judges[name], recording=prefix, recording_address=address_of(prefix)
        )
        assert job.model is not None
        self._meters.append(meter := host.meter(job.model, account=self._account))
        judging, model = Judging(job), CheckingModel(meter, self._guard)
        is_ended = False
        try:
            async with asyncio.timeout(job.timeout_s) as deadline:
                judge = host.registry.get("judges", job.spec.kind)
                result = judging.start(judge, host.read_blob, model)
                outcome = judging.finish(await result if isawaitable(result) else result)
        except CheckEnded as ended:
            is_ended, outcome = True, replace(judging.fail(ended), error=str(ended))
        except Exception as error:
            outcome = judging.time_out() if deadline.expired() else judging.fail(error)
        verdict, reason = _verdict(outcome, model.reason_to_continue, is_ended)
        check = Check(
            verdict,
            mask_keys(reason, self._secrets())[:_LONGEST_REASON],
            job.recording_address,
            checkpoint.metrics["requests"]["succeeded"],
            meter.cost_usd,
            outcome.elapsed_ms,
        )
        self._made[name].append(_Made(check, outcome, meter, prefix))
        return verdict

    def _outcome(self, made: Sequence[_Made], has_stopped: bool) -> JudgeOutcome:
        """Join one judge's checks into the outcome of one judge run."""
        last = made[-1].outcome
        detail = last.detail if has_stopped else JudgeDetail()
        own = detail.judgment.output
        output: dict[str, Json] = own if isinstance(own, dict) else {}
        output |= {"checks": [compact(each.check) for each in made]}
        output |= {"ending": self._ending} if self._ending else {}
        detail = replace(
            detail,
            judgment=replace(detail.judgment, output=output),
            transcript=[turn for each in made for turn in each.meter.transcript],
            tokens=total_tokens([usage for each in made for usage in each.meter.activity.usage]),
        )
        costs = [each.check.cost_usd for each in made]
        prefixes: dict[Address, bytes] = {address_of(each.prefix): each.prefix for each in made}
        return replace(
            last,
            state="completed" if has_stopped else "undecided",
            values=last.values if has_stopped else {},
            error=None,
            encoded=detail.encode(),
            started_at=made[0].outcome.started_at,
            elapsed_ms=fsum(each.outcome.elapsed_ms for each in made),
            cost_usd=None if None in costs else fsum(filter(None, costs)),
            stop=False,
            blobs=prefixes,
        )


def _verdict(
    outcome: JudgeOutcome, reason_to_continue: str | None, is_ended: bool
) -> tuple[CheckVerdict, str]:
    if reason_to_continue is not None:
        return "continue", reason_to_continue
    if outcome.state != "completed":
        return "continue" if is_ended else "error", outcome.error or ""
    try:
        judgment: Judgment = require_decided(outcome.detail.judgment)
    except InvalidJudgment as undecided:
        return "continue", str(undecided)
    return "decided", ", ".join(f"{name} = {value}" for name, value in judgment.values.items())
