"""Draw a random sample of each model's evals for people to label, and log the draw."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from openeval.core.benchmark.criteria import CRITERION_ID, bad_id
from openeval.core.calibration.draws import encode_populations, unused_seed
from openeval.core.errors import InputError
from openeval.core.events.ids import derived_id
from openeval.core.events.payloads import SampleDrawn
from openeval.store.labels.book import LabelBook
from openeval.store.labels.exhibits import exhibit_of
from openeval.store.labels.sheets import require_replaceable, write_sheet
from openeval.store.labels.tasks import tasks_of
from openeval.store.labels.upsets import Upsets
from openeval.store.queries.scores import eval_scores
from openeval.store.session import Session, as_list


@dataclass(frozen=True)
class DrawnItem:
    """One criterion of one drawn recording."""

    eval_run: str
    eval: str
    model: str
    criterion: str
    is_labelled: bool


@dataclass(frozen=True, kw_only=True)
class Sample:
    """A logged draw, and what people must label to complete it."""

    id: str
    position: int
    size: int
    seed: int
    drawn: dict[str, int]
    population: dict[str, int]
    """These two count evals, by model."""
    items: list[DrawnItem]
    unrecorded: int
    """The drawn slots that have no recording to label. No others take their place."""
    output: str | None


def sample(
    session: Session,
    size: int,
    *,
    seed: int | None = None,
    output: str | os.PathLike[str] | None = None,
    criterion: str | Sequence[str] = (),
) -> Sample:
    """Draw `size` evals of each model to label, and write them to `output` as CSV.

    `seed` defaults to that of the last draw, so a repeat gives the same evals and a larger `size`
    adds to them, unless that draw can no longer count. `criterion` asks about criteria that no
    judge has yet.
    """
    if type(size) is not int or size < 1:
        raise InputError("--size is a whole number, from 1.")
    if seed is not None and (type(seed) is not int or abs(seed) >= 2**63):
        raise InputError("--seed is a whole number of at most 18 digits.")
    asked = list(dict.fromkeys(as_list(criterion)))
    if wrong := [each for each in asked if not CRITERION_ID.fullmatch(each)]:
        raise InputError(bad_id(wrong[0]))
    if path := None if output is None else Path(output).expanduser():
        require_replaceable(path)
    with session.change() as (writer, run):
        definition = writer.definition(run.id)
        if not (evals := eval_scores(writer, run.id, definition)):
            raise InputError("There are no evals to draw from. Start with `openeval run`.")
        before = LabelBook(writer, run)
        last = next(reversed(before.draw_events.values()), None)
        if seed is None:
            seed = _default_seed(before, {model for each in evals for model in each.cells})
        size = min(size, len(evals))
        manifest = writer.put(encode_populations(evals, seed))
        drawn = SampleDrawn(derived_id("draw", manifest, size, seed), size, seed, manifest, asked)
        if drawn != last:
            writer.append(run.id, drawn)
    with session.ledger.read() as reader:
        book = LabelBook(reader, run)
        draw = next(each for each in book.draws if each.id == drawn.id)
        tasks, unrecorded = tasks_of(book, draw, evals)
        if path:
            undone_first = sorted(tasks, key=lambda each: not each.lacking())
            shown = ((each, exhibit_of(reader, book.catalog, each.run)) for each in undone_first)
            write_sheet(path, shown, session.secrets())
    items: list[DrawnItem] = []
    for task in tasks:
        names, lacking = (task.run.id, task.run.eval, task.run.model), task.lacking()
        items += (DrawnItem(*names, each.id, each not in lacking) for each in task.criteria)
    return Sample(
        id=draw.id,
        position=draw.position,
        size=size,
        seed=seed,
        drawn={model: len(draw.drawn(model)) for model in draw.populations},
        population={model: len(own) for model, own in draw.populations.items()},
        items=items,
        unrecorded=unrecorded,
        output=str(path) if path else None,
    )


def _default_seed(book: LabelBook, models: set[str]) -> int:
    """Keep the last seed, unless people would label a draw that cannot correct a score."""
    upsets = Upsets(book)
    for last in book.draws[-1:]:
        if not any(upsets.is_upset(last, model) for model in models & last.populations.keys()):
            return last.seed
    return unused_seed(book.draws)
