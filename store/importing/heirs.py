"""Hands on the overrides of runs that have come back under other names."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple

from openeval.core.events.payloads import EvalRun
from openeval.store.db.scratch import Scratch, Spool
from openeval.store.importing.deleted import may_be_renamed
from openeval.store.importing.edits import carry_overrides
from openeval.store.importing.logs import Cell
from openeval.store.ledger.writer import Writer


class _Run(NamedTuple):
    recording: str
    log: str
    id: str
    cell: Cell


class Heirs:
    """Pairs the runs that have left their evals and models with new ones of the same recording."""

    def __init__(self, scratch: Scratch, logs: Iterable[str], stems: Mapping[str, str]) -> None:
        """`logs` are those whose runs may have left, and `stems` name the deleted among them."""
        self._scratch, self._stems = scratch, stems
        self.logs = {id: n for n, id in enumerate(logs)}
        recording: Callable[[_Run], str] = attrgetter("recording")
        self._left: Spool[_Run] = scratch.spool(recording)
        self._arrived: Spool[_Run] = scratch.spool(recording)

    def leaves(self, log: str, run: EvalRun) -> None:
        """Note a run of an eval and model that its log no longer has."""
        self._left.append(_Run(run.recording or "", log, run.id, run.slot[:2]))

    def arrives(self, log: str, run: EvalRun) -> None:
        """Note a run that no log had before."""
        self._arrived.append(_Run(run.recording or "", log, run.id, run.slot[:2]))

    def carry(self, writer: Writer, run: str) -> None:
        """Give each heir the overrides of the run that it follows."""
        for left, arrived in self._scratch.batches(self._left, self._arrived) if self._left else ():
            overridden = writer.overrides(run, (each.id for each in left))
            heirs = defaultdict[str, list[_Run]](list)
            for each in sorted(arrived, key=self._order):
                heirs[each.recording].append(each)
            for old in sorted(left, key=self._order):
                # Equal recordings are paired in their order, so each override has one heir.
                if heir := next((e for e in heirs[old.recording] if self._follows(e, old)), None):
                    heirs[old.recording].remove(heir)
                    if old.id in overridden:
                        carry_overrides(writer, run, old.id, heir.id)

    def _order(self, run: _Run) -> int:
        return self.logs[run.log]

    def _follows(self, heir: _Run, old: _Run) -> bool:
        if old.log in self._stems:
            return may_be_renamed(old.cell, heir.cell, self._stems[old.log])
        return heir.log == old.log
