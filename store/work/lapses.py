"""Ties an override to what its criterion asked, since an id may come to ask something else."""

from openeval.core.benchmark.evals import Catalog
from openeval.core.calibration.wordings import marks
from openeval.core.events.payloads import ScoreOverridden
from openeval.store.labels.senses import senses_at
from openeval.store.ledger.writer import Writer
from openeval.store.queries.scores import override_at

_REWORDED = "Its id now names a criterion with another text."
_REVERSED = "Its criterion has changed both its text and the sign of its weight."


def lapse_overrides(writer: Writer, run: str) -> bool:
    """Lift each override that was given for another question than its id now names. Did any lapse?

    For a case's own criterion that is any other text. For the rest, see `Senses.reverses`.
    One whose id names nothing counts nowhere, and stays in case its criterion returns.
    """
    if not (overrides := writer.overrides(run)):
        return False
    lapsed, definition = False, writer.definition(run)
    catalog, senses = Catalog(definition, writer.blob), senses_at(writer, run)
    for record in writer.eval_runs(overrides).values():
        named = {each.id for each in definition.criteria_of(record.eval)}
        now = marks(catalog, record.eval)
        for criterion, (_, position) in overrides[record.id].items():
            given, about = override_at(writer, position), (record.eval, criterion)
            is_reversed = senses(None).reverses(given.sense or senses(position).of(*about), *about)
            if is_reversed or (criterion in named and given.wording != now.get(criterion)):
                why = writer.put_text(_REVERSED if is_reversed else _REWORDED)
                lapse = ScoreOverridden(record.id, criterion, lifted=True, reason=why, lapsed=True)
                writer.append(run, lapse)
                lapsed = True
    return lapsed
