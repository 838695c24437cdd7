"""The tags in a judge's result."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from openeval.core.benchmark.tags import MAX_VALUE, TagDefinition, tag_id
from openeval.core.codec import Json
from openeval.core.errors import InvalidJudgment
from openeval.core.judging.grounds import grounds
from openeval.core.recording.citations import Citation
from openeval.core.recording.evidence import Evidence

_KEYS = frozenset({"value", "reason", "evidence", "sources", "measurements"})


@dataclass(frozen=True)
class TagValue:
    """What a judge gave for one tag. None is unresolved."""

    value: str | None
    reason: str = ""
    evidence: list[Citation] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    measurements: Json = None
    source: str = ""
    """The judge that gave it."""


def code_tags(
    written: Mapping[str, Json], evidence: Evidence, receipts: Collection[str]
) -> tuple[dict[str, TagValue], dict[str, Json]]:
    """Read a result's `tags`. Return them, and the entries that stay free output.

    A faulty tag is unresolved and says why. It never fails its judge, whose scores stand.
    """
    tags: dict[str, TagValue] = {}
    rest: dict[str, Json] = {}
    for key, given in written.items():
        if (name := tag_id(key)) is None or name in tags:
            rest[key] = given
            continue
        try:
            detailed = given if isinstance(given, dict) else {"value": given}
            tags[name] = _tag(name, detailed, evidence, receipts)
        except InvalidJudgment as error:
            tags[name], rest[key] = TagValue(None, str(error)), given
    return tags, rest


def llm_tag(tag: TagDefinition, written: Json, evidence: Evidence) -> TagValue:
    """Validate a model's tag: one of the values, as the rubric spells it, explained and cited."""
    if not isinstance(written, dict) or "value" not in written or written.keys() - _KEYS:
        raise InvalidJudgment(f"The tag '{tag.id}' needs 'value', 'reason' and 'evidence' only.")
    value, reason = _value(tag.id, written["value"]), written.get("reason")
    if value is not None and tag.values:
        spellings = {_folded(each): each for each in tag.values}
        if value not in tag.values and _folded(value) not in spellings:
            raise InvalidJudgment(f"The tag '{tag.id}' must be one of: {', '.join(tag.values)}.")
        value = value if value in tag.values else spellings[_folded(value)]
    if not isinstance(reason, str) or not reason.strip():
        raise InvalidJudgment(f"The tag '{tag.id}' needs a 'reason' that is not blank.")
    fewest = int(value is not None)
    return TagValue(value, reason, *grounds(tag.id, written, evidence, True, (), fewest=fewest))


def _folded(value: str) -> str:
    return " ".join(value.casefold().replace("_", " ").replace("-", " ").split())


def _tag(name: str, given: Json, evidence: Evidence, receipts: Collection[str]) -> TagValue:
    reason = given.get("reason") or ""
    if "value" not in given or given.keys() - _KEYS or not isinstance(reason, str):
        raise InvalidJudgment(
            f"The tag '{name}' needs 'value'. It may have a 'reason' in text, 'evidence', "
            "'sources' and 'measurements', and no other keys."
        )
    value = _value(name, given["value"])
    cited, sources = grounds(name, given, evidence, False, receipts, fewest=0)
    return TagValue(value, reason, cited, sources, given.get("measurements"))


def _value(name: str, value: Json) -> str | None:
    if value is None:
        return None
    text = str(value).lower() if isinstance(value, int | float) else value
    if not isinstance(text, str) or not 0 < len(text.strip()) <= MAX_VALUE:
        raise InvalidJudgment(
            f"The tag '{name}' must be one text of 1 to {MAX_VALUE} characters, a number, a "
            "boolean, or null when it cannot be decided."
        )
    return text.strip()
