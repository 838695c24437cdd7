"""Finds, in a judge's result, the scores of its case's own criteria."""

from collections.abc import Collection, Mapping

from openeval.core.benchmark.case_criteria import spelt_id
from openeval.core.benchmark.criteria import CRITERION_ID, bad_id
from openeval.core.errors import InvalidJudgment, suggestion


def with_own_ids(result: object, own: Collection[str]) -> object:
    """Spell a result's ids as the case's are, and put a bare map of their scores under `scores`."""
    if not isinstance(result, Mapping):
        return result
    scores = result.get("scores", result)
    if not isinstance(scores, Mapping):
        return result
    spelt = {_spelt(key, own): score for key, score in scores.items()}
    if "scores" in result:
        return {**result, "scores": spelt}
    if not any(key in own for key in spelt):
        return result
    beside = {"tags": spelt.pop("tags")} if "tags" in spelt and "tags" not in own else {}
    return {"scores": spelt, **beside}


def _spelt(key: object, own: Collection[str]) -> object:
    return name if isinstance(key, str | int | float) and (name := spelt_id(key)) in own else key


def allowed_ids(
    result: object, declared: list[str] | None, own: Collection[str]
) -> list[str] | None:
    """List what a judge must score: what it declares, and those of `own` that it chose to."""
    scores = result.get("scores") if isinstance(result, Mapping) else None
    if not isinstance(scores, Mapping):
        return declared
    if declared is not None:
        return [*declared, *(key for key in scores if key in own)]
    for key in scores:
        if key not in own and not CRITERION_ID.fullmatch(str(key)):
            hint = suggestion(str(key), own)
            raise InvalidJudgment(f"This case has no criterion {key!r}. {hint} {bad_id(key)}")
    return list(scores)
