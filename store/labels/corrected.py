"""Gives a scorecard the scores that people would give, from the draws that they have completed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from openeval.core.calibration.correction import correct
from openeval.core.calibration.draws import Draw, criteria_to_label, unused_seed
from openeval.core.calibration.labels import cell_of, consensus
from openeval.core.events.scores import Score
from openeval.core.scoring.aggregate import Cell, EvalScores, in_categories, scorer_of
from openeval.core.scoring.scorecard import Scorecard
from openeval.core.scoring.statistics.corrected import Corrected
from openeval.core.scoring.statistics.intervals import FEWEST_EVALS
from openeval.core.scoring.tally import Tally
from openeval.core.text import count
from openeval.store.labels.book import LabelBook, Repetition
from openeval.store.labels.rubric_edits import is_edited
from openeval.store.labels.upsets import Upsets

_MOST_NAMED = 6
_NO_DRAW = "No sample has been drawn. `openeval sample --size 50` draws one to label."


@dataclass(frozen=True)
class Correction:
    """One model's corrected score, or none, and what a reader must know of it."""

    score: Corrected | None
    notes: list[str]


def corrections(
    book: LabelBook, evals: Sequence[EvalScores], categories: Sequence[str] = ()
) -> dict[str, Correction]:
    """Correct each model's score over `evals`, which are already narrowed to `categories`."""
    corrector = _Corrector(book, evals, categories)
    models = {model for each in evals for model in each.cells}
    return {model: corrector.correction(model) for model in models}


def with_corrections(card: Scorecard, found: Mapping[str, Correction]) -> Scorecard:
    """Give a scorecard's models their corrected scores. Models share a note that they all have."""
    concerned: dict[str, list[str]] = {}
    for each in card.models:
        for note in found[each.model].notes:
            concerned.setdefault(note, []).append(card.names.get(each.model, each.model))
    notes = []
    for note, names in concerned.items():
        listed = ", ".join(names[:_MOST_NAMED]) + (", …" if names[_MOST_NAMED:] else "")
        notes.append(note if len(names) == len(card.models) else f"For {listed}: {note}")
    models = [replace(each, corrected=found[each.model].score) for each in card.models]
    return replace(card, models=models, notes=[*card.notes, *notes])


@dataclass(frozen=True)
class _Sample:
    """What is left of a draw for one model today."""

    draw: Draw
    evals: Sequence[str]
    outside: int
    """How many of today's evals it could not have drawn."""
    lacking: int
    """How many labels it still needs."""
    is_upset: bool
    """Whether results have changed since in a way that may have set the drawn evals apart."""

    @property
    def is_complete(self) -> bool:
        return not (self.outside or self.lacking or self.is_upset)


