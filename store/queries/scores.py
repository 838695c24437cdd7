"""The scorecard, now or at any point. It reads tallies, and no recording."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from openeval.core.benchmark.criteria import category_key
from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.model_names import shown_names
from openeval.core.codec import loads, restore
from openeval.core.errors import InputError, suggestion
from openeval.core.events.payloads import ScoreOverridden
from openeval.core.events.scores import Score
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.scoring.aggregate import (
    EvalScores,
    EvalTallies,
    by_eval,
    in_categories,
    scorer_of,
)
from openeval.core.scoring.rows import categories_of, is_uneven
from openeval.core.scoring.scorecard import Scorecard, caveats, ranked, with_names
from openeval.core.scoring.selection import SelectionCounts, SelectionSummary
from openeval.core.scoring.tally import Values
from openeval.store.ledger.losses import BrokenChain, require_whole_length
from openeval.store.ledger.reader import Head, Reader, with_author
from openeval.store.projections.provider_batches import batches_of, waiting_notice


def scorecard(
    reader: Reader,
    run: str | None,
    at: int | None = None,
    by: str | None = None,
    categories: Sequence[str] = (),
    corrected: bool = False,
) -> Scorecard:
    """Read a run's scorecard at a position, or now."""
    definition = reader.definition(run or "", at)
    evals = narrowed(eval_scores(reader, run or "", definition, at), categories)
    card = scorecard_of(run, reader.head(at), definition, evals, by, categories)
    if corrected and (state := reader.run(run or "", at)):
        from openeval.store.labels.book import LabelBook
        from openeval.store.labels.corrected import corrections, with_corrections

        card = with_corrections(card, corrections(LabelBook(reader, state, at), evals, categories))
    card = with_faults(card, known_faults(reader, run, at))
    return card.with_selections(selections_of(reader, run or "", at))


def known_faults(reader: Reader, run: str | None, at: int | None) -> list[str]:
    """Return the faults that take no work to find: unread input, a cut log, and open batches."""
    state = reader.run(run or "", at)
    faults: list[str] = reader.json(state.faults) if state and state.faults else []
    try:
        require_whole_length(reader.db)
    except BrokenChain as broken:
        faults.append(str(broken))
    if waiting := waiting_notice(batches_of(reader, run or "", at)):
        faults.append(waiting)
    return faults


def with_faults(card: Scorecard, faults: list[str]) -> Scorecard:
    """Give a scorecard its faults, and a note of them for wherever it is shown."""
    more = f" There are {len(faults) - 1:,} more such faults." if faults[1:] else ""
    notes = [f"No gate passes until this is mended: {fault}{more}" for fault in faults[:1]]
    return replace(card, faults=faults, notes=card.notes + notes)


def scorecard_of(
    run: str | None,
    head: Head,
    definition: Definition,
    evals: list[EvalScores],
    by: str | None = None,
    categories: Sequence[str] = (),
) -> Scorecard:
    """Total evals that are already narrowed. `by="auto"` adds rows if there are several groups."""
    models = ranked(evals)
    names = shown_names(definition, (each.model for each in models))
    if by == "auto":
        by = "group" if len({each.group for each in evals}) > 1 else None
    card = Scorecard(
        run=run,
        position=head.position,
        head=head.hash,
        name=definition.name,
        suite=definition.suite,
        categories=list(categories),
        models=models,
        no_leader_shown=is_uneven(evals, models),
        names=names,
        notes=caveats(evals, with_names(models, names)),
    )
    return card.broken_down(evals, by) if by else card


def selections_of(reader: Reader, run: str, at: int | None) -> dict[str, SelectionSummary]:
    """Return, by model, what its selected runs hold beside their scores."""
    stored = reader.timeline(run, "model").items(at)
    return {model: SelectionCounts.decode(counts).summary() for model, counts in stored}


def eval_scores(
    reader: Reader,
    run: str,
    definition: Definition,
    at: int | None = None,
    eval_id: str | None = None,
) -> list[EvalScores]:
    """Score every eval of a run, or one, from the stored tallies."""
    return scorer_of(definition)(tallies_of(reader, run, at, eval_id))


def tallies_of(reader: Reader, run: str, at: int | None, eval_id: str | None = None) -> EvalTallies:
    """Stream the encoded tallies of every eval, or of one."""
    return by_eval(reader.timeline(run, "cell").items(at, f"{eval_id}\t" if eval_id else ""))


def tallies_among(reader: Reader, run: str, at: int | None, evals: Set[str]) -> EvalTallies:
    """Stream the encoded tallies of some evals. It reads all from the first of them to the last."""
    stored = reader.timeline(run, "cell").span(at, f"{min(evals)}\t", f"{max(evals)}\t")
    return (each for each in by_eval(stored) if each[0] in evals)


def active_slots(reader: Reader, run: str, at: int, *key: str) -> dict[SlotKey, Slot]:
    """Return the slots that count, in order. `key` is an eval, and perhaps a model."""
    stored = reader.timeline(run, "slot").items(at, "".join(f"{part}\t" for part in key))
    slots = {SlotKey.parse(name): restore(Slot, loads(slot)) for name, slot in stored}
    return {name: slots[name] for name in sorted(slots) if slots[name].active}


def override_values(found: dict[str, dict[str, tuple[Score, int]]]) -> dict[str, Values]:
    """Drop the positions from what `Reader.overrides` returns."""
    return {run: {name: value for name, (value, _) in each.items()} for run, each in found.items()}


def override_at(reader: Reader, position: int) -> ScoreOverridden:
    """Return the override at a position, with its author."""
    return with_author(reader.event(position))


def narrowed(evals: list[EvalScores], categories: Sequence[str]) -> list[EvalScores]:
    """Rescore over some categories, and refuse one that no criterion has."""
    require_categories(evals, categories)
    return in_categories(evals, categories)


def require_categories(evals: Iterable[EvalScores], categories: Sequence[str]) -> None:
    """Refuse a category that no criterion has. Without categories, `evals` is not read."""
    known = {each.key for each in categories_of(evals)} if categories else set()
    for name in categories:
        if category_key(name) not in known:
            raise InputError(f"No criterion is in the category '{name}'. {suggestion(name, known)}")
