"""Schema 5 to the ledger: the last step of every chain."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from openeval import Migration
from openeval.unstable import FinalMigration, MigrationSource


class Schema5(FinalMigration):
    """Replays a run folder of OpenEval's schema 5 into the ledger.

    - Every EvalRun and JudgeRun keeps its id, times, reasons, quotes and URLs. A hybrid JudgeRun
      becomes two, and the `judge.md` half has its id and its cost.
    - Slots keep their selection. A judgment under an older rubric counts, and is `stale`. One by an
      older `judge.ts` did not count, so an event deselects it.
    - Revisions become earlier definitions, and snapshots become points. Display names stay until a
      `display_name` replaces one. Early checks are in their judge run's output.
    - A merged run is merged here too, and its executions and their cost count once.
    - A run that a crash left open is `interrupted`. If OpenEval later finishes it, the next
      migration adds it as `<id>.finished`.
    - Every file is kept byte for byte, `runner.db` included. A file that is missing or fails its
      hash is a gap, as is a quote that is not in its evidence. A run without its `manifest.json`
      cannot be judged again, so `run` records it anew.
    """

    name = "openeval-5"
    source = 5
    marker = "runner.db"

    def open(
        self, folder: Path, steps: Sequence[Migration], copies: Sequence[Path]
    ) -> AbstractContextManager[MigrationSource]:
        # A run asks for `marker`, and must not pay for the rest.
        from openeval.plugins.openeval_compat.reading import open_run

        return open_run(folder, [*steps, self], copies)
