"""Record what people say that recordings deserve. No score changes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from openeval.core.benchmark.criteria import CRITERION_ID, CriterionDefinition, bad_id
from openeval.core.calibration.labels import read_label
from openeval.core.errors import InputError, suggestion
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import LabelGiven
from openeval.core.events.scores import NOT_APPLICABLE
from openeval.core.scoring.aggregate import scorer_of
from openeval.store.labels.book import LabelBook
from openeval.store.labels.sheets import read_sheet
from openeval.store.ledger.writer import Writer
from openeval.store.queries._lookup import own_record
from openeval.store.queries.scores import tallies_of
from openeval.store.session import Session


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


def label(
    session: Session,
    source: str | os.PathLike[str],
    criterion: str | None = None,
    value: float | str | Literal["unset"] | None = "unset",
    *,
    note: str | None = None,
) -> Labelled:
    """Record the labels in a file, all or none; or one label, of the eval run that is `source`.

    A value is from 0 to 1, "n/a", or None to take a label back.
    """
    if (criterion is None) != (value == "unset") or (note and criterion is None):
        raise InputError("Give a file alone, or an eval run, a criterion and a value.")
    path = Path(source).expanduser()
    rows = list(read_sheet(path)) if criterion is None else []
    with session.change() as (writer, run):
        labeller = _Labeller(writer, run)
        if criterion is not None:
            labeller.add(os.fspath(source), criterion, value, note)
        strays = [row for row in rows if not row.label or not (row.criterion or row.eval_run)]
        for row in (each for each in rows if each.label and (each.criterion or each.eval_run)):
            try:
                labeller.add(row.eval_run, row.criterion, row.label, row.note, row.source.place)
            except InputError as error:
                raise row.source.error(f"{error.message} Nothing was recorded.", path) from None
        if not labeller.given:
            raise InputError("No row has a label. Fill in the column 'label', and save it.", path)
        notices = list(labeller.notices())
        if strays:
            places = ", ".join(each.source.place for each in strays[:5])
            notices.append(f"Left out, with no label or no eval run ({len(strays):,}): {places}.")
        return labeller.record(notices)


class _Labeller:
    def __init__(self, writer: Writer, run: BenchmarkRun) -> None:
        self._writer, self._run = writer, run
        self._score = scorer_of(writer.definition(run.id))
        self._criteria = cache(self._criteria_of)
        self._record = cache(lambda name: own_record(writer, run, name)[0])
        self._unknown: dict[str, str] = {}
        self.given: dict[tuple[str, str], tuple[LabelGiven, str]] = {}
        """By eval run and criterion, each label with its place."""

    def _criteria_of(self, eval_id: str) -> dict[str, CriterionDefinition]:
        scored = self._score(tallies_of(self._writer, self._run.id, None, eval_id))
        return {each.id.lower(): each for found in scored for each in found.criteria}

    def add(
        self, name: str, asked: str, written: object, note: str | None, place: str = ""
    ) -> None:
        if not name or not asked:
            raise InputError("A label needs its 'eval_run' and its 'criterion'.")
        run = self._record(name)
        if not run.has_evidence:
            raise InputError(f"{run.id} is {run.state}, and holds no work of its own to label.")
        known, asked = self._criteria(run.eval), asked.strip().lower()
        if (criterion := known.get(asked)) is None:
            if not CRITERION_ID.fullmatch(asked):
                raise InputError(bad_id(asked))
            criterion = CriterionDefinition(asked, asked, optional=True)
            self._unknown.setdefault(asked, suggestion(asked, known) if known else "")
        value = read_label(written, criterion.id if criterion.weight < 0 else None)
        if value == NOT_APPLICABLE and not criterion.optional:
            raise InputError(
                f"'{criterion.id}' is not optional, so it cannot be n/a. Give a number from 0 to "
                "1, or leave it blank."
            )
        actor, why = self._writer.operation.actor, self._writer.put_text(note)
        said = LabelGiven(run.id, criterion.id, actor, value, why)
        first, where = self.given.setdefault((run.id, criterion.id), (said, place))
        if first.value != value:
            raise InputError(
                f"{run.id} has another label of '{criterion.id}' on {where}. Keep one, or have "
                "each person record a file under their own OPENEVAL_ACTOR."
            )

    def notices(self) -> Iterator[str]:
        for name, hint in self._unknown.items():
            yield f"No judge scores '{name}' there yet. Its labels are kept for one. {hint}".strip()
        runs = self._writer.eval_runs({name for name, _ in self.given})
        slots = self._writer.slots(self._run.id, {each.slot for each in runs.values()})
        if old := len(runs.keys() - {each.eval_run for each in slots.values()}):
            yield (
                f"{old:,} of these runs have been replaced. A label does not describe the run that "
                "took its place: `openeval sample` lists what is left to label."
            )

    def record(self, notices: list[str]) -> Labelled:
        stored, new, replaced = LabelBook(self._writer, self._run).labels, [], 0
        for said, _ in self.given.values():
            old = stored.get(said.eval_run, {}).get((said.criterion, said.actor))
            if old is None or old.value != said.value or said.reason not in (None, old.note):
                new.append(said)
                replaced += old is not None
        self._writer.append(self._run.id, *new)
        return Labelled(
            actor=self._writer.operation.actor,
            position=self._writer.head().position,
            added=len(new) - replaced,
            replaced=replaced,
            unchanged=len(self.given) - len(new),
            notices=notices,
        )
