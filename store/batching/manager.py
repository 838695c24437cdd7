"""Takes batches to their providers and brings their results back, with an event for each step."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from math import fsum
from tempfile import TemporaryFile
from time import time

from openeval.core.codec import dumps
from openeval.core.errors import InputError, ModelError, OpenEvalError, Outage, StopRun
from openeval.core.events.ids import new_id
from openeval.core.events.payloads import (
    BatchClosed,
    BatchEnding,
    BatchPlanned,
    BatchSubmitted,
    Payload,
    SpendingNoted,
)
from openeval.core.events.secrets import mask_keys
from openeval.core.extensions.members import member
from openeval.core.models.batch_api import BatchApi, BatchGone, BatchRequest
from openeval.core.models.cost import dollars
from openeval.core.models.types import ModelConfig
from openeval.core.models.wallet import JUDGES
from openeval.core.text import count
from openeval.store.batching.access import Access, stored_config
from openeval.store.batching.balance import Balance
from openeval.store.batching.doubt import locate, request_name
from openeval.store.batching.download import Download
from openeval.store.batching.index import Entry, manifest_of, planned_event
from openeval.store.batching.parts import put_parts
from openeval.store.ledger.writer import Operation, Writer
from openeval.store.projections.provider_batches import Batch, batches_of, stored_batches
from openeval.store.session import Session

_MOST_OUTAGES = 10
_KEPT_S = 29 * 86_400
"""How long providers keep a batch's results. Until then, what is missing may yet turn up."""
_NEVER_CREATED = "the provider never created the batch"


