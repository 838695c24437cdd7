"""The scoring contract: what a judge may return, and what we keep of it."""

import reprlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import fsum, isfinite

from openeval.core.benchmark.criteria import CRITERION_ID, bad_id
from openeval.core.benchmark.tags import TagDefinition
from openeval.core.codec import Address, Json, compact, dumps, loads
from openeval.core.errors import InvalidJudgment
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.events.scores import NOT_APPLICABLE, Score
from openeval.core.judging.grounds import WHOLE_RECORDING, grounds
from openeval.core.judging.tags import TagValue, code_tags, llm_tag
from openeval.core.recording.citations import Citation
from openeval.core.recording.evidence import Evidence

MAX_DEPTH = 100
MAX_RESULT_SIZE = 16 << 20
"""In characters. A value that is no text counts as `_VALUE_SIZE`."""
_VALUE_SIZE = 16


@dataclass(frozen=True)
class CriterionScore:
    """The credit awarded to one criterion. None is unresolved, never 0."""

    value: Score
    reason: str = ""
    evidence: list[Citation] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    measurements: Json = None
    source: str = ""
    """The judge that awarded it."""


@dataclass(frozen=True)
class Judgment:
    """A judge's output. Only `scores` is graded."""

    scores: dict[str, CriterionScore] = field(default_factory=dict)
    output: Json = None
    """Whatever else the judge returned."""
    tags: dict[str, TagValue] = field(default_factory=dict)

    def citations(self) -> Iterator[tuple[str, list[Citation]]]:
        """Yield the citations of each score after its id, and of each tag after `tag.ID`."""
        yield from ((name, score.evidence) for name, score in self.scores.items())
        yield from ((f"tag.{name}", tag.evidence) for name, tag in self.tags.items())

    @property
    def values(self) -> dict[str, Score]:
        """Each criterion's score, without its reason or evidence."""
        return {criterion: score.value for criterion, score in self.scores.items()}

    @property
    def value(self) -> float | None:
        """The unweighted mean of the scores that apply. None without any, or if one is null."""
        return self.weighted({})

    def weighted(self, weights: Mapping[str, float]) -> float | None:
        """Return its points over its positive weights, like `value`. A weight is 1 by default."""
        values = self.values
        known = [(weights.get(c, 1), v) for c, v in values.items() if isinstance(v, int | float)]
        total = fsum(max(weight, 0) for weight, _ in known)
        if not total or None in values.values():
            return None
        return fsum(weight * value for weight, value in known) / total


@dataclass(frozen=True)
class JudgeDetail:
    """The free text of a judge run, stored as one blob."""

    judgment: Judgment = field(default_factory=Judgment)
    error: str | None = None
    log: str = ""
    transcript: list[Json] = field(default_factory=list)
    """Every exchange with the judge model, raw."""
    tokens: Json = None
    verifications: list[Json] = field(default_factory=list)
    attachments: list[Address] = field(default_factory=list)
    """Every blob that the fields above name."""

    def encode(self) -> bytes:
        """Write the blob."""
        fields = compact(self)
        if fields.pop("judgment", None):
            fields["output"] = self.judgment.output
            fields["scores"] = {name: _plain(score) for name, score in self.judgment.scores.items()}
            if tags := self.judgment.tags:
                fields["tags"] = {name: _plain(tag) for name, tag in tags.items()}
        return dumps(fields)

    @classmethod
    def decode(cls, data: bytes, judge: str = "") -> "JudgeDetail":
        """Read the blob. `judge` is the source of each score that names none."""
        fields = loads(data)
        scores = {}
        for criterion, score in fields.pop("scores", {}).items():
            score["evidence"] = [Citation(**each) for each in score["evidence"]]
            scores[criterion] = CriterionScore(**{"source": judge, **score})
        tags = {}
        for name, tag in fields.pop("tags", {}).items():
            tag["evidence"] = [Citation(**each) for each in tag["evidence"]]
            tags[name] = TagValue(**{"source": judge, **tag})
        return cls(Judgment(scores, fields.pop("output", None), tags), **fields)


