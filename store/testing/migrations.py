"""Runs a migration step on sample records, and on a whole store."""

import json
from collections.abc import Iterable
from copy import deepcopy
from os import PathLike
from pathlib import Path

from openeval.core.codec import Json
from openeval.core.importing.migration import FinalMigration, Migration, find_chain
from openeval.store.results import Results
from openeval.store.testing.checks import contents, must_work, require, scratch_results


def check_migration(
    step: Migration | FinalMigration,
    *,
    records: Iterable[tuple[str, Json]] = (),
    store: str | PathLike[str] | None = None,
) -> None:
    """Try a migration step, and raise `ContractError` at its first fault.

    It must lead into the ledger, convert repeatably to JSON, and pass on what it does not know.
    `records` are samples, each with its kind. `store` is a run folder of the step's schema, which
    must migrate once, verify, and stay as it was.
    """
    with scratch_results("migrations", step) as results:
        require(type(step.source) is int, "Its `source` must be a schema's number.")
        with must_work("to lead into the ledger"):
            chain = find_chain(step.source, results.registry.all("migrations"))
        require(step.name in chain.names, f"'{chain.names[0]}' is used for its schema instead.")
        if step.target is not None:
            _check_records(step, records)
        if store is not None:
            _check_store(results, Path(store))


def _check_records(step: Migration, records: Iterable[tuple[str, Json]]) -> None:
    with must_work("on a record of a table that it does not know"):
        kept = step.convert("another_table", {"id": "1"})
    require(kept == {"id": "1"}, "It must return records of other kinds as they are.")
    for kind, record in records:
        with must_work(f"on a record of {kind}"):
            first, second = (json.dumps(step.convert(kind, deepcopy(record))) for _ in range(2))
        require(first != "null", f"It returns no record for {kind}.")
        require(first == second, f"It converts a record of {kind} in two ways.")


def _check_store(results: Results, store: Path) -> None:
    before = contents(store)
    with must_work("to migrate the store"):
        problems = results.migrate(store).problems
        require(not problems, f"The store does not migrate: {' '.join(problems)}")
        position = results.scores().position
        results.migrate(store)
    require(results.scores().position == position, "A second migration adds events.")
    verification = results.verify()
    require(verification.ok, f"The migrated store does not verify: {verification.problems}")
    require(contents(store) == before, "It changed the source.")
