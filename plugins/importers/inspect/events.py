"""The events of an Inspect sample, which hold the scorers' work as well as the candidate's."""

from collections.abc import Iterator

from openeval import Json


def all_events(sample: Json) -> list[Json]:
    """Return a sample's events. The oldest logs keep them in a transcript."""
    return sample.get("events") or (sample.get("transcript") or {}).get("events") or []


def events_of(sample: Json, wanted: str) -> Iterator[tuple[Json, bool]]:
    """Yield each event of one type, with whether a scorer made it."""
    scoring: set[str] = set()
    in_step = False
    for event in all_events(sample):
        kind = event.get("event")
        if kind == "span_begin" and (
            event.get("type") in ("scorer", "scorers") or event.get("parent_id") in scoring
        ):
            scoring.add(event["id"])
        elif kind == "step" and event.get("type") == "scorer":
            # Older logs have steps in place of spans.
            in_step = event.get("action") == "begin"
        elif kind == wanted:
            yield event, in_step or event.get("span_id") in scoring
