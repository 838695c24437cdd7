"""Writes one source's runs as they stream in, then its scores, then what it selects."""

from collections import Counter, defaultdict
from dataclasses import replace

from openeval.core.batches import batches
from openeval.core.codec import Address, address_of, encode_text, restore
from openeval.core.errors import InputError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.ids import clean_id, derived_id
from openeval.core.events.payloads import EvalRun, JudgeRun, ScoreOverridden, TextRedacted
from openeval.core.events.slots import IMPORTED, SlotKey
from openeval.core.importing.records import MAX_NAME, ImportedRun, encode_checked
from openeval.core.importing.scores import Scorers
from openeval.core.judging.judgment import JudgeDetail
from openeval.core.recording.model import Recording
from openeval.store.importing.secrets import Secrets, without_words
from openeval.store.importing.slot_conflicts import (
    SESSION,
    Claim,
    SlotConflicts,
    session_repetition,
)
from openeval.store.ledger.writer import Writer

_BATCH, _BATCH_BYTES = 500, 16 << 20
_MOST_REPETITIONS = 10**9


class SourceWriter:
    """Writes one source into a benchmark run: `add` each run, then `finish`."""

    def __init__(
        self,
        writer: Writer,
        run: BenchmarkRun,
        source: str | None,
        started_at: int,
        reason: str | None,
    ) -> None:
        """`started_at` stands in for runs that do not say when they started."""
        self._writer, self._run, self._source = writer, run, source
        self._started_at, self._reason = started_at, reason
        self._claims: list[Claim] = []
        self._waiting: dict[str, EvalRun] = {}
        self._waiting_bytes = 0
        self._repetitions = defaultdict[tuple[str, str], list[int]](list)
        self._secrets, self._tainted = Secrets(writer), set[str]()
        self._new: set[str] = set()
        self.scorers = Scorers(())
        self.values: dict[SlotKey, dict[str, float | None]] = {}
        self.counts = Counter[str]()
        self.clashes: list[str] = []
        self.notes: list[str] = []

    def add(self, imported: ImportedRun) -> EvalRun | None:
        """Store one run. Raise `InputError`, and add nothing, if it cannot be stored."""
        recording = imported.recording
        if recording is not None and imported.session is not None:
            recording = replace(recording, origin=recording.origin | {SESSION: imported.session})
        key = self._key(imported, recording)
        claim = Claim(key, clean_id(imported.group), imported.scores, imported.session is not None)
        if recording is not None:
            claim.run = self._store(claim, imported, recording)
        self._repetitions[key[:2]].append(key.repetition)
        if recording is not None and claim.run is None:
            self.notes.append(f"{key} is left out: text was redacted from an earlier copy of it.")
            return None
        self._claims.append(claim)
        self.counts["recordings" if claim.run else "unfinished"] += 1
        if run := claim.run:
            self.counts["errors"] += run.state == "failed"
            self._waiting[run.id] = run
            self._waiting_bytes += run.size
            if len(self._waiting) >= _BATCH or self._waiting_bytes > _BATCH_BYTES:
                self._append_runs()
        return run

    def keep(self, header: bytes | None) -> Address | None:
        """Store what the source holds beside its runs."""
        return self._secrets.put(header, bool(self._tainted))

    def _key(self, imported: ImportedRun, recording: Recording | None) -> SlotKey:
        names, repetition = (clean_id(imported.eval), clean_id(imported.model)), imported.repetition
        if not all(name.strip() and len(name) <= MAX_NAME for name in names):
            raise InputError(
                f"A recording needs an eval and a model, of 1 to {MAX_NAME} characters."
            )
        claimed = self._repetitions[names]
        if repetition is None and recording is not None and imported.session is not None:
            repetition = session_repetition(
                self._writer, self._run.id, names, recording, imported.started_at, claimed
            )
        elif repetition is None:
            repetition = len(claimed) + 1
        if type(repetition) is not int or not 1 <= repetition <= _MOST_REPETITIONS:
            raise InputError(
                f"The repetition is {repetition!r}, and must be a whole number from 1."
            )
        return SlotKey(*names, repetition)

    def _store(self, claim: Claim, imported: ImportedRun, recording: Recording) -> EvalRun | None:
        secrets = self._secrets
        encoded = secrets.mask(encode_checked(imported, recording))
        address, state = address_of(encoded), imported.state
        run = EvalRun(
            derived_id("eval", self._run.id, *claim.key, address, state, imported.started_at),
            *claim.key,
            state,
            address,
            len(encoded),
            # Another tool's crash before the candidate acted, or a lost trace, is nothing to judge.
            recording.shows_work or (state != "failed" and bool(recording.items)),
            started_at=imported.started_at or self._started_at,
            elapsed_ms=_measured(recording.metrics.get("timing", {}).get("elapsed_ms")),
            cost_usd=_measured(recording.metrics.get("cost", {}).get("usd")),
            source=self._source,
        )
        if tainted := secrets.taints(run, imported.native, self._run.id if claim.grows else None):
            self._tainted.add(run.id)
        if secrets.put(encoded, tainted) is None:
            return None
        native = secrets.put(imported.native, tainted, address)
        error = secrets.put(encode_text(imported.error or ""), tainted)
        return restore(EvalRun, vars(run) | {"native": native, "error": error})

    def finish(self) -> None:
        """Append the judgments and select the runs. Only now are the criteria known."""
        self._append_runs()
        if tainted := sorted(self._tainted & self._new):
            self._writer.append(self._run.id, TextRedacted({}, tainted))
        self.scorers = Scorers(claim.scores for claim in self._claims)
        self.counts["added"] = len(self._new)
        for batch in batches(self._claims):
            self._append_judgments(batch)
        selection = SlotConflicts(self._writer, self._run, self._new)
        for batch in batches(self._claims, 5000):
            selection.select(batch, self._reason)
        self.counts.update(selection.counts)
        self.clashes = selection.clashes

    def _append_runs(self) -> None:
        known = self._writer.eval_runs(self._waiting)
        new = [run for run in self._waiting.values() if run.id not in known]
        self._writer.append(self._run.id, *new)
        self._new.update(run.id for run in new)
        self._waiting, self._waiting_bytes = {}, 0

    def _append_judgments(self, claims: list[Claim]) -> None:
        writer, scorers = self._writer, self.scorers
        runs: dict[str, JudgeRun] = {}
        for claim in claims:
            self.values.setdefault(claim.key, {})
            if claim.run and (scorers.criteria or scorers.metrics):
                failed, tainted = claim.run.state == "failed", claim.run.id in self._tainted
                judgment = scorers.judgment(claim.scores, failed)
                detail = self._secrets.put(JudgeDetail(judgment).encode(), tainted) or writer.put(
                    JudgeDetail(scorers.judgment(without_words(claim.scores), failed)).encode()
                )
                # A rescored source has the same recording but another native record.
                native = None if claim.run.id in self._new else claim.run.native
                claim.judgment = derived_id("judge", claim.run.id, detail)
                self.values[claim.key] = judgment.values
                runs[claim.judgment] = JudgeRun(
                    claim.judgment,
                    claim.run.id,
                    IMPORTED,
                    scores=judgment.values,
                    detail=detail,
                    native=native,
                )
        known = writer.judge_runs(runs)
        writer.append(self._run.id, *(run for run in runs.values() if run.id not in known))
        for claim in claims:
            if claim.judgment in known and claim.run and claim.run.id not in self._new:
                claim.judgment = None
            self._append_edits(claim)

    def _append_edits(self, claim: Claim) -> None:
        writer = self._writer
        for criterion, edit in self.scorers.edits(claim.scores).items():
            assert claim.run is not None
            self.values[claim.key] = self.values[claim.key] | {criterion: edit.value}
            key = derived_id(
                "edit", claim.run.id, criterion, edit.value, address_of(ascii(edit).encode())
            )
            # Once only, so that importing again never brings back an override that was lifted.
            if writer.keyed(key) is None:
                reason = self._secrets.put(encode_text(edit.reason), claim.run.id in self._tainted)
                override = ScoreOverridden(claim.run.id, criterion, edit.value, reason=reason)
                writer.append(self._run.id, override, key=key)
                self.counts["overrides"] += 1


def _measured(value: float | None) -> float | None:
    """A source's NaN, or a negative or absurd figure, is unknown."""
    return value if value is not None and 0 <= value < 1e15 else None
