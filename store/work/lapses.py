"""Ties an override of a case's own criterion to its text, since an id may come to name another."""

from openeval.core.benchmark.evals import Catalog
from openeval.core.calibration.wordings import marks
from openeval.core.events.payloads import ScoreOverridden
from openeval.store.ledger.writer import Writer
from openeval.store.queries.scores import override_at

_REASON = "Its id now names a criterion with another text."


def lapse_overrides(writer: Writer, run: str) -> None:
    """Lift each override that was given for another text than its id now names.

    One whose id names nothing counts nowhere, and stays in case its criterion returns.
    """
    if not (overrides := writer.overrides(run)):
        return
    definition = writer.definition(run)
    catalog = Catalog(definition, writer.blob)
    for record in writer.eval_runs(overrides).values():
        named = {each.id for each in definition.criteria_of(record.eval)}
        now = marks(catalog, record.eval)
        for criterion, (_, position) in overrides[record.id].items():
            if criterion in named and override_at(writer, position).wording != now.get(criterion):
                why = writer.put_text(_REASON)
                lapse = ScoreOverridden(record.id, criterion, lifted=True, reason=why, lapsed=True)
                writer.append(run, lapse)
