"""Reads a `judge.md` that may only instruct, since the cases bring the criteria."""

from dataclasses import replace
from os import PathLike

from openeval.core.benchmark.rubric import Rubric, parse_rubric
from openeval.core.errors import InputError

_STAND_IN = "## Criterion: of_the_case — Of the case"


def parse_instructions(text: str, path: str | PathLike[str] | None = None) -> Rubric:
    """Parse a rubric as `parse_rubric` does, but let it declare no criterion."""
    try:
        return parse_rubric(text, path)
    except InputError:
        # Any fault but the lack of a criterion is raised again.
        rubric = parse_rubric(f"{text}\n{_STAND_IN}", path)
    return replace(
        rubric,
        criteria=(),
        judge_text=rubric.judge_text.removesuffix(f"\n{_STAND_IN}"),
        essence=rubric.essence.removesuffix(_STAND_IN),
    )