def stored_tags(detail: bytes, blobs: dict[Address, bytes]) -> dict[str, Address | None]:
    """Return an encoded detail's tags as an event holds them, and add their values to `blobs`."""
    if b'"tags":{' not in detail:
        return {}
    buffer, tags = BlobBuffer(), loads(detail).get("tags", {})
    stored = {name: tag["value"] and buffer.put_text(tag["value"]) for name, tag in tags.items()}
    blobs.update(buffer.blobs)
    return stored


def _plain(score: CriterionScore | TagValue) -> dict[str, Json]:
    return compact(score) | {"evidence": list(map(compact, score.evidence))}


def score_value(value: object, criterion: str) -> float | None:
    """Validate a score. Booleans become 0 or 1, and nothing else is clamped or coerced."""
    if value is None:
        return None
    if isinstance(value, int | float) and 0 <= value <= 1:
        return int(value) if value in (0, 1) else float(value)
    raise InvalidJudgment(
        f"The score of '{criterion}' is {reprlib.repr(value)}. A score is true, false, a number "
        "from 0 to 1, or null when it cannot be decided."
    )


def judged_score(value: object, criterion: str, optional: Collection[str]) -> Score:
    """Validate a score that may be "n/a" if its criterion is among the `optional` ones."""
    if not isinstance(value, str) or value.strip().lower() != NOT_APPLICABLE:
        return score_value(value, criterion)
    if criterion not in optional:
        raise InvalidJudgment(
            f"The score of '{criterion}' is \"n/a\", which only an optional criterion can have. "
            "Give a number from 0 to 1, or null when it cannot be decided."
        )
    return NOT_APPLICABLE


def code_judgment(
    result: object,
    declared: Sequence[str] | None,
    evidence: Evidence,
    receipts: Collection[str] = (),
    optional: Collection[str] = (),
) -> Judgment:
    """Validate what a code judge or a plugin returned. The `optional` criteria may be "n/a"."""
    output = _strict(result, "The result", 0, [MAX_RESULT_SIZE])
    if isinstance(output, int | float):
        raise InvalidJudgment(
            f"It returned a bare {output!r}, which names no criterion. Return "
            f'{{"scores": {{"{declared[0] if declared else "correct"}": {output!r}}}}}.'
        )
    written = output.pop("scores", {}) if isinstance(output, dict) else {}
    _check_ids(written, declared)
    scores = {}
    for criterion, score in written.items():
        if isinstance(score, dict):
            scores[criterion] = _detailed(criterion, score, evidence, False, receipts, optional)
        else:
            scores[criterion] = _bare(judged_score(score, criterion, optional))
    tags: dict[str, TagValue] = {}
    if isinstance(output, dict) and isinstance(output.get("tags"), dict):
        tags, rest = code_tags(output.pop("tags"), evidence, receipts)
        if rest:
            output["tags"] = rest
    return Judgment(scores, None if output == {} else output, tags)


@lru_cache
def _bare(value: Score) -> CriterionScore:
    return CriterionScore(value, evidence=[] if value is None else [WHOLE_RECORDING])


def llm_judgment(
    submission: Json,
    declared: Sequence[str],
    evidence: Evidence,
    optional: Collection[str] = (),
    tags: Sequence[TagDefinition] = (),
) -> Judgment:
    """Validate a `submit_judgment` call, and name every fault at once."""
    parts = ["scores"] * bool(declared or not tags) + ["tags"] * bool(tags)
    if not isinstance(submission, dict) or submission.keys() != set(parts):
        form = ", ".join(f'"{part}": {{id: {{"value", "reason", "evidence"}}}}' for part in parts)
        raise InvalidJudgment(f"Submit exactly {{{form}}}.")
    _check_ids(submission.get("scores", {}), declared)
    written, ids = submission.get("tags", {}), [each.id for each in tags]
    if not isinstance(written, dict) or written.keys() != set(ids):
        raise InvalidJudgment(f"Under 'tags', give exactly these: {', '.join(ids)}.")
    scores, given, faults = {}, {}, []
    for criterion in declared:
        try:
            scores[criterion] = _detailed(
                criterion, submission["scores"][criterion], evidence, True, (), optional
            )
        except InvalidJudgment as error:
            faults.append(str(error))
    for tag in tags:
        try:
            given[tag.id] = llm_tag(tag, written[tag.id], evidence)
        except InvalidJudgment as error:
            faults.append(str(error))
    if faults:
        raise InvalidJudgment("\n".join(faults))
    return Judgment(scores, tags=given)


