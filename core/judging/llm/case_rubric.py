"""Writes a case's own criteria into what the judge model is told."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from openeval.core.benchmark.case_criteria import CaseCriterion, CaseRubric, questions
from openeval.core.judging.llm.prompt import Instructions

_ADVICE = """\
Each criterion below describes something. Score 1 if the description holds for the run, and 0 if \
it does not. Some describe a fault: score 1 if the run has that fault. Where one lists several \
demands, all must be met; examples that it gives are not demands."""
_CONTEXT = "The next criteria are steps towards these wider aims, which you do not score:"


def with_criteria(instructions: Instructions, rubric: CaseRubric) -> Instructions:
    """Add one part of a case's criteria to a rubric. Their weights and tags are left out."""
    if rubric.part > 1:  # What the rubric itself declares is scored with the first.
        instructions = replace(instructions, criteria=(), optional=(), tags=())
    if not (criteria := questions(rubric.criteria, rubric.part)):
        return instructions
    own = "\n\n".join(filter(None, [instructions.own.strip(), _ADVICE, *_sections(criteria)]))
    ids = [*instructions.criteria, *(each.id for each in criteria)]
    optional = [*instructions.optional, *(each.id for each in criteria if each.optional)]
    return replace(instructions, criteria=ids, own=own, optional=optional)


def _sections(criteria: Sequence[CaseCriterion]) -> Iterator[str]:
    for context, siblings in groupby(criteria, lambda each: each.context):
        if context:
            yield "\n".join([_CONTEXT, *(f"- {text}" for text in context)])
        yield from (f"## Criterion: {each.id} — {each.text}" for each in siblings)
