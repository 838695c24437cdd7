"""The coordinator holds the money, so a worker asks it before and after each model request."""

import asyncio
from dataclasses import astuple
from typing import Any

from openeval import OpenEvalError, StopRun
from openeval.plugins.executors.dask.asking import question
from openeval.unstable import Account, Charge, Quote

_ANSWER_S = 120


class RemoteAccount(Account):
    """The worker's end of one job's account."""

    def __init__(self, worker: Any, operation: str, job: str) -> None:
        self._worker, self._operation, self._job = worker, operation, job

    async def admit(self, quote: Quote) -> None:
        await self._ask("admit", quote.model, quote.usd)

    async def charge(self, quote: Quote, charge: Charge) -> None:
        await self._ask("charge", quote.model, quote.usd, *astuple(charge))

    async def warn(self, notice: str) -> None:
        await self._ask("warn", notice)

    async def _ask(self, subject: str, *details: object) -> None:
        with question(self._worker, self._operation, subject, self._job, *details) as (
            send,
            answer,
        ):
            send()
            try:
                refusal = await asyncio.wait_for(asyncio.wrap_future(answer), _ANSWER_S)
            except TimeoutError:
                raise StopRun("The coordinator has gone.") from None
        if refusal:
            raise refusal


class Accounts(dict[str, Account]):
    """The coordinator's end: the account of each job that is out, by its key."""

    async def admit(self, job: str, model: str, likely: float | None) -> OpenEvalError | None:
        """Return why a request must not be sent, if there is a reason."""
        if job not in self:
            return StopRun("Its job has ended.")
        try:
            await self[job].admit(Quote(model, likely))
        except OpenEvalError as refusal:
            return refusal
        return None

    async def charge(self, job: str, model: str, likely: float | None, *cost: Any) -> None:
        """Count what a request cost."""
        if job in self:
            await self[job].charge(Quote(model, likely), Charge(*cost))

    async def warn(self, job: str, notice: str) -> None:
        """Pass a notice on to the user."""
        if job in self:
            await self[job].warn(notice)