def as_written(judgment: Judgment) -> dict[str, Json]:
    """Return the scores, and any tags, in the form that a judge writes them."""
    scores = {name: _written(score) for name, score in judgment.scores.items()}
    tags = {name: _written(tag) for name, tag in judgment.tags.items()}
    return {"scores": scores} | ({"tags": tags} if tags else {})


def _written(given: CriterionScore | TagValue) -> dict[str, Json]:
    written = _plain(given)
    for citation in written["evidence"]:
        for located in ("recording", "rendering", "span", "text"):
            citation.pop(located, None)
    return written


def _check_ids(scores: object, declared: Sequence[str] | None) -> None:
    if not isinstance(scores, dict):
        raise InvalidJudgment("'scores' must map criterion ids to scores.")
    if declared is not None and scores.keys() != set(declared):
        missing = [f"'{each}' is missing" for each in declared if each not in scores]
        extra = [f"'{each}' is not declared" for each in scores if each not in declared]
        raise InvalidJudgment(
            f"Score exactly the declared criteria: {', '.join((missing + extra)[:20])}."
        )
    for criterion in scores:
        if declared is None and not CRITERION_ID.fullmatch(criterion):
            raise InvalidJudgment(bad_id(criterion))


def _detailed(
    criterion: str,
    score: Json,
    evidence: Evidence,
    by_llm: bool,
    receipts: Collection[str],
    optional: Collection[str],
) -> CriterionScore:
    keys = {"value", "reason", "evidence", "sources"} | (set() if by_llm else {"measurements"})
    if not isinstance(score, dict) or "value" not in score or score.keys() - keys:
        raise InvalidJudgment(
            f"'{criterion}' needs 'value' and 'reason', and no keys but {', '.join(sorted(keys))}."
        )
    value, reason = judged_score(score["value"], criterion, optional), score.get("reason")
    if not isinstance(reason, str) or not reason.strip():
        raise InvalidJudgment(f"'{criterion}' needs a 'reason' that is not blank.")
    fewest = 1 if by_llm and value not in (None, NOT_APPLICABLE) else 0
    citations, sources = grounds(criterion, score, evidence, by_llm, receipts, fewest=fewest)
    return CriterionScore(value, reason, citations, sources, score.get("measurements"))


def _strict(value: object, where: str, depth: int, room: list[int]) -> Json:
    """A copy of `value` as plain JSON. `room` counts down the size that may still follow."""
    room[0] -= _VALUE_SIZE + (len(value) if isinstance(value, str) else 0)
    if room[0] < 0:
        raise InvalidJudgment(f"The result is larger than {MAX_RESULT_SIZE >> 20} MiB.")
    if depth > MAX_DEPTH:
        raise InvalidJudgment(f"The result holds itself, or nests deeper than {MAX_DEPTH} levels.")
    if isinstance(value, int) and value.bit_length() > 4000:
        raise InvalidJudgment(f"{where} holds a number with more than 1,000 digits.")
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and isfinite(value):
        return float(value)
    if isinstance(value, list | tuple):
        return [_strict(each, where, depth + 1, room) for each in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        room[0] -= sum(map(len, value))
        return {key: _strict(each, f"'{key[:80]}'", depth + 1, room) for key, each in value.items()}
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return _strict(value.tolist(), where, depth + 1, room)
    raise InvalidJudgment(
        f"{where} holds {reprlib.repr(value)}, which is not JSON. Return booleans, finite numbers, "
        "text, None, lists, and dicts with text keys."
    )
