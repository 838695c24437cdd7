"""Checks one person's labels, and appends those that say something new."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from openeval.core.benchmark.criteria import CRITERION_ID, CriterionDefinition, bad_id
from openeval.core.benchmark.evals import Catalog
from openeval.core.calibration.labels import read_label
from openeval.core.calibration.wordings import mark_of, wordings
from openeval.core.codec import encode_text
from openeval.core.errors import InputError, suggestion
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import LabelGiven
from openeval.core.events.scores import NOT_APPLICABLE
from openeval.core.scoring.aggregate import scorer_of
from openeval.store.labels.book import LabelBook
from openeval.store.ledger.writer import Writer
from openeval.store.queries._lookup import own_record
from openeval.store.queries.scores import tallies_of

_MOST_PLACES = 5


@dataclass(frozen=True, kw_only=True)
class Labelled:
    """What became of the labels that were given."""

    actor: str
    position: int
    added: int
    replaced: int
    """The actor's earlier labels that were changed or taken back."""
    unchanged: int
    notices: list[str]


class Labeller:
    """Gathers labels by the writer's actor, and records them together."""

    def __init__(self, writer: Writer, run: BenchmarkRun) -> None:
        self._writer, self._book = writer, LabelBook(writer, run)
        self._score = scorer_of(self._book.definition)
        self._criteria = cache(self._criteria_of)
        self._record = cache(lambda name: own_record(writer, run, name)[0])
        self._wordings = cache(lambda name: wordings(self._book.catalog, name))
        self._marked = cache(lambda name: {mark_of(w): c for c, w in self._wordings(name).items()})
        self._drawn_wordings = cache(
            lambda name: [wordings(each, name) for each in self._drawn_under]
        )
        self._unknown: dict[str, str] = {}
        self._given: dict[tuple[str, str], tuple[LabelGiven, str]] = {}
        self.strays: list[str] = []
        """The places that have a remark, but no label of anything."""
        self.reworded: list[str] = []
        """The places of labels whose criterion has since been edited or removed."""

    def add(
        self,
        eval_run: str,
        criterion: str,
        written: object,
        note: str | None,
        mark: str | None = None,
        place: str = "",
    ) -> None:
        """Take a label. One from a table or a page has a `mark`: its wording's, or else ""."""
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
        value = read_label(written, asked.id if asked.weight < 0 else None)
        if value == NOT_APPLICABLE and not asked.optional:
            raise InputError(
                f"'{asked.id}' is not optional, so it cannot be n/a. Give a number from 0 to 1, "
                "or leave it blank."
            )
        actor, why = self._writer.operation.actor, self._writer.put_text(note)
        text = self._writer.put(encode_text(wording)) if wording else None
        said = LabelGiven(run.id, asked.id, actor, value, why, criterion_text=text)
        first, where = self._given.setdefault((run.id, asked.id), (said, place))
        if first.value != value:
            raise InputError(
                f"{run.id} has another label of '{asked.id}' on {where}. Keep one, or have each "
                "person record a file under their own OPENEVAL_ACTOR."
            )

    def record(self) -> Labelled:
        """Append the labels that differ from the actor's earlier ones."""
        actor, new, replaced = self._writer.operation.actor, [], 0
        runs = self._writer.eval_runs({name for name, _ in self._given})
        stored = {
            (name, each.criterion): each
            for name, run in runs.items()
            for each in self._book.labels_of(run)
            if each.actor == actor
        }
        for key, (said, _) in self._given.items():
            value, note = (old.value, old.note) if (old := stored.get(key)) else (None, said.reason)
            if value != said.value or said.reason not in (None, note):
                new.append(said)
                replaced += old is not None
        self._writer.append(self._book.run.id, *new)
        slots = self._writer.slots(self._book.run.id, {each.slot for each in runs.values()})
        return Labelled(
            actor=actor,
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
    def _drawn_under(self) -> list[Catalog]:
        return [
            LabelBook(self._writer, self._book.run, at).catalog for at in self._book.draw_events
        ]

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