class BatchManager:
    """One operation's dealings with a benchmark run's batches. Its owner holds the run's lock.

    `keys` are the secrets to mask, and `candidate_keys` those to mask in a candidate's replies.
    """

    def __init__(
        self,
        session: Session,
        run: str,
        operation: Operation,
        access: Access,
        keys: Sequence[str],
        candidate_keys: Sequence[str],
    ) -> None:
        self._session, self._run, self._operation = session, run, operation
        self.access, self._keys, self._candidate_keys = access, keys, candidate_keys
        with session.ledger.read() as reader:
            self.batches = {each.id: each for each in batches_of(reader, run)}
        self.balance = Balance()
        self.note_spending: Callable[[Writer], None] = self._note_balance
        """Appends the operation's whole `SpendingNoted`, with the balance."""
        self.unanswered: dict[str, str] = {}
        """Why each request that this operation saw come back has no reply."""
        self.collected: list[str] = []
        """The batches that this operation has collected."""
        self.ceiling_usd: float | None = None
        self.overruns: list[str] = []
        """A notice for each ceiling that batches have passed."""
        self._has_announced = False
        self._outages: dict[str, int] = {}
        self._hidden: set[str] = set()

    @property
    def open(self) -> list[Batch]:
        """The batches that have yet to be collected."""
        return [each for each in self.batches.values() if each.is_open]

    async def send(
        self,
        config: ModelConfig,
        payer: str,
        requests: Mapping[Entry, BatchRequest],
        estimate_usd: float | None,
        held_usd: float,
    ) -> tuple[str, ModelError | None]:
        """Log a batch, create it once, and log its handle. Return its id, and any refusal."""
        api, name = self.access.api(config), new_id("batch", 6)
        self._session.require_lock()
        with self._append() as writer:
            texts = ((e.id, mask_keys(dumps(r.body), self._keys)) for e, r in requests.items())
            planned = BatchPlanned(
                name,
                config.ref,
                payer,
                len(requests),
                writer.put_json([list(entry) for entry in requests]),
                list(put_parts(writer, texts)),
                writer.put(mask_keys(dumps(stored_config(config)), self._keys)),
                api.account,
                estimate_usd,
                held_usd,
                self.ceiling_usd,
            )
            writer.append(self._run, planned)
        for entry in requests:
            self.unanswered.pop(entry.id, None)
        try:
            handle = await api.submit({request_name(name, e.id): r for e, r in requests.items()})
        except Outage as error:
            self._tell(name, f"may not have been created, so it is looked for. {error}")
            await self.look(self.batches[name])
        except (ModelError, StopRun) as refusal:
            self._close(self.batches[name], "unsent", str(refusal))
            if isinstance(refusal, StopRun):
                raise
            return name, refusal
        else:
            self._log(BatchSubmitted(name, handle))
            self._tell(name, f"is sent, with {count(len(requests), 'request')}.")
        return name, None

    def check_ceiling(self, spender: str, billed_usd: float, ceiling_usd: float) -> None:
        """Say so if batches have taken a bill past its ceiling."""
        if round(billed_usd - ceiling_usd, 9) > 0:
            self.overruns.append(
                f"{spender} has cost {dollars(billed_usd)}, which passes its ceiling of "
                f"{dollars(ceiling_usd)}: batched replies cost more than was reserved for them."
            )
            self._session.notify(self.overruns[-1])

    def announce_wait(self) -> None:
        """Say once that batches are being waited for, and that nobody has to."""
        if not self._has_announced:
            self._has_announced = True
            self._session.notify(
                "Waiting for the provider, which may take a day. Ctrl-C leaves the batches running."
            )

    async def look(self, batch: Batch) -> None:
        """Ask after an open batch once, and collect it if it has ended."""
        with self._explained(batch):
            try:
                await self._look(batch)
            except Outage as outage:
                outages = self._outages[batch.id] = self._outages.get(batch.id, 0) + 1
                if outages >= _MOST_OUTAGES:
                    raise
                if outages == 1:
                    self._tell(batch.id, f"cannot be reached just now: {outage}")
            else:
                self._outages.pop(batch.id, None)

    async def cancel(self, batch: Batch) -> None:
        """Ask the provider to end a batch early. This writes nothing, and needs no lock."""
        if batch.handle is None:
            self._tell(batch.id, "is in doubt, so there is nothing to cancel that is surely ours.")
            return
        with self._explained(batch), suppress(BatchGone):
            await self.access.api(self._config(batch)).cancel(batch.handle)

    async def forget(self, batch: Batch) -> None:
        """Give up a batch, so that its requests may be sent again. Readable replies are kept."""
        with suppress(ModelError, StopRun, InputError):
            api = self.access.api(config := self._config(batch))
            if batch.handle and await api.has_ended(batch.handle):
                await self._collect(api, config, batch, batch.handle, gives_up=True)
        if self.batches[batch.id].is_open:
            self._close(batch, "forgotten", "its batch was given up", is_sure=False)

    async def _look(self, batch: Batch) -> None:
        config = self._config(batch)
        api = self.access.api(config)
        if not (handle := batch.handle or await self._reconcile(api, batch)):
            return
        try:
            has_ended = await api.has_ended(handle)
        except BatchGone:
            has_ended = True
        if has_ended:
            await self._collect(api, config, batch, handle)

    async def _reconcile(self, api: BatchApi, batch: Batch) -> str | None:
        with self._session.ledger.read() as reader:
            known = {each.handle for each in stored_batches(reader)}
        found = await locate(api, batch, known)
        if found == "absent":
            self._require_same_account(api, batch)
            self._close(batch, "unsent", _NEVER_CREATED)
            self._tell(batch.id, "was never created, and cost nothing.")
            return None
        if found == "hidden":
            if batch.id not in self._hidden:
                self._tell(batch.id, "may be one that is running. That shows when it ends.")
            self._hidden.add(batch.id)
            return None
        self._log(BatchSubmitted(batch.id, found.handle))
        return found.handle

    async def _collect(
        self, api: BatchApi, config: ModelConfig, batch: Batch, handle: str, gives_up: bool = False
    ) -> None:
        with self._session.ledger.read() as reader:
            payer, entries = planned_event(reader, batch).payer, manifest_of(reader, batch)
        keys = self._keys if payer == JUDGES else self._candidate_keys
        with TemporaryFile() as spool:
            price = partial(self.access.cost, config)
            got = Download(batch.id, [each.id for each in entries], spool, price, keys)
            await got.fetch(api, handle)
            state: BatchEnding = "collected"
            if not got.is_whole:
                state = "forgotten" if gives_up else "lost"
            if state == "lost":
                self._require_same_account(api, batch)
                if time() - batch.sent_at / 1e6 < _KEPT_S:
                    raise Outage(
                        "The provider should still have its results, and some are missing."
                    )
            with self._append() as writer:
                parts = put_parts(writer, got.replies())
                closed = BatchClosed(
                    batch.id,
                    state,
                    sum(map(len, parts.values())),
                    got.known_usd if got.is_sure else None,
                    writer.put_json(list(parts.values())),
                    list(parts),
                    writer.put_text(got.summary()),
                )
                self._append_closing(writer, closed, payer, got.known_usd)
        self.unanswered |= got.unanswered()
        self.collected.append(batch.id)
        self._tell(batch.id, f"is collected{f'. {lacks}' if (lacks := got.summary()) else ''}.")
        self._check_earlier_ceiling(batch)
        with suppress(OpenEvalError):
            await member(api, BatchApi, "tidy")(handle)

    def _check_earlier_ceiling(self, batch: Batch) -> None:
        """Say so if the operation that sent a batch, and did not wait, has passed its ceiling."""
        with self._session.ledger.read() as reader:
            sender, ceiling = (
                reader.event(batch.position).operation,
                planned_event(reader, batch).ceiling_usd,
            )
            if sender == self._operation.id or ceiling is None:
                return
            sent = (
                b for b in self.batches.values() if reader.event(b.position).operation == sender
            )
            billed = fsum(each.cost_usd or 0 for each in sent)
        self.check_ceiling(f"The command that sent {batch.id}", billed, ceiling)

    def _close(self, batch: Batch, state: BatchEnding, reason: str, is_sure: bool = True) -> None:
        """Close a batch that has brought no reply."""
        reason = mask_keys(reason, self._keys)
        with self._append() as writer:
            closed = BatchClosed(batch.id, state, cost_usd=0 if is_sure else None)
            closed = replace(closed, error=writer.put_text(reason))
            self._append_closing(writer, closed, planned_event(writer, batch).payer, 0)
            self.unanswered |= {entry.id: reason for entry in manifest_of(writer, batch)}

    def _append_closing(self, writer: Writer, closed: BatchClosed, payer: str, usd: float) -> None:
        """Append a batch's closing and note its cost.

        The key makes the database refuse a second collection, whoever tries it.
        """
        writer.append(self._run, closed, key=f"{closed.TYPE}:{closed.id}")
        if closed.cost_usd is None:
            self.balance.at_least.add(payer)
        if closed.cost_usd != 0:
            self.balance.usd[payer] += usd
            self.note_spending(writer)

    def _note_balance(self, writer: Writer) -> None:
        writer.append(self._run, SpendingNoted({**self.balance.usd}, sorted(self.balance.at_least)))

    def _require_same_account(self, api: BatchApi, batch: Batch) -> None:
        with self._session.ledger.read() as reader:
            if api.account != planned_event(reader, batch).account:
                raise InputError("It is not found, but it was sent with another key or address.")

    def _config(self, batch: Batch) -> ModelConfig:
        with self._session.ledger.read() as reader:
            return self.access.config_of(reader, batch)

    def _log(self, payload: Payload) -> None:
        with self._append() as writer:
            writer.append(self._run, payload)

    @contextmanager
    def _append(self) -> Iterator[Writer]:
        before = self.balance.usd.copy()
        try:
            with self._session.ledger.write(self._operation) as writer:
                yield writer
                batches = batches_of(writer, self._run)
        except BaseException:
            self.balance.usd = before  # Else a later note would count what is still to collect.
            raise
        self.batches = {each.id: each for each in batches}

    @contextmanager
    def _explained(self, batch: Batch) -> Iterator[None]:
        try:
            yield
        except (ModelError, StopRun, InputError) as error:
            doubt = ", and may or may not have been created" * (batch.handle is None)
            raise StopRun(
                f"{batch.id} of {batch.model} cannot be reached{doubt}. {str(error).rstrip('.')}. "
                "Nothing was sent again. Mend this and repeat the command, or give the batch up "
                f"with `openeval batches --forget {batch.id}`, which may mean paying for its "
                "requests twice."
            ) from None

    def _tell(self, batch: str, news: str) -> None:
        self._session.notify(
            mask_keys(f"{batch} of {self.batches[batch].model} {news}", self._keys)
        )
