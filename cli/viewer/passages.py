"""A cited or found passage, with as much around it as a page has room for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from openeval.core.events.secrets import mask_keys
from openeval.core.recording.citations import Citation, cited_text
from openeval.core.recording.evidence import Evidence
from openeval.core.searching.passages import PASSAGE_CHARACTERS, Found
from openeval.core.searching.query import Query

_CONTEXT_CHARACTERS = 2000


@dataclass(frozen=True)
class Passage:
    """A quote, with some of the text on each side. Without a quote, the text's beginning."""

    before: str
    quote: str
    after: str
    cut_before: int
    cut_after: int
    further: tuple[tuple[str, str], ...] = ()
    """Later matches, each with the text after it. `after` then ends at the first of them."""


def passage(evidence: Evidence, citation: Citation, secrets: Iterable[str]) -> Passage:
    """Return a citation's quote with the text around it.

    `evidence` is the recording, or the checkpoint, that the citation names.
    """
    text = cited_text(citation, evidence)
    # Once a secret is cut or marked, the masking of the whole page no longer knows it.
    return _around(mask_keys(text, secrets), *(citation.span or (0, 0)))


def found_passage(query: Query, found: Found) -> Passage:
    """Return a search's passage, with each of its matches."""
    shown = _around(found.text, found.start, min(found.end, found.start + PASSAGE_CHARACTERS))
    window, taken = shown.before + shown.quote + shown.after, len(shown.before + shown.quote)
    # The cut would pass for the end of a line or a word.
    last = len(window) - bool(shown.cut_after)
    spans = [(start, end) for start, end in query.spans(window) if start >= taken and end <= last]
    starts = [*(start for start, _ in spans), len(window)]
    further = tuple(
        (window[start:end], window[end:until])
        for (start, end), until in zip(spans, starts[1:], strict=True)
    )
    return replace(shown, after=window[taken : starts[0]], further=further)


def _around(text: str, start: int, end: int) -> Passage:
    first, last = max(0, start - _CONTEXT_CHARACTERS), min(len(text), end + _CONTEXT_CHARACTERS)
    return Passage(text[first:start], text[start:end], text[end:last], first, len(text) - last)