class _Corrector:
    def __init__(
        self, book: LabelBook, evals: Sequence[EvalScores], categories: Sequence[str]
    ) -> None:
        self._book, self._reader, self._categories = book, book.reader, categories
        self._evals = {each.eval: each for each in evals}
        self._criteria = criteria_to_label(evals)
        self._upsets = Upsets(book)
        self._is_edited_since = cache(self._find_edit)
        self._known: dict[tuple[str, str], list[Repetition]] = {}

    def correction(self, model: str) -> Correction:
        cells = {name: e.cells[model] for name, e in self._evals.items() if model in e.cells}
        samples = [self._sample(d, model, cells) for d in self._book.draws if d.drawn(model)]
        if not samples:
            late = "It came after the draw. Repeat `openeval sample`, which keeps the labels."
            return _none(late if self._book.draws else _NO_DRAW)
        if not all(self._evals[name].criteria or self._criteria[name] for name in cells):
            return _none("Some evals have no criteria. Write a judge, and run `openeval rejudge`.")
        if not (complete := [each for each in samples if each.is_complete]):
            return _none(_missing(samples[-1], unused_seed(self._book.draws)))
        # Every completed draw counts, so that drawing again cannot take a result back. The one
        # exception is a draw that the rubric may have been fitted to, once another is at hand.
        fresh = [each for each in complete if not self._is_edited_since(self._seen(each, model))]
        used = fresh or complete
        drawn = {name for each in used for name in each.evals}
        labelled = {
            name: cell_of(self._criteria[name], self._labels(name, model)) for name in drawn
        }
        score = correct(cells | self._without_overrides(model), labelled, self._criteria)
        if score is None:
            return _none(
                f"It takes {FEWEST_EVALS} labelled evals that count here. Draw more with "
                "`openeval sample`."
            )
        notes = _caveats(score, samples, used, is_fresh=bool(fresh))
        return Correction(replace(score, rubric_edited=not fresh), list(notes))

    def _load(self, evals: Iterable[str], model: str) -> None:
        self._known |= self._book.repetitions([e for e in evals if (e, model) not in self._known])

    def _sample(self, draw: Draw, model: str, cells: Mapping[str, Cell]) -> _Sample:
        population = set(draw.populations[model])
        strangers = cells.keys() - population
        renamed = self._renamed(strangers, model, population - cells.keys())
        drawn = [name for each in draw.drawn(model) if (name := renamed.get(each, each)) in cells]
        self._load(drawn, model)
        values = (v for name in drawn for run in self._labels(name, model) for v in run.values())
        outside, lacking = len(strangers) - len(renamed), sum(v is None for v in values)
        return _Sample(draw, drawn, outside, lacking, self._upsets.is_upset(draw, model))

    def _renamed(self, new: set[str], model: str, gone: set[str]) -> dict[str, str]:
        """Return today's name of each eval that is gone but for copies of its recordings."""
        if not gone:
            return {}
        self._load(new, model)
        runs = (each.run for name in new for each in self._known[name, model][:1] if each.run)
        copies = ((old, run) for run in runs for old in self._book.with_originals(run))
        return {old.eval: run.eval for old, run in copies if old.eval in gone}

    def _labels(self, name: str, model: str) -> list[dict[str, Score]]:
        """Return people's values of each repetition. One that has no recording has none."""
        given = (self._book.labels_of(r) if r else None for _, r in self._known[name, model])
        criteria = self._criteria[name]
        return [{} if own is None else {c.id: consensus(own, c) for c in criteria} for own in given]

    def _seen(self, sample: _Sample, model: str) -> int:
        """Return the position from which a sample's labels could be seen, as that sample's."""
        begun = min(at for at, d in self._book.first_draws.items() if d.seed == sample.draw.seed)
        runs = (run for name in sample.evals for _, run in self._known[name, model] if run)
        given = (label.position for run in runs for label in self._book.labels_of(run))
        return max(begun, min(given, default=begun))

    def _find_edit(self, since: int) -> bool:
        then, now = self._reader.definition(self._book.run.id, since), self._book.definition
        return is_edited(then, now, self._evals, self._reader.blob)

    @cached_property
    def _overridden(self) -> set[tuple[str, str]]:
        overrides = self._reader.overrides(self._book.run.id, at=self._book.at)
        runs = self._reader.eval_runs(overrides).values()
        return {(run.eval, run.model) for run in runs if run.eval in self._evals}

    def _without_overrides(self, model: str) -> dict[str, Cell]:
        """Rescore overridden evals as judged. Overrides of drawn ones would hide its errors."""
        reader, book, tallies = self._reader, self._book, []
        names = [name for name, of in self._overridden if of == model in self._evals[name].cells]
        self._load(names, model)
        for name in names:
            slots, tally = [slot for slot, _ in self._known[name, model]], Tally()
            judged = reader.judge_runs(run for slot in slots for run in slot.judgments.values())
            for slot in slots:
                tally.add(slot, {run.id: run.scores for run in judged.values()}, {}, 1)
            stored = reader.timeline(book.run.id, "cell").items(book.at, f"{name}\t")
            others = {key.partition("\t")[2]: each for key, each in stored}
            tallies.append((name, others | {model: tally.encode()}))
        rescored = scorer_of(book.definition)(tallies)
        return {each.eval: each.cells[model] for each in in_categories(rescored, self._categories)}


def _none(reason: str) -> Correction:
    return Correction(None, [f"There is no corrected score. {reason}"])


def _missing(sample: _Sample, new_seed: int) -> str:
    if sample.is_upset:
        return (
            "Since the draw, some evals and not others were removed, recorded again or had a "
            "result chosen, so it is no random sample of today's results. Label a new one: "
            f"`openeval sample --size {sample.draw.size} --seed {new_seed} --output FILE`."
        )
    again = f"`openeval sample --size {sample.draw.size} --output FILE`"
    if sample.outside:
        return (
            f"The draw left no chance to the evals that were added since ({sample.outside:,}). "
            f"{again} draws from all, and keeps the labels."
        )
    lacking = count(sample.lacking, "label")
    return f"The draw lacks {lacking}. Go on in the viewer, or with {again}."


def _caveats(
    score: Corrected, samples: Sequence[_Sample], used: Sequence[_Sample], is_fresh: bool
) -> Iterator[str]:
    if score.estimate is None:
        yield (
            "Some drawn slots have no recording to label, so the corrected score is only an "
            "interval. `openeval run` or `retry` records them."
        )
    if not is_fresh:
        yield (
            "The rubric was edited after these labels were seen. If it was fitted to them, the "
            "corrected score is less sure than it looks: label a sample with a new --seed."
        )
    others = {each.draw.seed for each in samples} - {each.draw.seed for each in used}
    if fitted := others & {each.draw.seed for each in samples if each.is_complete}:
        yield f"{_draws(fitted)} left out, being older than an edit of the rubric."
    if upset := (others - fitted) & {each.draw.seed for each in samples if each.is_upset}:
        yield f"{_draws(upset)} left out, being older than a change to some of the results."
    if unfinished := others - fitted - upset:
        yield f"{_draws(unfinished)} incomplete. To choose which to complete biases a score."


def _draws(seeds: set[int]) -> str:
    return f"{len(seeds):,} other draws are" if len(seeds) > 1 else "Another draw is"
