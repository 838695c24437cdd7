"""What stopping a run early saved, as far as the ledger shows."""

from collections.abc import Sequence
from functools import lru_cache
from math import fsum

from sqlalchemy import select

from openeval.core.codec import Address, loads
from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import SlotKey
from openeval.core.models.cost import Cost
from openeval.core.reporting.early_stops import RunSize, Saving
from openeval.core.reporting.views import JudgeRunView
from openeval.store.db.schema import eval_runs
from openeval.store.ledger.reader import Reader

_MOST_COMPARED, _MOST_REPETITIONS = 10, 100


class Savings:
    """Compares stopped runs with the finished ones of any benchmark run, at one position."""

    def __init__(self, reader: Reader, at: int) -> None:
        self._reader, self._at = reader, at
        self._measured = lru_cache(256)(self._measured_in)

    def of(self, run: EvalRun, judged: Sequence[JudgeRunView]) -> Saving:
        """Return what is known of a stopped run's saving, given its judge runs."""
        checking = [each for each in judged if each.checks]
        # A renamed eval's copy is free, so each check is asked. A migrated one has no cost.
        costs = [check.cost_usd for each in checking for check in each.checks if check.checkpoint]
        costs = costs or [each.cost_usd for each in checking]
        finished = self._finished(run)
        return Saving(
            eval_run=run.id,
            stopped=self._size([run]),
            timeout_s=run.limits.get("timeout_s"),
            max_cost_usd=run.limits.get("max_cost_usd"),
            checks=sum(len(each.checks) for each in checking),
            checks_cost=Cost.total([Cost(None, sum(filter(None, costs)), costs.count(None))]),
            finished_runs=len(finished),
            finished=self._size(finished) if finished else None,
        )

    def _finished(self, run: EvalRun) -> list[EvalRun]:
        """List the newest runs of the same model and inputs that came to their own end."""
        numbers = {run.repetition, *range(1, _MOST_REPETITIONS + 1)}
        slots = [SlotKey(run.eval, run.model, number).text for number in numbers]
        query = select(eval_runs.c.id).where(
            eval_runs.c.slot.in_(slots),
            eval_runs.c.position <= self._at,
        )
        ids = list(self._reader.db.scalars(query.order_by(eval_runs.c.position.desc())))
        found = self._reader.eval_runs(ids)
        alike = (found[each] for each in ids if found[each].version == run.version)
        return [each for each in alike if each.state == "completed"][:_MOST_COMPARED]

    def _size(self, runs: Sequence[EvalRun]) -> RunSize:
        measured = [self._measured(each.recording) for each in runs]
        pairs = zip(runs, measured, strict=True)
        return RunSize(
            _mean([each.steps for each in measured]),
            _mean([each.elapsed_ms for each in runs]),
            _mean([(own if run.copy_of else run).cost_usd for run, own in pairs]),
        )

    def _measured_in(self, recording: Address | None) -> RunSize:
        metrics = loads(self._reader.blob(recording)).get("metrics", {}) if recording else {}
        steps = metrics.get("requests", {}).get("succeeded")
        return RunSize(steps or None, None, metrics.get("cost", {}).get("usd"))


def _mean(values: Sequence[float | None]) -> float | None:
    known = [each for each in values if each is not None]
    return fsum(known) / len(known) if len(known) == len(values) else None
