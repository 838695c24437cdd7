"""The form in which the judge model submits a judgment."""

from collections.abc import Sequence

from openeval.core.benchmark.tags import TagDefinition
from openeval.core.codec import Json
from openeval.core.events.scores import NOT_APPLICABLE
from openeval.core.judging.llm.evidence_tool import final_message
from openeval.core.judging.llm.prompt import Instructions
from openeval.core.models.types import ToolSpec
from openeval.core.recording.citations import LLM_KINDS
from openeval.core.recording.evidence import Evidence

_MOST_LISTED_ITEMS = 3
"""Servers cache the schema, so it lists ids only where most recordings have the same ones."""
QUOTE_CHARACTERS = 120
"""Longer quotes are accepted. Unbounded, small models copy a whole answer, and slip somewhere."""


def submission_spec(instructions: Instructions, evidence: Evidence) -> ToolSpec:
    """Describe the tool with which the model submits each score and each tag."""
    # Any number is accepted. Unbounded, small models cite nothing or never stop.
    cited = {
        "type": "array",
        "items": _citation(instructions, evidence),
        "minItems": 1,
        "maxItems": 4,
    }
    scores = {name: _score(name, instructions, cited) for name in instructions.criteria}
    tags = {tag.id: _tag(tag, cited) for tag in instructions.tags}
    parts = {name: _object(each) for name, each in (("scores", scores), ("tags", tags)) if each}
    what = "a value" if tags else "a score"
    description = f"Submit citations, a reason and {what} for {instructions.everything}."
    return ToolSpec("submit_judgment", description, _object(parts))


def _tag(tag: TagDefinition, cited: Json) -> Json:
    text = {"type": "string"}
    value = {"anyOf": [_one_of(list(tag.values)) if tag.values else text, {"type": "null"}]}
    return _object({"evidence": cited, "reason": text, "value": value})


def _score(criterion: str, instructions: Instructions, cited: Json) -> Json:
    """The schema of one criterion's score, whose fields a model writes in their order."""
    choices = instructions.choices.get(criterion)
    decided = _one_of(list(choices)) if choices else {"type": "number", "minimum": 0, "maximum": 1}
    values = [decided, {"type": "null"}]
    if criterion in instructions.optional:
        values.append(_one_of([NOT_APPLICABLE]))
    value, reason = {"anyOf": values}, {"type": "string"}
    # A choice comes first, like the answer to a plain question, which small models do best.
    if choices:
        return _object({"choice": value, "reason": reason, "evidence": cited})
    return _object({"evidence": cited, "reason": reason, "value": value})


def _citation(instructions: Instructions, evidence: Evidence) -> Json:
    """The schema of a citation, which offers only what this recording and case have."""
    recording = evidence.recording
    final = final_message(recording)
    items = [item for item in recording.items if item is not final]
    has = {
        "response": True,
        "prompt": bool(recording.prompt) and all(m.role != "user" for m in recording.messages()),
        "data": bool(instructions.data),
        "metric": bool(evidence.known_metrics),
        "artifact": bool(recording.workspace),
    } | {item.kind: True for item in items}
    fields: dict[str, Json] = {"kind": _one_of([kind for kind in LLM_KINDS if has.get(kind)])}
    if len(items) > _MOST_LISTED_ITEMS or recording.tools():
        fields["id"] = {"type": "string"}
    elif ids := [*instructions.data, *(item.id for item in items), *evidence.known_metrics]:
        fields["id"] = _one_of(list(dict.fromkeys(ids)))
    if recording.workspace:
        fields |= {"path": {"type": "string"}, "revision": _one_of(["initial", "final"])}
    fields["quote"] = {"type": "string", "maxLength": QUOTE_CHARACTERS}
    return _object(fields, required=["kind"])


def _one_of(values: list[str]) -> Json:
    return {"type": "string", "enum": values}


def _object(properties: dict[str, Json], required: Sequence[str] = ()) -> Json:
    """The schema of an object with no other properties. By default all are required."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(required or properties),
        "additionalProperties": False,
    }
