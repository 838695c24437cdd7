"""Schema 5 to the ledger: the last step of every chain."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from openeval import Migration
from openeval.unstable import FinalMigration, MigrationSource


class Schema5(FinalMigration):
    name = "openeval-5"
    source = 5
    marker = "runner.db"

    def open(
        self, folder: Path, steps: Sequence[Migration], copies: Sequence[Path]
    ) -> AbstractContextManager[MigrationSource]:
        # A run asks for `marker`, and must not pay for the rest.
        from openeval.plugins.openeval_compat.reading import open_run

        return open_run(folder, [*steps, self], copies)
