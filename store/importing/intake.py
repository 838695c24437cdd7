"""Reads one source: stores its blobs as they stream in, and drafts its runs and scores."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from openeval.core.chunking import chunked
from openeval.core.codec import Address, Json, address_of, encode_text
from openeval.core.errors import InputError, StoreError
from openeval.core.events.ids import derived_id
from openeval.core.events.payloads import JudgeRun
from openeval.core.events.scores import number_of
from openeval.core.events.slots import IMPORTED, SlotKey
from openeval.core.importing.records import Imported, ImportedRun, ImportedScore, SourceFacts
from openeval.core.importing.scores import ScoreKinds, Scorers, numeric_metrics
from openeval.core.importing.totals import Totals
from openeval.core.judging.judgment import JudgeDetail
from openeval.core.text import count
from openeval.store.db.scratch import Scratch, Spool
from openeval.store.importing.drafts import NOT_THE_CANDIDATES, Draft, Drafter, Edit
from openeval.store.importing.logs import Cell, Claim, cell_key, cell_of
from openeval.store.importing.secrets import Secrets, without_words
from openeval.store.importing.slot_conflicts import replaces_within_source
from openeval.store.importing.sources import ImportSource
from openeval.store.ledger.writer import Writer

_COUNTS_KEPT = 5000
_SMALL_BYTES, _FEW_ITEMS = 256 << 10, 50


@dataclass
class Reading:
    """What one source holds: its runs, scores and problems."""

    source: str
    drafts: Spool[Draft]
    """One for each slot."""
    scorers: Scorers = field(default_factory=lambda: Scorers(ScoreKinds()))
    sums: Totals = field(default_factory=lambda: Totals({}))
    facts: SourceFacts = field(default_factory=SourceFacts)
    header: Address | None = None
    started_at: int | None = None
    withheld: set[Cell] = field(default_factory=set)
    """Where a run was left out, so as not to undo a redaction."""
    counts: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """The problems that name no slot."""
    clashes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def arguments(self) -> str:
        """A digest of the task's arguments, which may hold a secret. Empty if none are given."""
        return self.facts.arguments and derived_id("arguments", self.facts.arguments)

    def meets(self, claims: Iterable[Claim]) -> bool:
        """Tell whether it has a run of the same eval and model as one of some claims."""
        return any(self.drafts.counts(map(cell_of, some)) for some in chunked(claims))


def read_source(
    writer: Writer, scratch: Scratch, run: str, source: ImportSource, secrets: Secrets
) -> Reading:
    """Read a source. Raise `InputError`, and store nothing, if it cannot be read to its end."""
    items = guarded(source, lambda: source.importer.read(source.path, source.options))
    is_small = source.size < _SMALL_BYTES
    first = list(islice(items, _FEW_ITEMS if is_small else 0))
    # One that has been read to its end cannot fail, and a savepoint would double its cost.
    is_read = is_small and len(first) < _FEW_ITEMS
    with nullcontext(writer) if is_read else writer.savepoint() as part:
        return Intake(part, scratch, run, source, secrets.through(part)).read(chain(first, items))


