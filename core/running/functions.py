"""The contract of a user's own function as a candidate, from the settings or from `evaluate`."""

import inspect
import json
import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

from openeval.core.codec import Json
from openeval.core.errors import InputError, causes, users_traceback
from openeval.core.recording.chat_messages import content_text, record_messages
from openeval.core.recording.message_shapes import is_message, is_reply
from openeval.core.recording.recorder import Recorder

DATA = "data"
"""The name that gets an optional second parameter the case's row."""

_FOREIGN = (OSError, ImportError, MemoryError, EOFError)
_CLIENTS = {
    *("openai", "anthropic", "google", "botocore", "litellm", "cohere", "mistralai", "groq"),
    *("ollama", "httpx", "httpx2", "httpcore", "requests", "urllib3", "aiohttp", "http", "grpc"),
}
_OUTAGE = re.compile(
    r"rate.?limit|too many requests|overloaded|quota|unavailable|timed?.?out|api.?key|out of memory"
    r"|connection.?(error|reset|refused)|\b(HTTP|status|code|error)\W{0,3}(40[123]|429|5\d\d)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Failure:
    """Why a function gave no answer. Only a failure that `is_own` is judged."""

    message: str
    is_own: bool


def takes_data(function: Callable[..., Any]) -> bool:
    """Tell whether a function has a second parameter that is required, or is named `data`."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[1:]
    except ValueError:  # A built-in, such as `str`, has no signature.
        return False
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    required = [
        each for each in parameters if each.kind in positional and each.default is each.empty
    ]
    return bool(required) or any(each.name == DATA for each in parameters)


def bind(function: Callable[..., Any]) -> Callable[[Json, Json], Any]:
    """Return a function of the prompt and the row, or raise `InputError` if it takes neither."""
    if not callable(function):
        raise InputError(f"The candidate must be a function, and is {function!r:.80}.")
    if not takes_data(function):
        _check_call(function, "")
        return lambda prompt, data: function(prompt)
    named = inspect.signature(function).parameters.get(DATA)
    if named and named.kind is not named.POSITIONAL_ONLY:
        _check_call(function, "", data={})
        return lambda prompt, data: function(prompt, data=data)
    _check_call(function, "", {})
    return function


def _check_call(function: Callable[..., Any], *arguments: object, **keywords: object) -> None:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        raise InputError(f"The function must take (prompt) or (prompt, data): {error}.") from None
    except ValueError:
        pass


def failure_of(error: BaseException) -> Failure:
    """Describe an exception. That of a network, a provider or the machine is not its own."""
    trace = users_traceback(error)
    lines = traceback.format_exception(type(error), error, trace, limit=-8, chain=False)
    message = f"The function raised {lines[-1].strip():.1000}\n{''.join(lines[:-1])}".strip()
    return Failure(message, not any(map(_is_foreign, causes(error))))


def _is_foreign(error: BaseException) -> bool:
    makers = {kind.__module__.partition(".")[0] for kind in type(error).__mro__}
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    lacks_variable = bool(frames) and frames[-1].f_globals.get("__name__") == "os"
    return (
        isinstance(error, _FOREIGN)
        or lacks_variable
        or hasattr(error, "status_code")
        or not makers.isdisjoint(_CLIENTS)
        or bool(_OUTAGE.search(f"{type(error).__name__} {error}"))
    )


def plain_messages(messages: Sequence[object]) -> list[Json]:
    """Return chat messages as dictionaries, also if they are a library's objects."""
    return [_plain(each) for each in messages]


def _plain(value: Any) -> Json:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    return dict(value) if isinstance(value, Mapping) else value


def plain_answer(answer: object) -> str | list[Json]:
    """Return what a function returned as text or as chat messages, or raise `InputError`."""
    if isinstance(answer, str | Number):
        return str(answer)
    value = _plain(answer)
    messages = plain_messages(value) if isinstance(value, list | tuple) else [value]
    are_messages = all(isinstance(each, dict) and is_message(each) for each in messages)
    if are_messages and any(map(is_reply, messages)):
        return messages
    is_empty_reply = isinstance(value, dict) and value.get("choices", value.get("candidates")) == []
    if isinstance(value, dict | list | tuple) and not is_empty_reply:
        try:
            return json.dumps(value, ensure_ascii=False)
        except (TypeError, ValueError):
            pass
    raise InputError(f"The function must return text or chat messages, and gave {answer!r:.80}.")


def as_prompt(messages: list[Json]) -> str | list[Json]:
    """Return what a function is given: the text of a lone message, or else all the messages."""
    return str(messages[0]["content"]) if len(messages) == 1 else messages


def new_messages(asked: list[Json], answer: str | list[Json]) -> list[Json]:
    """Return an answer as messages, less the conversation that it may repeat first."""
    if isinstance(answer, str):
        return [{"role": "assistant", "content": answer}]
    last = asked[-1]["content"]
    repeats = [
        number
        for number, each in enumerate(answer)
        if _is_from(each, "user", "human") and content_text(Recorder(), each.get("content")) == last
    ]
    if not repeats:
        return answer
    told = [each["content"] for each in asked]
    earlier = (each for each in answer[: repeats[-1]] if _is_from(each, "system", "developer"))
    return [*(e for e in earlier if e.get("content") not in told), *answer[repeats[-1] + 1 :]]


def _is_from(message: Json, *roles: str) -> bool:
    return message.get("role", message.get("type")) in roles


def record_answer(recorder: Recorder, asked: list[Json], answer: str | list[Json]) -> None:
    """Record what a function added to the conversation that it was `asked`."""
    if isinstance(answer, str):
        recorder.say("assistant", answer)
    elif added := new_messages(asked, answer):
        record_messages(recorder, added)
