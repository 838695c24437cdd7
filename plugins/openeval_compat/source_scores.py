"""Scores by OpenEval's own rules, worked out apart from ours so that each checks the other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import fsum
from typing import NamedTuple

from openeval import Json
from openeval.unstable import Bounds, ModelScore, address_of, clean_id, encode_text


class SourceJudgment(NamedTuple):
    """All that scoring needs of a judge run."""

    values: dict[str, float | None]
    code: frozenset[str]

    @classmethod
    def of(cls, run: Json) -> "SourceJudgment | None":
        if not run.get("judgment"):
            return None
        values = {name: score["value"] for name, score in run["judgment"]["scores"].items()}
        return cls(values, code_identity(run["input"]))

    def counts_for(self, code: frozenset[str]) -> bool:
        """A judgment by other code lapses whole. There is no such rule for rubrics."""
        return not code or bool(code & self.code)


def code_identity(holder: Json) -> frozenset[str]:
    """Return what identifies a bundle of code.

    Two bundles are the same if their hashes are, or, across releases, their text.
    """
    code = holder.get("code")
    return frozenset((code["hash"], address_of(encode_text(code["source"]))) if code else ())


def declared_ids(each: Json) -> list[str]:
    return [one["id"] for one in (*each["criteria"], *(each.get("codeCriteria") or ()))]


def source_scores(
    definition: Json,
    slots: Iterable[Json],
    verdicts: Mapping[str, SourceJudgment],
    declared_only: bool,
) -> list[ModelScore]:
    selected: defaultdict[str, defaultdict[str, list[SourceJudgment | None]]]
    selected = defaultdict(lambda: defaultdict(list))
    for slot in slots:
        if slot["active"]:
            selected[slot["evalId"]][slot["model"]].append(verdicts.get(slot["judgeRunId"]))
    cells: dict[str, list[Bounds]] = {model: [] for model in definition["models"]}
    for each in definition["evals"]:
        by_model, criteria = selected[each["id"]], set(declared_ids(each))
        if not declared_only:
            criteria.update(*(one.values for found in by_model.values() for one in found if one))
        if definition.get("categories"):
            criteria &= _in_categories(each, definition["categories"])
            if not criteria:
                continue
        for model, found in cells.items():
            found.append(_cell(each, criteria, by_model[model], definition["repetitions"]))
    return [_total(clean_id(model), found) for model, found in cells.items()]


def _in_categories(each: Json, names: Sequence[str]) -> set[str]:
    wanted = {name.strip().lower() for name in names}
    return {
        criterion
        for criterion, own in (each.get("categories") or {}).items()
        if any(name.strip().lower() in wanted for name in own)
    }


def _cell(
    each: Json, criteria: set[str], selected: Sequence[SourceJudgment | None], repetitions: int
) -> Bounds:
    code = code_identity(each)
    counted = [one for one in selected if one and one.counts_for(code)]
    if not criteria or (code and not each.get("codeCriteria") and len(counted) < len(selected)):
        return Bounds()
    values = [v for one in counted for c in criteria if (v := one.values.get(c)) is not None]
    expected, earned = len(criteria) * repetitions, fsum(values)
    shares = earned, earned + expected - len(values), len(values)
    return Bounds(*(100 * share / expected for share in shares))


def _total(model: str, cells: Sequence[Bounds]) -> ModelScore:
    if not cells:
        return ModelScore(model, None, Bounds())
    bounds = Bounds(
        fsum(cell.lower for cell in cells) / len(cells),
        fsum(cell.upper for cell in cells) / len(cells),
        fsum(cell.coverage for cell in cells) / len(cells),
    )
    resolved = all(cell.coverage == 100 for cell in cells)
    return ModelScore(model, bounds.lower if resolved else None, bounds, evals=len(cells))
