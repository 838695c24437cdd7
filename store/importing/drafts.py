"""Stores the blobs of a source's run, and drafts its record."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from openeval.core.codec import Address, address_of, encode_text, restore
from openeval.core.errors import InputError
from openeval.core.events.ids import clean_id, derived_id
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.secrets import mask_keys
from openeval.core.events.slots import SlotKey
from openeval.core.importing.records import MAX_NAME, ImportedRun, ImportedScore, encode_checked
from openeval.core.recording.extract import summary_of
from openeval.core.recording.model import Recording
from openeval.store.importing.logs import Cell, ClaimKind
from openeval.store.importing.secrets import Secrets, keys_of_run
from openeval.store.importing.slot_conflicts import SESSION

NOT_THE_CANDIDATES = ("failed", "blocked")
_MOST_REPETITIONS = 10**9


@dataclass(frozen=True)
class Edit:
    """A person's correction at the source, ready to become an override."""

    value: float | None
    reason: Address | None
    digest: Address


@dataclass(eq=False)
class Draft:
    """A source's run before it has a slot. The ids of its records follow from the slot."""

    key: SlotKey
    """As the source has it."""
    group: str
    kind: ClaimKind
    numbered: bool
    scores: dict[str, ImportedScore] = field(default_factory=dict)
    """The source's own, until they have become its `judgment`."""
    run: EvalRun | None = None
    tainted: bool = False
    withheld: bool = False
    """Whether its run is left out, so as not to undo a redaction."""
    kept_key: str | None = None
    """A label for something in it that looks like a key, and is stored as it is."""
    summary: bytes | None = None
    """What an extract takes of its recording, if that need not be read for it."""
    judgment: JudgeRun | None = None
    edits: dict[str, Edit] = field(default_factory=dict)
    replaced: list["Draft"] = field(default_factory=list)
    """The source's other runs for the same slot, which are stored and not selected."""

    @property
    def why_withheld(self) -> str:
        """What to tell the user if it is `withheld`."""
        return f"{self.key} is left out: text was redacted from an earlier copy of it."


class Drafter:
    """Drafts the runs that one source gives a benchmark run."""

    def __init__(self, run: str, source: str | None, secrets: Secrets) -> None:
        self._run, self._source, self._secrets = run, source, secrets

    def draft(self, imported: ImportedRun, counted: Callable[[Cell], int] = lambda _: 0) -> Draft:
        """Draft one run. Raise `InputError`, and add nothing, if it cannot be stored.

        `counted` says how many runs of an eval and model came before one that has no repetition.
        """
        recording, key = imported.recording, _key(imported, counted)
        numbered = bool(imported.numbered) and imported.repetition is not None
        kind: ClaimKind = "numbered" if numbered else "counted"
        if recording is not None and imported.session is not None:
            recording = replace(recording, origin=recording.origin | {SESSION: imported.session})
            kind = "session"
        draft = Draft(key, clean_id(imported.group), kind, numbered)
        if recording is not None:
            draft.scores = imported.scores
            draft.run = self._store(draft, imported, recording)
            draft.withheld = draft.run is None
        return draft

    def _store(self, draft: Draft, imported: ImportedRun, recording: Recording) -> EvalRun | None:
        secrets = self._secrets

        def id_of(at: Address) -> str:
            return derived_id(
                "eval", self._run, *draft.key, at, imported.state, imported.started_at
            )

        plain = encode_checked(imported, recording)
        own_keys, kept = keys_of_run(recording, imported.native or plain)
        encoded = secrets.mask_recording(plain, own_keys, id_of)
        address = address_of(encoded)
        fields = {
            "id": id_of(address),
            **draft.key._asdict(),
            "state": imported.state,
            "recording": address,
            "size": len(encoded),
            # Someone else's failure, or a lost trace, is nothing to judge.
            "has_evidence": imported.state not in NOT_THE_CANDIDATES
            and bool(recording.items or recording.shows_work),
            "started_at": imported.started_at,
            "elapsed_ms": _measured(recording.metrics.get("timing", {}).get("elapsed_ms")),
            "cost_usd": _measured(recording.metrics.get("cost", {}).get("usd")),
            "source": self._source,
        }
        grows_in = self._run if draft.kind == "session" else None
        if secrets.has_redactions:
            draft.tainted = secrets.taints(restore(EvalRun, fields), imported.native, grows_in)
        tainted = draft.tainted
        if secrets.put(encoded, tainted) is None:
            return None
        if kept and not tainted:
            draft.kept_key = secrets.label_of_kept(kept)
        if encoded == plain and not tainted:
            draft.summary = summary_of(recording, len(encoded))
        fields["native"] = secrets.put(
            mask_keys(imported.native or b"", own_keys), tainted, address
        )
        if imported.error:
            fields["error"] = secrets.put(encode_text(mask_keys(imported.error, own_keys)), tainted)
        return restore(EvalRun, fields)


def _key(imported: ImportedRun, counted: Callable[[Cell], int]) -> SlotKey:
    names, repetition = (clean_id(imported.eval), clean_id(imported.model)), imported.repetition
    if not all(name.strip() and len(name) <= MAX_NAME for name in names):
        raise InputError(f"A recording needs an eval and a model, of 1 to {MAX_NAME} characters.")
    if repetition is None:
        repetition = counted(names) + 1
    if type(repetition) is not int or not 1 <= repetition <= _MOST_REPETITIONS:
        raise InputError(f"The repetition is {repetition!r}, and must be a whole number from 1.")
    return SlotKey(*names, repetition)


def _measured(value: float | None) -> float | None:
    """A source's NaN, or a negative or absurd figure, is unknown."""
    return value if value is not None and 0 <= value < 1e15 else None
