"""A cited passage, with as much around it as a page has room for."""

from dataclasses import dataclass

from openeval.core.codec import compact
from openeval.core.recording.citations import Citation
from openeval.core.recording.evidence import CURRENT_RENDERING, Evidence

_CONTEXT_CHARACTERS = 2000


@dataclass(frozen=True)
class Passage:
    """A quote, with some of the text on each side. Without a quote, the text's beginning."""

    before: str
    quote: str
    after: str
    cut_before: int
    cut_after: int


def passage(evidence: Evidence, citation: Citation) -> Passage:
    """`evidence` is the recording, or the checkpoint, that the citation names."""
    text = evidence.text(compact(citation), citation.rendering or CURRENT_RENDERING)
    start, end = citation.span or (0, 0)
    first, last = max(0, start - _CONTEXT_CHARACTERS), min(len(text), end + _CONTEXT_CHARACTERS)
    return Passage(text[first:start], text[start:end], text[end:last], first, len(text) - last)
