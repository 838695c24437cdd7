"""Checks people's labels, and appends those that say something new."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

from openeval.core.benchmark.criteria import CRITERION_ID, CriterionDefinition, bad_id
from openeval.core.benchmark.evals import Catalog
from openeval.core.calibration.labels import read_label
from openeval.core.calibration.wordings import marks, wordings, written_criteria
from openeval.core.codec import encode_text
from openeval.core.errors import InputError, suggestion
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun, LabelGiven
from openeval.core.events.scores import NOT_APPLICABLE
from openeval.core.scoring.aggregate import scorer_of
from openeval.core.text import one_line
from openeval.store.labels.book import LabelBook
from openeval.store.labels.sheets import SheetRow
from openeval.store.labels.tasks import requirement
from openeval.store.ledger.writer import Writer
from openeval.store.queries._lookup import own_record
from openeval.store.queries.scores import tallies_of

_MOST_PLACES = 5


@dataclass(frozen=True, kw_only=True)
class Labelled:
    """What became of the labels that were given."""

    actor: str
    """Whose labels they are. Several people are joined by commas."""
    position: int
    added: int
    replaced: int
    """The actor's earlier labels that were changed or taken back."""
    unchanged: int
    notices: list[str]


class Labeller:
    """Gathers labels, and records them together. One that names nobody is the writer's actor's."""

    def __init__(self, writer: Writer, run: BenchmarkRun) -> None:
        self._writer, self._book = writer, LabelBook(writer, run)
        self._score = scorer_of(self._book.definition)
        self._criteria = cache(self._criteria_of)
        self._record = cache(lambda name: own_record(writer, run, name)[0])
        self._wordings = cache(lambda name: wordings(self._book.catalog, name))
        self._marked = cache(lambda of: {m: c for c, m in marks(self._book.catalog, of).items()})
        self._drawn_wordings = cache(
            lambda name: [wordings(each, name) for each in self._drawn_under]
        )
        self._unknown: dict[str, str] = {}
        self._given: dict[tuple[str, str, str], tuple[LabelGiven, str]] = {}
        self._misread: dict[tuple[str, str], None] = {}
        self.strays: list[str] = []
        """The places that have a remark, but no label of anything."""
        self.reworded: list[str] = []
        """The places of labels whose criterion has since been edited or removed."""

    def add_row(self, row: SheetRow) -> None:
        """Take the label in a table's row."""
        self.add(row.eval_run, row.criterion, row.label, row.note, row.wording, row)

    def add(
        self,
        eval_run: str,
        criterion: str,
        written: object,
        note: str | None,
        mark: str | None = None,
        row: SheetRow | None = None,
    ) -> None:
        """Take a label. One from a table or a page has a `mark`: its wording's, or else ""."""
        place = row.source.place if row else ""
        if not eval_run or not criterion:
            raise InputError("A label needs its 'eval_run' and its 'criterion'.")
        run = self._record(eval_run)
        if not run.has_evidence:
            raise InputError(f"{run.id} is {run.state}, and holds no work of its own to label.")
        if mark and not (criterion := self._marked(run.eval).get(mark.lower(), "")):
            self.reworded.append(place)
            return
        asked = self._criterion(run.eval, criterion)
        wording = self._wordings(run.eval).get(asked.id)
        if mark == "" and wording:
            self._require_same_text(run.eval, asked.id, wording)
        senses = self._book.senses_at(None)
        if misread := self._misreading(row.requirement if row else "", run.eval, asked):
            drawn = (self._book.senses_at(at).of(run.eval, asked.id) for at in self._draws_at)
            if any(senses.reverses(each, run.eval, asked.id) for each in drawn):
                self.reworded.append(place)
                return
        value = read_label(written, asked.id if asked.weight < 0 else None)
        if value == NOT_APPLICABLE and not asked.optional:
            raise InputError(
                f"'{asked.id}' is not optional, so it cannot be n/a. Give a number from 0 to 1, "
                "or leave it blank."
            )
        actor = (row and row.labelled_by) or self._writer.operation.actor
        why = self._writer.put_text(note)
        text = self._writer.put(encode_text(wording)) if wording else None
        said = LabelGiven(run.id, asked.id, actor, value, why, criterion_text=text)
        said = replace(said, sense=senses.of(run.eval, asked.id))
        if row:
            said = replace(said, seen_at=self._drawn_at(run))
            if misread:
                self._misread[misread] = None
        first, where = self._given.setdefault((run.id, asked.id, actor), (said, place))
        if first.value != value:
            raise InputError(
                f"{run.id} has another label of '{asked.id}' on {where}. Keep one, or name each "
                "row's person in the column 'labelled_by'."
            )

    def record(self) -> Labelled:
        """Append the labels that differ from their actors' earlier ones."""
        new, replaced = [], 0
        actors = sorted({actor for *_, actor in self._given}) or [self._writer.operation.actor]
        runs = self._writer.eval_runs({name for name, *_ in self._given})
        self._book.narrow_to(runs.values())
        stored = {
            (name, each.criterion, each.actor): each
            for name, run in runs.items()
            for each in self._book.labels_of(run)
        }
        for key, (said, _) in self._given.items():
            value, note = (old.value, old.note) if (old := stored.get(key)) else (None, said.reason)
            if value != said.value or said.reason not in (None, note):
                new.append(said)
                replaced += old is not None
        self._writer.append(self._book.run.id, *new)
        slots = self._writer.slots(self._book.run.id, {each.slot for each in runs.values()})
        return Labelled(
            actor=", ".join(actors),
            position=self._writer.head().position,
            added=len(new) - replaced,
            replaced=replaced,
            unchanged=len(self._given) - len(new),
            notices=list(self._notices(len(runs.keys() - {s.eval_run for s in slots.values()}))),
        )

    def _criteria_of(self, eval_id: str) -> dict[str, CriterionDefinition]:
        scored = self._score(tallies_of(self._writer, self._book.run.id, None, eval_id))
        return {each.id: each for found in scored for each in found.criteria}

    def _criterion(self, eval_id: str, written: str) -> CriterionDefinition:
        known, name = self._criteria(eval_id), written.strip().lower()
        like = (each for each in known.values() if each.id.lower() == name)
        if found := known.get(written.strip()) or next(like, None):
            return found
        if not CRITERION_ID.fullmatch(name):
            raise InputError(bad_id(name))
        self._unknown.setdefault(name, suggestion(name, known) if known else "")
        return CriterionDefinition(name, name, optional=True)

    @cached_property
    def _draws_at(self) -> list[int]:
        return sorted({*self._book.first_draws, *self._book.draw_events})

    @cached_property
    def _drawn_under(self) -> list[Catalog]:
        return [LabelBook(self._writer, self._book.run, at).catalog for at in self._draws_at]

    @cached_property
    def _first_drawn(self) -> dict[tuple[str, str], int]:
        draws = reversed(self._book.first_draws.items())
        return {(name, m): at for at, d in draws for m in d.populations for name in d.drawn(m)}

    def _drawn_at(self, run: EvalRun) -> int | None:
        """Return the position from which a table with this run's eval could have been filled in."""
        cells = ((each.eval, each.model) for each in self._book.with_originals(run))
        return min(filter(None, map(self._first_drawn.get, cells)), default=None)

    def _misreading(
        self, read: str, eval_id: str, asked: CriterionDefinition
    ) -> tuple[str, str] | None:
        """Return the requirement that people read, and today's, if they differ."""
        if read and asked.id in self._criteria(eval_id):
            own = written_criteria(self._book.catalog, eval_id)
            today = requirement(asked, next((c.context for c in own if c.id == asked.id), ()))
            if one_line(read) != one_line(today).removeprefix("'"):
                return one_line(read), one_line(today)
        return None

    def _require_same_text(self, eval_id: str, criterion: str, wording: str) -> None:
        if any(then.get(criterion, wording) != wording for then in self._drawn_wordings(eval_id)):
            raise InputError(
                f"'{criterion}' had another text when a sample of {eval_id} was drawn, and this "
                "row does not say which it means. Keep the column 'wording' that `openeval sample` "
                "writes."
            )

    def _notices(self, replaced_runs: int) -> Iterator[str]:
        for name, hint in self._unknown.items():
            yield f"No judge scores '{name}' there yet. Its labels are kept for one. {hint}".strip()
        for read, today in list(self._misread)[:_MOST_PLACES]:
            yield (
                f'People read "{read}", and the requirement is now "{today}". Their labels are '
                "recorded. If the meaning has changed, have them label it again."
            )
        if replaced_runs:
            yield (
                f"{replaced_runs:,} of these runs have been replaced. A label does not describe "
                "the run that took its place: `openeval sample` lists what is left to label."
            )
        for places, why in (
            (self.strays, "with no label or no eval run"),
            (self.reworded, "since their criteria have been edited or removed"),
        ):
            if places:
                yield f"Left out, {why} ({len(places):,}): {', '.join(places[:_MOST_PLACES])}."
