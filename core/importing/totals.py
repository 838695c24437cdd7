"""Our totals of a source's scores, beside those that its own tool wrote."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from math import fsum

from openeval.core.codec import Json
from openeval.core.events.slots import SlotKey
from openeval.core.importing.records import SourceTotal
from openeval.core.scoring.aggregate import Bounds, ModelScore


@dataclass(frozen=True)
class TotalComparison:
    """Our figure for one model and criterion, beside the source's own."""

    criterion: str
    ours: ModelScore
    theirs: dict[str, float | None] = field(default_factory=dict)
    why: str = ""
    """Why the figures differ, where they do."""


@dataclass
class _Sum:
    """The means of one model's evals, added up."""

    evals: int = 0
    credit: float = 0
    unknown: float = 0

    def add(self, evals: Sequence[Sequence[float | None]]) -> None:
        self.evals += len(evals)
        self.credit += fsum(fsum(filter(None, row)) / len(row) for row in evals)
        self.unknown += fsum(row.count(None) / len(row) for row in evals)

    def score(self, model: str) -> ModelScore:
        lower, unknown = 100 * self.credit / self.evals, 100 * self.unknown / self.evals
        bounds = Bounds(lower, lower + unknown, 100 - unknown)
        return ModelScore(model, None if unknown else lower, bounds, evals=self.evals)


class Totals:
    """The mean of each eval's mean, for each model and criterion of one source."""

    def __init__(self, criteria: Mapping[str, str], earlier: Iterable[Json] = ()) -> None:
        """`criteria` maps the source's names to our ids. `earlier` is what `encode` returned."""
        self._criteria = criteria
        self._sums = {(m, name): _Sum(*sums) for m, name, *sums in earlier if name in criteria}

    def encode(self) -> list[Json]:
        """Return the sums so far, so that more of the source can be added later."""
        return [[*names, *astuple(each)] for names, each in self._sums.items()]

    def add(self, values: Mapping[SlotKey, Mapping[str, float | None]]) -> None:
        """Count some slots. All those of an eval and a model come together."""
        by_model: dict[str, dict[str, list[Mapping[str, float | None]]]] = {}
        for key, scores in values.items():
            by_model.setdefault(key.model, {}).setdefault(key.eval, []).append(scores)
        for model, evals in by_model.items():
            for name, criterion in self._criteria.items():
                rows = [[each.get(criterion) for each in slots] for slots in evals.values()]
                self._sums.setdefault((model, name), _Sum()).add(rows)

    def compare(self, totals: Sequence[SourceTotal]) -> list[TotalComparison]:
        """Put our figures beside the source's `totals`."""
        compared = []
        for (model, name), summed in self._sums.items():
            ours = summed.score(model)
            theirs = {
                total.label: total.value
                for total in totals
                if total.scorer == name and total.model in (None, model)
            }
            compared.append(TotalComparison(self._criteria[name], ours, theirs, _why(ours, theirs)))
        return compared


def _why(ours: ModelScore, theirs: Mapping[str, float | None]) -> str:
    if not theirs:
        return ""
    if ours.percentage is None:
        return (
            "Some slots errored or have no score. The source leaves those out or fills in a score; "
            "here they widen the range."
        )
    scales = (ours.bounds.lower, ours.bounds.lower / 100)
    if any(v is not None and abs(v - scale) < 1e-6 for v in theirs.values() for scale in scales):
        return ""
    return "The source reduces its scores another way; here it is the mean of each eval's mean."
