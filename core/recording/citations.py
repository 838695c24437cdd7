"""Citations: a judge writes them loosely, and we store them checked and located."""

from collections.abc import Collection
from dataclasses import dataclass

from openeval.core.codec import Address, Json, compact
from openeval.core.errors import InputError, InvalidJudgment
from openeval.core.recording.evidence import CURRENT_RENDERING, Evidence

MAX_QUOTE = 2000
LLM_KINDS = ("response", "message", "tool", "event", "metric", "artifact")
CODE_KINDS = (*LLM_KINDS, "recording", "verification")
_KEYS = {"kind", "id", "path", "revision", "quote", "offset"}


@dataclass(frozen=True)
class Citation:
    """The part of a recording, or the verification, that a score rests on."""

    kind: str
    id: str | None = None
    path: str | None = None
    revision: str | None = None
    quote: str | None = None
    offset: int | None = None
    recording: Address | None = None
    """The recording or checkpoint that `span` counts in."""
    rendering: str | None = None
    span: list[int] | None = None
    """Start and end of the quote, in code points."""


def cite(
    written: Json, evidence: Evidence, *, by_llm: bool, receipts: Collection[str] = ()
) -> Citation:
    """Check that a citation's target exists and holds its quote."""
    target = _shape(written, LLM_KINDS if by_llm else CODE_KINDS)
    kind, quote = target["kind"], target.get("quote")
    if kind == "recording":
        return Citation(kind)
    if kind == "verification":
        if target["id"] not in receipts:
            raise InvalidJudgment(f"This judgment ran no verification '{target['id']}'.")
        return Citation(**target)
    try:
        text = evidence.text(target)
    except InputError as error:
        raise InvalidJudgment(error.message) from None
    span = None
    if quote:
        start = text.find(quote, target.get("offset", 0))
        if start < 0:
            where = f"{kind} '{target.get('id') or target.get('path')}'"
            raise InvalidJudgment(
                f"The quote {quote[:80]!r} does not occur in "
                f"{'the response' if kind == 'response' else where}. Copy it exactly."
            )
        if by_llm and quote.strip() != text.strip() and not any(map(str.isalnum, quote)):
            raise InvalidJudgment(f"The quote {quote!r} shows nothing. Quote whole words.")
        span = [start, start + len(quote)]
    return Citation(**target, recording=evidence.address, rendering=CURRENT_RENDERING, span=span)


def misplaced(citation: Citation, evidence: Evidence) -> str | None:
    """Say why a stored citation does not hold, or return None if it does."""
    text = evidence.text(compact(citation), citation.rendering or CURRENT_RENDERING)
    if citation.span and text[slice(*citation.span)] != (citation.quote or ""):
        return "The quote is not at its place in the recording."
    return None


def _shape(written: Json, kinds: tuple[str, ...]) -> dict[str, Json]:
    if not isinstance(written, dict) or written.get("kind") not in kinds:
        raise InvalidJudgment(f"A citation is an object whose 'kind' is one of {', '.join(kinds)}.")
    if unknown := written.keys() - _KEYS:
        raise InvalidJudgment(f"A citation has the unknown key '{min(unknown)}'.")
    target = {key: value for key, value in written.items() if value is not None and value != ""}
    kind = target["kind"]
    offset = target.get("offset", 0)
    if type(offset) is not int or offset < 0:
        raise InvalidJudgment("A citation's 'offset' is a whole number from 0.")
    for key in target.keys() - {"offset"}:
        if not isinstance(target[key], str):
            raise InvalidJudgment(f"A citation's '{key}' must be text.")
    if len(target.get("quote", "")) > MAX_QUOTE:
        raise InvalidJudgment(f"A quote has at most {MAX_QUOTE} characters.")
    if kind in ("response", "recording"):
        return {key: target[key] for key in target.keys() & {"kind", "quote", "offset"}}
    needed = "path" if kind == "artifact" else "id"
    if needed not in target:
        raise InvalidJudgment(f"A citation of kind '{kind}' needs '{needed}'.")
    return {"revision": "final", **target} if kind == "artifact" else target
