"""What passes between an agent and its model, in the three APIs that agents use.

They are OpenAI's Chat Completions and Responses, and Anthropic's Messages. A reply comes as a list
of documents: the events of a stream, or one body.
"""

from collections.abc import Iterator, Sequence

from openeval import Json, Usage
from openeval.plugins._shared.reply_usage import body_of, read_usage

CHAT, RESPONSES, MESSAGES = "chat/completions", "responses", "messages"
CONVERSING = (CHAT, RESPONSES, MESSAGES)
METERED = (*CONVERSING, "completions", "embeddings")
FREE = ("messages/count_tokens",)
_WRITTEN = ("content", "text", "arguments", "partial_json", "thinking", "reasoning_content")


def usage_of(api: str, documents: Sequence[Json]) -> Usage:
    """Return what a reply used."""
    unsaid = [{"usage": {"completion_tokens": 0}}] if api == "embeddings" else []
    return read_usage([*documents, *unsaid], api == MESSAGES)


def is_error(document: Json) -> bool:
    """A provider can fail inside a reply whose status was 200."""
    return bool(document.get("error")) or document.get("type") in ("error", "response.failed")


def finish_of(documents: Sequence[Json]) -> str | None:
    """Return why a reply ended, in its API's own word, if it says."""
    for each in map(body_of, reversed(documents)):
        choice: Json = next(iter(each.get("choices") or ()), None)
        reasons = (
            _field(choice, "finish_reason"),
            _field(each.get("delta") or each, "stop_reason"),
            _field(each.get("incomplete_details"), "reason"),
            each.get("status"),
        )
        if reason := next(filter(None, reasons), None):
            return str(reason)
    return None


def has_ending(documents: Sequence[Json]) -> bool:
    """Tell whether a stream's events say that it has ended, well or badly."""
    marks = (is_error(each) or each.get("type") == "message_stop" for each in documents)
    return any(marks) or finish_of(documents) is not None


def model_names(documents: Sequence[Json]) -> set[str]:
    """Return the names that a reply gives its model."""
    names = (body_of(each).get("model") for each in documents)
    return {name for name in names if name and isinstance(name, str)}


def has_text(documents: Sequence[Json]) -> bool:
    """Tell whether a reply of the Messages API has any words."""
    blocks = (each.get("content") or [each.get("delta")] for each in documents)
    return any(_field(block, "text") for listed in blocks for block in listed)


def written(value: Json, name: str = "") -> Iterator[str]:
    """Yield all the text that a model wrote in a reply, in any of the APIs."""
    if isinstance(value, dict):
        yield from (text for key, each in value.items() for text in written(each, key))
    elif isinstance(value, list):
        yield from (text for each in value for text in written(each, name))
    elif isinstance(value, str) and name in _WRITTEN:
        yield value


def prompt_texts(request: Json) -> Iterator[str]:
    """Yield the texts of a request's messages, less reasoning, which servers may drop."""
    given = request.get("messages") or request.get("input") or []
    for message in given if isinstance(given, list) else [{"content": given}]:
        if _field(message, "role") != "assistant" and _field(message, "type") != "reasoning":
            yield text_of(_field(message, "content"))


def text_of(content: Json) -> str:
    """Return the words of a message's content, be it a string or a list of parts."""
    parts = [_field(part, "text") for part in content] if isinstance(content, list) else [content]
    return "\n".join(part for part in parts if isinstance(part, str))


def _field(value: Json, name: str) -> Json:
    return value.get(name) if isinstance(value, dict) else None
