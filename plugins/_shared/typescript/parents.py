"""Which session of a recording started which. A recording keeps only each item's session."""

import re
from collections.abc import Iterator, Mapping

from openeval import Json, Message, Recording, ToolCall, as_text

ROOT = "root"
"""The id of a root session that its source did not name."""
_OVERHEARD = re.compile(r"model(\W?\d+)?")
"""The sessions of a command's own requests to its model, which no session started."""

Step = Message | ToolCall


def session_of(recording: Recording, item: Step | None = None) -> str:
    """Return the id of an item's session, or of the root session."""
    return (item and item.session_id) or recording.session_id or ROOT


def parents_of(recording: Recording) -> dict[str, str]:
    """Return the parent of each subagent's session.

    It is the one that the source's events name; else the one whose tool call started the subagent;
    else the one that the subagent interrupts; else the root.
    """
    sessions: dict[str, dict[int, Step]] = {session_of(recording): {}}
    for index, item in enumerate(recording.items):
        if isinstance(item, Step):
            sessions.setdefault(session_of(recording, item), {})[index] = item
    created = (each.event.get("data") or {} for each in recording.events("session.created"))
    stated = {each.get("sessionID"): each.get("parentID") for each in created}
    root, *others = sessions
    parents: dict[str, str] = {}
    for child in others:
        if _OVERHEARD.fullmatch(child):
            continue
        # Only a session that began earlier can be the parent, so there is never a circle.
        earlier = {name: sessions[name] for name in (root, *parents)}
        found = stated.get(child) or _caller(child, sessions[child], earlier)
        parents[child] = found or _interrupted(sessions[child], earlier) or root
    return parents


def _caller(
    child: str, steps: Mapping[int, Step], earlier: Mapping[str, Mapping[int, Step]]
) -> str | None:
    """Find the session whose last fitting call, before the subagent began, gave it its task."""
    start = min(steps)
    said = (each for each in steps.values() if isinstance(each, Message))
    task = next((each.text for each in said if each.role == "user"), None)
    calls = [
        (index, name)
        for name, items in earlier.items()
        for index, call in items.items()
        if index < start and isinstance(call, ToolCall) and _starts(call, child, task)
    ]
    return max(calls)[1] if calls else None


def _starts(call: ToolCall, child: str, task: str | None) -> bool:
    """Tell whether a call started a subagent.

    A subagent's task is an argument of the call, or its id is labelled in the result.
    """
    labelled = rf"id\W{{1,4}}{re.escape(child)}(?![\w-])"
    return bool(task and task in _arguments(call.input)) or bool(
        re.search(labelled, as_text(call.content or ""), re.IGNORECASE)
    )


def _arguments(given: Json) -> Iterator[Json]:
    if isinstance(given, dict | list):
        for each in given.values() if isinstance(given, dict) else given:
            yield from _arguments(each)
    else:
        yield given


def _interrupted(
    steps: Mapping[int, Step], earlier: Mapping[str, Mapping[int, Step]]
) -> str | None:
    """Find the innermost session that is silent while these steps last, and then goes on."""
    start, end = min(steps), max(steps)
    around = (
        name
        for name, items in reversed(list(earlier.items()))
        if items and max(items) > end and not any(start < index < end for index in items)
    )
    return next(around, None)
