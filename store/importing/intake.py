"""Reads one source: stores its blobs as they stream in, and drafts its runs and scores."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from openeval.core.codec import Address, address_of, encode_text, restore
from openeval.core.errors import InputError, StoreError
from openeval.core.events.ids import clean_id, derived_id
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.scores import number_of
from openeval.core.events.secrets import mask_keys
from openeval.core.events.slots import IMPORTED, SlotKey
from openeval.core.importing.records import (
    MAX_NAME,
    Imported,
    ImportedRun,
    ImportedScore,
    Scale,
    SourceFacts,
    encode_checked,
)
from openeval.core.importing.scores import Scorers, numeric_metrics
from openeval.core.judging.judgment import JudgeDetail
from openeval.core.recording.model import Recording
from openeval.store.importing.logs import Cell, ClaimKind
from openeval.store.importing.secrets import Secrets, keys_beside_messages, without_words
from openeval.store.importing.slot_conflicts import SESSION, replaces_within_source
from openeval.store.importing.sources import ImportSource
from openeval.store.ledger.writer import Writer

_MOST_REPETITIONS = 10**9
_NOT_THE_CANDIDATES = ("failed", "blocked")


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
    scores: dict[str, ImportedScore]
    run: EvalRun | None = None
    tainted: bool = False
    judgment: JudgeRun | None = None
    edits: dict[str, Edit] = field(default_factory=dict)
    replaced: list["Draft"] = field(default_factory=list)
    """The source's other runs for the same slot, which are stored and not selected."""


