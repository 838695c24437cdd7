"""The rules that turn one source's scores into judgments by the judge `imported`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

from openeval.core.benchmark.criteria import as_criterion_id
from openeval.core.codec import Json
from openeval.core.importing.records import ImportedScore, Scale
from openeval.core.judging.judgment import CriterionScore, Judgment, score_value

_ROUNDING = 1e-9
"""How far arithmetic may have carried a score beyond 0 or 1."""
_Kind = Literal["null", "credit", "negative", "word", "other"]


class ScoreKinds:
    """What kinds of value each of a source's scorers has given so far."""

    def __init__(self) -> None:
        self.kinds = defaultdict[str, Counter[_Kind]](Counter)
        self.declared, self.measured = set[str](), set[str]()

    def add(self, scores: Mapping[str, ImportedScore]) -> None:
        """Take note of one run's scores."""
        for name, score in scores.items():
            self.kinds[name][_kind(score.value)] += 1
            if score.edit:
                self.kinds[name][_kind(score.edit.value)] += 1
            if score.is_criterion:
                self.declared.add(name)
            if score.is_metric:
                self.measured.add(name)


class Scorers:
    """A source's scorers: the union over its samples, each a criterion, a metric or both."""

    def __init__(self, seen: ScoreKinds, scales: Iterable[Scale] = ()) -> None:
        """A scorer that has a scale is a criterion, whatever its values."""
        self._scales = {as_criterion_id(scale.name): scale for scale in scales}
        kinds, declared, measured = seen.kinds, seen.declared, seen.measured
        plain = (name for name in kinds if not self.scale_of(name))
        self.metrics = [n for n in plain if n in measured or not _is_credit(kinds[n])]
        ranged = (name for name in self.metrics if name not in measured)
        self.unscaled = [n for n in ranged if n in declared or _has_strays(kinds[n])]
        """The metrics that are meant as scores. Each is also a criterion, which is unresolved."""
        credit = [name for name in kinds if name not in self.metrics or name in self.unscaled]
        self.criteria: dict[str, str] = {}
        """The source's name → our id."""
        # Valid names go first, so that they keep their spelling.
        for name in sorted(credit, key=lambda n: (as_criterion_id(n) != n, n)):
            criterion, copy = as_criterion_id(name), 1
            while criterion in self.criteria.values():
                criterion = f"{as_criterion_id(name)}_{(copy := copy + 1)}"
            self.criteria[name] = criterion

    @property
    def metric_ids(self) -> list[str]:
        """The ids that the scorers which are only metrics would have as criteria."""
        return sorted({*map(as_criterion_id, self.metrics)} - {*self.criteria.values()})

    def scale_of(self, name: str) -> Scale | None:
        """Return the scale that names a scorer, by the source's name or by our id."""
        return self._scales.get(as_criterion_id(name)) if self._scales else None

    def _credit(self, name: str, value: Json) -> float | None:
        if (scale := self.scale_of(name)) and _is_number(value):
            value = (value - scale.low) / (scale.high - scale.low)
        if _kind(value) != "credit" or name in self.unscaled:
            return None
        return score_value(min(max(value, 0), 1), "an imported score")

    def judgment(self, scores: Mapping[str, ImportedScore], failed: bool) -> Judgment:
        """Return one run's scores as a judgment. Those of a `failed` run are unresolved."""
        judged = {}
        for name, criterion in self.criteria.items():
            score = scores.get(name, ImportedScore(None, "The source has no such score."))
            if failed:
                score = ImportedScore(None, "The sample ended in an error.")
            word = f"The source gave {score.value!r}. " if isinstance(score.value, str) else ""
            value = self._credit(name, score.value)
            if (scale := self.scale_of(name)) and score.value is not None:
                where = "outside" if value is None else "on"
                ends = f"{scale.low:g} to {scale.high:g}"
                word = f"The source gave {score.value!r}, {where} the scale {ends}. "
            elif name in self.unscaled and score.value is not None:
                word = f"The source gave {score.value!r}. {needs_scale(name)} "
            judged[criterion] = CriterionScore(value, word + score.reason)
        metrics = {name: scores[name].value for name in self.metrics if name in scores}
        return Judgment(judged, {"metrics": metrics} if metrics else None)

    def edits(self, scores: Mapping[str, ImportedScore]) -> dict[str, CriterionScore]:
        """Return the corrections that people made, by criterion."""
        return {
            self.criteria[name]: CriterionScore(
                self._credit(name, score.edit.value), score.edit.reason
            )
            for name, score in scores.items()
            if score.edit and name in self.criteria
        }


def numeric_metrics(scores: Mapping[str, ImportedScore], names: Iterable[str]) -> dict[str, float]:
    """Return those of a run's metrics that are numbers."""
    values = {name: scores[name].value for name in names if name in scores}
    return {name: float(value) for name, value in values.items() if _is_number(value)}


def needs_scale(name: str) -> str:
    """Say why a scorer is unresolved, and how to give its range."""
    return (
        f"'{name}' is unresolved, since not all its values are from 0 to 1. "
        f"--scale {as_criterion_id(name)}=LOW:HIGH, or `scale` in `recordings`, gives its range."
    )


def _is_credit(seen: Counter[_Kind]) -> bool:
    """Tell whether a scorer gives credit. It may have stray words, but not words alone."""
    return not seen["other"] and not seen["negative"] and bool(seen["credit"] or not seen["word"])


def _has_strays(seen: Counter[_Kind]) -> bool:
    """Tell whether a scorer gives credit but for some values below 0, which may mark errors."""
    return not seen["other"] and 0 < seen["negative"] <= seen["credit"]


def _kind(value: Json) -> _Kind:
    if value is None or value != value:
        return "null"
    if isinstance(value, int | float) and value <= 1 + _ROUNDING:
        return "credit" if value >= -_ROUNDING else "negative"
    return "word" if isinstance(value, str) else "other"


def _is_number(value: Json) -> bool:
    # A huge integer has no float.
    return isinstance(value, int | float) and abs(value) < 1e300
