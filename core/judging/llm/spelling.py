"""Puts a model's submission into the contract's spelling, where it has one possible meaning."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from openeval.core.benchmark.choices import Choices
from openeval.core.benchmark.tags import TagDefinition
from openeval.core.codec import Json
from openeval.core.errors import InvalidJudgment
from openeval.core.events.scores import NOT_APPLICABLE
from openeval.core.judging.llm.schema import QUOTE_CHARACTERS
from openeval.core.models.written_calls import read_json

_FIELDS = {"choice", "evidence", "reason", "value"}
_NOT_APPLICABLE = {"na", "n.a.", "not applicable", "not_applicable"}


def respelled(
    submission: dict[str, Json],
    criteria: Sequence[str],
    choices: Mapping[str, Choices],
    tags: Sequence[TagDefinition] = (),
) -> dict[str, Json]:
    """Decode the fields that came as JSON text, supply a missing wrapper, and score each choice.

    A choice that was not offered raises `InvalidJudgment`. What else cannot be read stays as it
    is, for the contract to refuse.
    """
    if tags:
        given, rest = _parted(submission, criteria, [each.id for each in tags])
        rest = respelled(rest, criteria, choices) if criteria else rest
        return rest | ({} if given is None else {"tags": given})
    if "scores" not in submission and submission.keys() == set(criteria):
        submission = {"scores": submission}
    scores = _decoded(submission.get("scores"))
    if not isinstance(scores, dict):
        return submission
    if len(criteria) == 1 and criteria[0] not in _FIELDS:
        scores = _gathered(scores, criteria[0])
    scores = {name: _score(name, each, choices.get(name)) for name, each in scores.items()}
    return submission | {"scores": scores}


def _parted(
    submission: dict[str, Json], criteria: Sequence[str], tags: Sequence[str]
) -> tuple[Json, dict[str, Json]]:
    """Part a submission's tags from the rest, even where they lie among the scores or bare."""
    rest = {key: _decoded(each) for key, each in submission.items()}
    given, scores = rest.pop("tags", None), rest.get("scores", rest)
    if given is None and isinstance(scores, dict):
        astray = [name for name in tags if name in scores and name not in criteria]
        given = {name: scores.pop(name) for name in astray} or None
    if not criteria and not rest.get("scores"):
        rest.pop("scores", None)
    if isinstance(given, dict):
        given = {name: _tag(each) for name, each in given.items()}
    return given, rest


def _tag(written: Json) -> Json:
    tag = _decoded(written)
    if not isinstance(tag, dict):
        return written
    return _with_citations(tag | {k: _decoded(tag[k]) for k in tag.keys() - {"reason", "value"}})


def _gathered(scores: dict[str, Json], criterion: str) -> dict[str, Json]:
    """Give the only criterion those of its fields that lie beside it, as after a stray brace."""
    own, beside = scores.get(criterion, {}), {k: v for k, v in scores.items() if k != criterion}
    if beside and beside.keys() <= _FIELDS and isinstance(own, dict) and not own.keys() & beside:
        return {criterion: own | beside}
    return scores


def _score(criterion: str, written: Json, choices: Choices | None) -> Json:
    score = _decoded(written)
    if not isinstance(score, dict):
        return written
    if choices and "value" not in score:
        score = {"value" if key == "choice" else key: each for key, each in score.items()}
    if choices and score.get("value") is not None:
        score = score | {"value": _chosen(criterion, score["value"], choices)}
    score = {key: each if key == "reason" else _decoded(each) for key, each in score.items()}
    if str(score.get("value")).strip().lower() in _NOT_APPLICABLE:
        score["value"] = NOT_APPLICABLE
    return _with_citations(score)


def _with_citations(given: dict[str, Json]) -> dict[str, Json]:
    if isinstance(cited := given.get("evidence"), dict | list):
        listed = cited if isinstance(cited, list) else [cited]
        given["evidence"] = [_citation(each) for each in listed]
    return given


def _chosen(criterion: str, value: Json, choices: Choices) -> Json:
    """The score of the choice that `value` names. A number is a name too, as on a scale."""
    said = str(value).strip().casefold()
    scores = {name.casefold(): score for name, score in choices.items()}
    if said not in scores and said.removesuffix(".") in scores:
        said = said.removesuffix(".")
    if said not in scores and said not in (NOT_APPLICABLE, *_NOT_APPLICABLE):
        raise InvalidJudgment(f"The choice of '{criterion}' must be one of: {', '.join(choices)}.")
    return scores.get(said, value)


def _citation(written: Json) -> Json:
    citation = _decoded(written)
    if not isinstance(citation, dict):
        return written
    # A message's tag shows its role, which models copy with its kind and id.
    citation = {key: each for key, each in citation.items() if key != "role"}
    # An event's id is a number in text, and a quote may be one.
    numbers = {key: str(citation[key]) for key in ("id", "quote") if type(citation.get(key)) is int}
    if isinstance(quote := citation.get("quote"), str) and len(quote) == QUOTE_CHARACTERS:
        # A server that holds it to the schema's length ends it with any token that still fits.
        return citation | numbers | {"quote": quote.rpartition(" ")[0] or quote}
    return citation | numbers


def _decoded(value: Json) -> Json:
    if isinstance(value, str):
        with suppress(ValueError):
            return read_json(value)
    return value