class Reading:
    """One source's runs, scores and problems: `add` each run, then `finish`."""

    def __init__(self, writer: Writer, run: str, source: str | None, secrets: Secrets) -> None:
        self._writer, self._run, self.source, self._secrets = writer, run, source, secrets
        self._all: list[Draft] = []
        self._counted = Counter[Cell]()
        self.drafts: list[Draft] = []
        """One for each slot."""
        self.started_at: int | None = None
        self.withheld: set[Cell] = set()
        """Where a run was left out, so as not to undo a redaction."""
        self.scorers, self.facts = Scorers(()), SourceFacts()
        self.header: Address | None = None
        self.values: dict[SlotKey, dict[str, float | None]] = {}
        self.counts = Counter[str]()
        self.problems: list[str] = []
        self.faults: list[str] = []
        """The problems that name no slot."""
        self.clashes: list[str] = []
        self.notes: list[str] = []

    @property
    def arguments(self) -> str:
        """A digest of the task's arguments, which may hold a secret. Empty if none are given."""
        return self.facts.arguments and derived_id("arguments", self.facts.arguments)

    def read(self, source: ImportSource) -> None:
        """Add all that a source holds. Raise `InputError` if it cannot be read to its end."""
        errors: dict[int, InputError] = {}
        empty: dict[int, tuple[str, int | None] | None] = {}
        for index, each in enumerate(_items(source)):
            if isinstance(each, SourceFacts):
                self.facts = each
            elif isinstance(each, InputError):
                errors[index] = InputError(each.message, each.path or source.path, each.line)
            else:
                try:
                    self.add(each)
                except InputError as error:
                    errors[index] = InputError(error.message, *each.place or (source.path, None))
                    with suppress(InputError):
                        self.add(replace(each, recording=None, started_at=None))
                        empty[index] = None
                else:
                    if each.recording is None:
                        empty[index] = each.place
        self.problems, self.faults = [*map(str, errors.values())], _without_slots(errors, empty)
        self.finish(source.options.scale)
        names = {name for draft in self._all for name in draft.scores}
        if names and (scale := source.options.scale) and not any(map(self.scorers.scale_of, names)):
            known = ", ".join(sorted(names))
            problem = (
                f"{source.path}: There is no score '{scale[0].name}' to scale. It has: {known}."
            )
            self.problems.append(problem)
            self.faults.append(problem)

    def add(self, imported: ImportedRun) -> Draft:
        """Draft one run. Raise `InputError`, and add nothing, if it cannot be stored."""
        recording, key = imported.recording, self._key(imported)
        numbered = bool(imported.numbered) and imported.repetition is not None
        kind: ClaimKind = "numbered" if numbered else "counted"
        if recording is not None and imported.session is not None:
            recording = replace(recording, origin=recording.origin | {SESSION: imported.session})
            kind = "session"
        draft = Draft(key, clean_id(imported.group), kind, numbered, imported.scores)
        if recording is not None:
            draft.run = self._store(draft, imported, recording)
        self._counted[key[:2]] += 1
        if imported.started_at:
            self.started_at = min(imported.started_at, self.started_at or imported.started_at)
        if recording is not None and draft.run is None:
            self.notes.append(f"{key} is left out: text was redacted from an earlier copy of it.")
            self.withheld.add(key[:2])
            return draft
        self._all.append(draft)
        self.counts["recordings" if draft.run else "unfinished"] += 1
        is_unverified = imported.state == "completed" and bool(imported.error)
        has_erred = is_unverified or imported.state in _NOT_THE_CANDIDATES
        self.counts["errors"] += bool(draft.run) and has_erred
        return draft

    def _key(self, imported: ImportedRun) -> SlotKey:
        names, repetition = (clean_id(imported.eval), clean_id(imported.model)), imported.repetition
        if not all(name.strip() and len(name) <= MAX_NAME for name in names):
            raise InputError(
                f"A recording needs an eval and a model, of 1 to {MAX_NAME} characters."
            )
        if repetition is None:
            repetition = self._counted[names] + 1
        if type(repetition) is not int or not 1 <= repetition <= _MOST_REPETITIONS:
            raise InputError(
                f"The repetition is {repetition!r}, and must be a whole number from 1."
            )
        return SlotKey(*names, repetition)

    def _store(self, draft: Draft, imported: ImportedRun, recording: Recording) -> EvalRun | None:
        secrets = self._secrets

        def id_of(at: Address) -> str:
            return derived_id(
                "eval", self._run, *draft.key, at, imported.state, imported.started_at
            )

        encoded = encode_checked(imported, recording)
        own_keys = keys_beside_messages(recording, imported.native or encoded)
        encoded = secrets.mask_recording(encoded, own_keys, id_of)
        address = address_of(encoded)
        run = EvalRun(
            id_of(address),
            *draft.key,
            imported.state,
            address,
            len(encoded),
            # Someone else's failure, or a lost trace, is nothing to judge.
            imported.state not in _NOT_THE_CANDIDATES
            and bool(recording.items or recording.shows_work),
            started_at=imported.started_at,
            elapsed_ms=_measured(recording.metrics.get("timing", {}).get("elapsed_ms")),
            cost_usd=_measured(recording.metrics.get("cost", {}).get("usd")),
            source=self.source,
        )
        grows_in = self._run if draft.kind == "session" else None
        tainted = draft.tainted = secrets.taints(run, imported.native, grows_in)
        if secrets.put(encoded, tainted) is None:
            return None
        native = secrets.put(mask_keys(imported.native or b"", own_keys), tainted, address)
        error = secrets.put(encode_text(mask_keys(imported.error or "", own_keys)), tainted)
        return restore(EvalRun, vars(run) | {"native": native, "error": error})

    def finish(self, scale: tuple[Scale, ...] = ()) -> None:
        """Draft the judgments, and choose a run for each slot. Only now are the criteria known."""
        self.scorers = Scorers((draft.scores for draft in self._all), scale)
        header = self._secrets.without_own_keys(self.facts.native)
        self.header = self._secrets.put(header, any(d.tainted for d in self._all))
        chosen: dict[tuple[SlotKey, bool], Draft] = {}
        for draft in self._all:
            if draft.run and (self.scorers.criteria or self.scorers.metrics):
                self._judge(draft, draft.run)
            if draft.kind == "counted" and self.started_at:
                draft.kind = "numbered"
            slot = draft.key, draft.kind == "counted"
            if earlier := chosen.get(slot):
                if not replaces_within_source(self._writer, draft.run, earlier.run):
                    draft, earlier = earlier, draft
                draft.replaced, earlier.replaced = [*draft.replaced, *earlier.replaced, earlier], []
            chosen[slot] = draft
        self.drafts = list(chosen.values())
        for draft in self.drafts:
            edited = {criterion: edit.value for criterion, edit in draft.edits.items()}
            scores = draft.judgment.scores if draft.judgment else {}
            self.values[draft.key] = {c: number_of(each) for c, each in scores.items()} | edited

    def _judge(self, draft: Draft, run: EvalRun) -> None:
        scorers, failed = self.scorers, run.state in _NOT_THE_CANDIDATES
        judgment = scorers.judgment(draft.scores, failed)
        detail = self._secrets.put(JudgeDetail(judgment).encode(), draft.tainted)
        if detail is None:
            wordless = scorers.judgment(without_words(draft.scores), failed)
            detail = self._writer.put(JudgeDetail(wordless).encode())
        metrics = {} if failed else numeric_metrics(draft.scores, scorers.metrics)
        draft.judgment = JudgeRun(
            "", "", IMPORTED, scores=judgment.values, detail=detail, metrics=metrics
        )
        for criterion, edit in scorers.edits(draft.scores).items():
            reason = self._secrets.put(encode_text(edit.reason), draft.tainted)
            draft.edits[criterion] = Edit(
                number_of(edit.value), reason, address_of(ascii(edit).encode())
            )


def _items(source: ImportSource) -> Iterator[Imported]:
    try:
        yield from source.importer.read(source.path, source.options)
    except StoreError:
        raise
    except InputError as error:
        raise InputError(error.message, error.path or source.path, error.line) from None
    except Exception as error:
        message = f"The '{source.importer.name}' importer cannot read it: {error!r}"
        raise InputError(message, source.path) from None


def _without_slots(
    errors: Mapping[int, InputError], empty: Mapping[int, tuple[str, int | None] | None]
) -> list[str]:
    """Return the errors that no run without a recording stands for. Both are by their order.

    Such a run stands for the error on its line, or if it names none, for the one next to it.
    """
    lines = {place for place in empty.values() if place and place[1]}
    unplaced = {index for index, place in empty.items() if place not in lines}
    faults = []
    for index, error in errors.items():
        if (str(error.path), error.line) in lines:
            continue
        if beside := [each for each in (index, index - 1, index + 1) if each in unplaced]:
            unplaced.remove(beside[0])
        else:
            faults.append(str(error))
    return faults


def _measured(value: float | None) -> float | None:
    """A source's NaN, or a negative or absurd figure, is unknown."""
    return value if value is not None and 0 <= value < 1e15 else None
