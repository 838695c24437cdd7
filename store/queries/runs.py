"""The benchmark runs of a store, and what they cost."""

from sqlalchemy import func, select

from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.models.cost import Cost
from openeval.store.db.schema import eval_runs, judge_runs
from openeval.store.ledger.reader import Reader
from openeval.store.session import Session


def runs(session: Session) -> list[BenchmarkRun]:
    """List every benchmark run, oldest first."""
    with session.ledger.read() as reader:
        return reader.runs()


def spend(reader: Reader, run: BenchmarkRun, at: int | None = None) -> dict[str, Cost]:
    """Add up the cost of every execution, selected or not, of `candidates` and of `judges`."""
    costs = {}
    for role, table in (("candidates", eval_runs), ("judges", judge_runs)):
        query = select(func.sum(table.c.cost), func.count() - func.count(table.c.cost))
        query = query.where(table.c.run.in_(run.family))
        if at is not None:
            query = query.where(table.c.position <= at)
        known, unknown = reader.db.execute(query).one()
        costs[role] = Cost(None if unknown else known or 0, known or 0, unknown)
    return costs
