"""Exporters write results in other formats. They are handed a view that can only read."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from openeval.core.benchmark.definition import Definition
from openeval.core.codec import Address, Json
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import Event
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.extensions.options import ListsOptions
from openeval.core.models.cost import Cost
from openeval.core.reporting.outcomes import Outcome
from openeval.core.reporting.score_table import ScoreTable
from openeval.core.reporting.views import EvalRunView
from openeval.core.scoring.aggregate import EvalScores
from openeval.core.scoring.diff import Diff
from openeval.core.scoring.scorecard import Scorecard
from openeval.core.scoring.statistics.paired import Comparison


class ExportSource(Protocol):
    """One benchmark run as it stood at `position`, narrowed to `categories` and `where`.

    Under a filter, `slots`, `events` and `write_bundle` raise `InputError`, as they are whole.
    """

    run: BenchmarkRun
    position: int
    head: str
    """The hash of the event at `position`."""
    time: int
    """Of that event, in microseconds since 1970."""
    definition: Definition
    categories: Sequence[str]
    where: Sequence[str]
    """The conditions of `--where`, which the output should name."""
    options: Mapping[str, Json]
    """The exporter's own: its table, under `--option KEY=VALUE` or the keywords of `export`."""

    def scorecard(self, by: str | None = None, evals: int | None = None) -> Scorecard:
        """Return each model's total. `by` adds rows, as it does for `scores`.

        `auto` is `group` if there are several groups, and `usual` is `category` if there is any,
        else `auto`. With `evals`, the rows cover only the first so many; the totals cover all.
        """

    def breakdown(self) -> Scorecard | None:
        """Return the scorecard with the rows of `--by`. A format that never asks refuses that."""

    def score_table(self) -> ScoreTable:
        """Return the `columns` and `rows` of the scores that count, with case data and tags."""

    def eval_scores(self) -> Sequence[EvalScores]:
        """Return each eval's criteria, and each model's scores on them."""

    def outcomes(self, traced: bool = True) -> Iterator[Outcome]:
        """Stream every slot that counts, with its scores, even if it has no eval run yet.

        Unless `traced`, no recording is read, and what a run takes from one is empty.
        """

    def contest(self) -> Comparison | None:
        """Return the comparison that says whether the best model `leads`, if there are several."""

    def eval_runs(self, whole: bool = False) -> Iterator[EvalRunView]:
        """Stream every eval run, selected or not. `whole` adds logs, transcripts and sources."""

    def spend(self) -> Mapping[str, Cost]:
        """Return the cost of every execution of `candidates` and of `judges`, in any category."""

    def diff(self) -> Diff | None:
        """Return what moved since the point that `--since` names, if it names one."""

    def slots(self) -> Mapping[SlotKey, Slot]:
        """Return what each slot selects, in any category. Retired slots have `active` false."""

    def events(self) -> Iterator[Event]:
        """Stream the events of this run and of those merged into it, oldest first."""

    def blob(self, address: Address) -> bytes:
        """Return the stored bytes that an event or a record names."""

    def migrations(self) -> Sequence[Any]:
        """Return the installed migrations, each with the options that the benchmark gives it."""

    def write_bundle(self, path: Path) -> None:
        """Copy the whole store, up to `position`, into one SQLite file."""


class Exporter(ListsOptions, Protocol):
    """Writes results in one format, which `export --format NAME` chooses."""

    name: str
    binary: bool = False
    """True says that the output is not one text file, and so cannot go to stdout."""
    options: Sequence[str] = ()
    """The keys that it reads from `source.options`. Any other is refused, unless it has its own
    `configure`, which then gets them all.
    """

    def export(self, source: ExportSource, path: Path) -> Sequence[str] | None:
        """Create a file or a folder at `path`, and return any notes for the user.

        It is moved into place only if this returns. Raise `InputError` to refuse.
        """
