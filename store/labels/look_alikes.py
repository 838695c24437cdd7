"""Recognises an imported run that has come back with other data, but looks the same to a person."""

from collections.abc import Callable
from functools import cache

from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.evals import Catalog
from openeval.core.codec import Address, dumps
from openeval.core.events.payloads import EvalRun
from openeval.core.planning.new_data import data_if_alike
from openeval.store.labels.exhibits import shown_case
from openeval.store.ledger.reader import Reader


class LookAlikes:
    """Compares the runs of one benchmark run as a labeller saw them."""

    def __init__(self, reader: Reader, run: str) -> None:
        self._reader, self._run = reader, run
        self._catalog_at: Callable[[int], Catalog] = cache(self._find_catalog)
        self._catalogs: dict[Address | None, Catalog] = {}

    def are_alike(self, old: EvalRun, new: EvalRun, at: int) -> bool:
        """Tell whether two runs of a slot differ only in data that was not shown at a position."""
        if old.slot != new.slot or old.recording == new.recording:
            return False
        if not (rows := data_if_alike(self._reader.blob, old, new)):
            return False
        of, read = self._catalog_at(at).eval(new.eval), self._reader.blob
        return dumps(shown_case(old, rows[0], of, read)) == dumps(
            shown_case(new, rows[1], of, read)
        )

    def _find_catalog(self, at: int) -> Catalog:
        # A label that was merged in may be older than this benchmark run's first definition.
        states = (self._reader.run(self._run, each) for each in (at, None))
        address = next((each.definition for each in states if each and each.definition), None)
        if address not in self._catalogs:
            read = self._reader.blob
            definition = Definition.decode(read(address)) if address else Definition()
            self._catalogs[address] = Catalog(definition, read)
        return self._catalogs[address]