class Intake:
    """Stores the blobs of one source's runs, and drafts their records."""

    def __init__(
        self, writer: Writer, scratch: Scratch, run: str, source: ImportSource, secrets: Secrets
    ) -> None:
        self._writer, self._scratch, self._source, self._secrets = writer, scratch, source, secrets
        self._drafter = Drafter(run, source.id, secrets)
        self._reading = Reading(source.id, scratch.spool(cell_of))
        self._all: Spool[Draft] = scratch.spool(cell_of)
        self._counts: dict[Cell, int] = {}
        self._kinds = ScoreKinds()
        self._is_tainted = False
        self._with_keys, self._first_key = 0, ""

    def read(self, items: Iterable[Imported], earlier_sums: Iterable[Json] = ()) -> Reading:
        """Take in what an importer yields. The totals add to those of an earlier part."""
        reading, source = self._reading, self._source
        errors: dict[int, InputError] = {}
        empty: dict[int, tuple[str, int | None] | None] = {}
        for index, each in enumerate(items):
            if isinstance(each, SourceFacts):
                reading.facts = each
            elif isinstance(each, InputError):
                errors[index] = InputError(each.message, each.path or source.path, each.line)
            else:
                try:
                    self._add(each)
                except InputError as error:
                    errors[index] = InputError(error.message, *each.place or (source.path, None))
                    with suppress(InputError):
                        self._add(replace(each, recording=None, started_at=None))
                        empty[index] = None
                else:
                    if each.recording is None:
                        empty[index] = each.place
        reading.problems = [*map(str, errors.values())]
        reading.faults = _without_slots(errors, empty)
        if self._with_keys:
            reading.notes.append(
                f"What looks like a key is in {count(self._with_keys, 'recording')}, first "
                f"{self._first_key}. It is stored as it is, since a judge may need it. If it is "
                "real, revoke it, save it in a file and run `openeval redact --text-file FILE`."
            )
        self._finish(earlier_sums)
        names, scale = self._kinds.kinds, source.options.scale
        if names and scale and not any(map(reading.scorers.scale_of, names)):
            known = ", ".join(sorted(names))
            problem = (
                f"{source.path}: There is no score '{scale[0].name}' to scale. It has: {known}."
            )
            reading.problems.append(problem)
            reading.faults.append(problem)
        return reading

    def _add(self, imported: ImportedRun) -> None:
        reading, draft = self._reading, self._drafter.draft(imported, self._counted)
        self._all.append(draft)
        if (cell := draft.key[:2]) in self._counts:
            self._counts[cell] += 1
        if imported.started_at:
            reading.started_at = min(imported.started_at, reading.started_at or imported.started_at)
        if draft.withheld:
            reading.notes.append(draft.why_withheld)
            reading.withheld.add(cell)
            return
        if draft.kept_key:
            self._with_keys += 1
            self._first_key = self._first_key or f"in {draft.key.eval} ({draft.kept_key})"
        self._kinds.add(imported.scores)
        self._is_tainted |= draft.tainted
        reading.counts["recordings" if draft.run else "unfinished"] += 1
        is_unverified = imported.state == "completed" and bool(imported.error)
        has_erred = is_unverified or imported.state in NOT_THE_CANDIDATES
        reading.counts["errors"] += bool(draft.run) and has_erred

    def _counted(self, cell: Cell) -> int:
        if cell not in self._counts:
            if len(self._counts) > _COUNTS_KEPT:
                self._counts.clear()
            self._counts[cell] = self._all.counts([cell_key(cell)]).total()
        return self._counts[cell]

    def _finish(self, earlier_sums: Iterable[Json]) -> None:
        """Draft the judgments, and choose a run for each slot. Only now are the criteria known."""
        reading = self._reading
        reading.scorers = Scorers(self._kinds, self._source.options.scale)
        header = self._secrets.without_own_keys(reading.facts.native)
        reading.header = self._secrets.put(header, self._is_tainted)
        reading.sums = Totals(reading.scorers.criteria, earlier_sums)
        for (some,) in self._scratch.batches(self._all):
            self._all.discard()
            drafts = [draft for draft in some if not draft.withheld]
            self._judge(drafts)
            chosen = self._chosen(drafts)
            reading.sums.add({draft.key: _values(draft) for draft in chosen})
            reading.drafts.extend(chosen)

    def _chosen(self, drafts: Iterable[Draft]) -> list[Draft]:
        chosen: dict[tuple[SlotKey, bool], Draft] = {}
        for draft in drafts:
            if draft.kind == "counted" and self._reading.started_at:
                draft.kind = "numbered"
            slot = draft.key, draft.kind == "counted"
            if earlier := chosen.get(slot):
                if not replaces_within_source(self._writer, draft.run, earlier.run):
                    draft, earlier = earlier, draft
                draft.replaced, earlier.replaced = [*draft.replaced, *earlier.replaced, earlier], []
            chosen[slot] = draft
        return list(chosen.values())

    def _judge(self, drafts: Iterable[Draft]) -> None:
        """Turn the drafts' scores into judgments and edits."""
        scorers = self._reading.scorers
        made: dict[str, JudgeRun] = {}
        for draft in drafts:
            scores, draft.scores = draft.scores, {}
            if not draft.run or not (scorers.criteria or scorers.metrics):
                continue
            failed = draft.run.state in NOT_THE_CANDIDATES
            # Many runs have the same scores. As text, 1 differs from 1.0 and from True.
            same = repr(
                [failed, draft.tainted, *((n, s.value, s.reason) for n, s in scores.items())]
            )
            if same not in made:
                made[same] = self._judgment(scores, failed, draft.tainted)
            draft.judgment = made[same]
            for criterion, edit in scorers.edits(scores).items():
                reason = self._secrets.put(encode_text(edit.reason), draft.tainted)
                draft.edits[criterion] = Edit(
                    number_of(edit.value), reason, address_of(ascii(edit).encode())
                )

    def _judgment(self, scores: dict[str, ImportedScore], failed: bool, tainted: bool) -> JudgeRun:
        scorers = self._reading.scorers
        judgment = scorers.judgment(scores, failed)
        detail = self._secrets.put(JudgeDetail(judgment).encode(), tainted)
        if detail is None:
            wordless = scorers.judgment(without_words(scores), failed)
            detail = self._writer.put(JudgeDetail(wordless).encode())
        metrics = {} if failed else numeric_metrics(scores, scorers.metrics)
        return JudgeRun("", "", IMPORTED, scores=judgment.values, detail=detail, metrics=metrics)


def _values(draft: Draft) -> dict[str, float | None]:
    scores = draft.judgment.scores if draft.judgment else {}
    edited = {criterion: edit.value for criterion, edit in draft.edits.items()}
    return {criterion: number_of(each) for criterion, each in scores.items()} | edited


def guarded(source: ImportSource, read: Callable[[], Iterable[Imported]]) -> Iterator[Imported]:
    """Yield what an importer reads, and turn its failure into an `InputError` with the path."""
    try:
        yield from read()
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
