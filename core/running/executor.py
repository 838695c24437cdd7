"""What an executor plugin is: somewhere to run jobs."""

from dataclasses import dataclass
from inspect import isawaitable
from typing import Protocol

from openeval.core.codec import Address
from openeval.core.judging.run import JudgeJob, JudgeOutcome, Judging
from openeval.core.judging.verification import Receipt, VerificationRequest
from openeval.core.models.types import ModelConfig
from openeval.core.running.candidate import CandidateJob, CandidateOutcome, check_candidate
from openeval.core.running.host import Host


@dataclass(frozen=True)
class Requirements:
    """What the pending work requires of the machine that will do it."""

    models: list[ModelConfig]
    candidates: list[CandidateJob]
    """One of each kind."""
    key_variables: list[str]

    def check(self, host: Host) -> None:
        for model in self.models:
            host.connect(model)
        for job in self.candidates:
            check_candidate(job, host)


class Pool(Protocol):
    """Many jobs are awaited at once. A job's own failure is an outcome, never an exception.

    A pool on other machines also has `async check(needs)`, which runs `Requirements.check` there.
    """

    capacity: int
    """How many judge jobs that cost nothing may be in flight."""

    async def judge(self, job: JudgeJob) -> JudgeOutcome: ...

    async def record(self, job: CandidateJob) -> CandidateOutcome: ...

    async def close(self) -> None: ...


class Executor(Protocol):
    """Chosen by `--executor <name>` or `--executor <name>://<address>`."""

    name: str

    async def open(self, address: str, host: Host, concurrency: int) -> Pool: ...


async def judge_in_process(job: JudgeJob, host: Host) -> JudgeOutcome:
    """Run a judge in this event loop, with no isolation."""
    import asyncio

    def verify_now(request: VerificationRequest) -> tuple[Receipt, dict[Address, bytes]]:
        from concurrent.futures import ThreadPoolExecutor

        from openeval.core.running.verify import verify

        # The judge may be calling from this loop, which then cannot run anything else.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, verify(request, job, host)).result()

    judging, meter = Judging(job), host.meter(job.model) if job.model else None
    try:
        async with asyncio.timeout(job.timeout_s) as deadline:
            judge = host.registry.get("judges", job.spec.kind)
            result = judging.start(judge, host.read_blob, meter, verify_now)
            outcome = judging.finish(await result if isawaitable(result) else result)
    except Exception as error:
        outcome = judging.time_out() if deadline.expired() else judging.fail(error)
    return outcome.metered(meter)
