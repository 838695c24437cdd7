"""What an operation was about: the files that it imported, its overrides, its models."""

from typing import NamedTuple

from openeval.core.events.payloads import ModelsChanged, ScoreOverridden, SourceImported
from openeval.core.events.slots import SlotKey
from openeval.store.db.schema import events
from openeval.store.ledger.reader import Reader
from openeval.store.live.operations import OperationSummary


class Override(NamedTuple):
    """An override, with the slot of its eval run."""

    slot: SlotKey
    change: ScoreOverridden


class Subjects:
    """Reads the events that an operation's summary points to."""

    def __init__(self, reader: Reader, entry: OperationSummary) -> None:
        self._reader, self._payloads = reader, []
        if entry.subjects:
            kinds = [SourceImported.TYPE, ScoreOverridden.TYPE, ModelsChanged.TYPE]
            span = events.c.position.between(entry.subjects[0], entry.subjects[-1])
            own = set(entry.subjects)
            found = reader.events(span, events.c.type.in_(kinds))
            self._payloads = [each.payload for each in found if each.position in own]

    @property
    def files(self) -> list[str]:
        """The paths that it imported."""
        reports = [each.report for each in self._payloads if isinstance(each, SourceImported)]
        return [self._reader.json(report)["source"]["path"] for report in reports]

    @property
    def overrides(self) -> list[Override]:
        """The overrides that it set or lifted."""
        changes = [each for each in self._payloads if isinstance(each, ScoreOverridden)]
        runs = self._reader.eval_runs({each.eval_run for each in changes})
        return [Override(runs[each.eval_run].slot, each) for each in changes]

    @property
    def models_changed(self) -> ModelsChanged | None:
        """The models that stood added and removed after it, if it changed them."""
        return next((p for p in reversed(self._payloads) if isinstance(p, ModelsChanged)), None)
