"""The runs of one eval: which there are, what they cost, and which come before and after."""

from collections.abc import Callable, Collection, Sequence
from itertools import chain

from sqlalchemy import select

from openeval.core.chunking import chunked
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.slots import SlotKey
from openeval.store.db.schema import eval_runs, judge_runs
from openeval.store.ledger.reader import Reader
from openeval.store.live.efforts import Effort
from openeval.store.queries._lookup import recorded
from openeval.store.queries.scores import active_slots

_EVALS_AHEAD = 50


def attempts(
    reader: Reader, run: BenchmarkRun, at: int, eval_id: str, models: Collection[str]
) -> list[str]:
    """List all of one eval's runs in the order of `neighbours`, and a slot's newest first."""
    of_eval = eval_runs.c.slot.between(f"{eval_id}\t", f"{eval_id}\n")
    found = [each for each in recorded(reader, run, at, of_eval) if each[0].model in models]
    found.sort(key=lambda each: (each[0], -each[1]))
    return [eval_run for _, _, eval_run in found]


def effort_of(reader: Reader, ids: Sequence[str], at: int) -> Effort:
    """Add up what some eval runs and their judgments cost."""
    costs = [
        cost
        for table, column in ((eval_runs, eval_runs.c.id), (judge_runs, judge_runs.c.eval_run))
        for batch in chunked(ids)
        for cost in reader.db.scalars(
            select(table.c.cost).where(column.in_(batch), table.c.position <= at)
        )
    ]
    return Effort.of(costs)


def neighbours(
    reader: Reader,
    run: str,
    at: int,
    evals: Sequence[str],
    keeps: Callable[[SlotKey, str], bool],
    of: SlotKey,
) -> tuple[str | None, str | None]:
    """Find the selected eval runs before and after a slot, by `evals`, model and repetition.

    `keeps` is given a slot and its eval run, and says whether to stop there.
    """

    def selected(eval_id: str) -> list[tuple[SlotKey, str]]:
        slots = active_slots(reader, run, at, eval_id).items()
        return [(key, s.eval_run) for key, s in slots if s.eval_run and keeps(key, s.eval_run)]

    if of.eval not in evals:
        return None, None
    here, own = evals.index(of.eval), selected(of.eval)
    earlier, later = evals[:here][::-1][:_EVALS_AHEAD], evals[here + 1 :][:_EVALS_AHEAD]
    before = chain(
        (id for key, id in reversed(own) if key < of),
        (id for each in earlier for _, id in reversed(selected(each))),
    )
    after = chain(
        (id for key, id in own if key > of), (id for each in later for _, id in selected(each))
    )
    return next(before, None), next(after, None)
