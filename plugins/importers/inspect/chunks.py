"""Puts together a sample that an `.eval` archive holds as a folder of chunks."""

import re
from collections.abc import Iterable, Mapping

from openeval import InputError, Json

_CHUNKED = re.compile(r"(?s)(samples/.*_epoch_\d+)/(?!.*_epoch_\d+\.json$)")
_MOST_MESSAGES = 1_000_000
"""Ranges may overlap, so a small file can describe any number."""


def sample_members(names: Iterable[str]) -> dict[str, list[str]]:
    """Return each sample's file or folder, with the members that make it up."""
    samples: dict[str, list[str]] = {}
    for name in names:
        if name.startswith("samples/") and name.endswith(".json"):
            chunked = _CHUNKED.match(name)
            samples.setdefault(chunked[1] if chunked else name, []).append(name)
    return samples


def assemble(members: Mapping[str, Json]) -> Json:
    """Return the whole sample, given its members by their names within its folder."""
    if "sample.json" not in members:
        raise InputError("This sample's folder has no sample.json.")
    shell, pool = members["sample.json"], _sequence(members, "messages")
    ranges = shell["message_refs"]
    if not all(0 <= start <= end <= len(pool) for start, end in ranges):
        raise InputError("A chunk of this sample's messages is missing.")
    if sum(end - start for start, end in ranges) > _MOST_MESSAGES:
        raise InputError(f"A sample has at most {_MOST_MESSAGES:,} messages.")
    return shell | {
        "metadata": members.get("metadata.json"),
        "messages": [message for start, end in ranges for message in pool[start:end]],
        "events": _sequence(members, "events"),
        "attachments": {str(n): each for n, each in enumerate(_sequence(members, "attachments"))},
    }


def _sequence(members: Mapping[str, Json], kind: str) -> list[Json]:
    """Join the chunks of one kind. Each is named after the index of its first item."""
    found = (re.fullmatch(rf"{kind}/(\d+)\.json", name) for name in members)
    items: list[Json] = []
    for start, name in sorted((int(match[1]), match[0]) for match in found if match):
        if start != len(items):
            raise InputError(f"A chunk of this sample's {kind} is missing.")
        items += members[name]
    return items
