"""Citations: a judge writes them loosely, and we store them checked and located."""

from collections.abc import Collection
from dataclasses import dataclass

from openeval.core.codec import Address, Json, compact, restore
from openeval.core.errors import InputError, InvalidJudgment
from openeval.core.recording.evidence import CURRENT_RENDERING, Evidence
from openeval.core.recording.quotes import find_quote

MAX_QUOTE = 2000
LLM_KINDS = ("response", "prompt", "data", "message", "tool", "event", "metric", "artifact")
CODE_KINDS = (*LLM_KINDS, "recording", "verification")
_ALONE = ("response", "prompt", "recording")
"""The kinds of which there is one, so that they need no id."""
_KEYS = {"kind", "id", "path", "revision", "quote", "offset"}


@dataclass(frozen=True)
class Citation:
    """The part of a recording or its case, or the verification, that a score rests on."""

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
    text: str | None = None
    """The whole of the case's value that is cited, which the recording does not hold."""


def cite(
    written: Json, evidence: Evidence, *, by_llm: bool, receipts: Collection[str] = ()
) -> Citation:
    """Check that a citation's target exists and holds its quote.

    A model's quote is stored as the exact span that it stands for, under the item that holds it.
    """
    target = _shape(written, LLM_KINDS if by_llm else CODE_KINDS)
    kind, quote = target["kind"], target.get("quote")
    if kind == "recording":
        return Citation(kind)
    if kind == "verification":
        if "id" not in target:
            raise InvalidJudgment("A citation of kind 'verification' needs 'id'.")
        if target["id"] not in receipts:
            raise InvalidJudgment(f"This judgment ran no verification '{target['id']}'.")
        return Citation(**target)
    try:
        return _located(target, evidence, by_llm)
    except InvalidJudgment:
        if by_llm and quote and "offset" not in target and (found := _anywhere(target, evidence)):
            return found
        if by_llm and not quote and target.get("id") in evidence.data:
            return _located({"kind": "data", "id": target["id"]}, evidence, by_llm)
        raise


def _located(target: dict[str, Json], evidence: Evidence, by_llm: bool) -> Citation:
    """Find the quote in the item that `target` names. A model may have retyped it."""
    kind, quote, offset = target["kind"], target.get("quote"), target.get("offset", 0)
    needed = "path" if kind == "artifact" else "id"
    if kind not in _ALONE and needed not in target:
        raise InvalidJudgment(f"A citation of kind '{kind}' needs '{needed}'.")
    try:
        text = evidence.text(target)
    except InputError as error:
        raise InvalidJudgment(error.message) from None
    if not quote:
        return _stored(target, text, None, evidence)
    start = text.find(quote, offset)
    span = (start, start + len(quote)) if start >= 0 else None
    if span is None and by_llm:
        span = _retyped(text, quote, offset)
    if span is None and evidence.unmasked and not by_llm:
        real = evidence.unmasked.text(target)
        if (start := real.find(quote, offset)) >= 0:
            # The same place in the masked text, if its characters line up.
            span = (start, start + len(quote)) if len(real) == len(text) else None
            return _stored(target, text, span, evidence)
    if span is None:
        where = f"the {kind}" if kind in _ALONE else f"{kind} '{target[needed]}'"
        # Told only to copy it, a small model sends the same words again.
        advice = "Remove it, or quote other words." if by_llm else "Copy it exactly."
        raise InvalidJudgment(f"The quote {quote[:80]!r} does not occur in {where}. {advice}")
    if by_llm and quote.strip() != text.strip() and not any(map(str.isalnum, quote)):
        raise InvalidJudgment(f"The quote {quote!r} shows nothing. Quote whole words.")
    return _stored(target, text, span, evidence)


def _anywhere(named: dict[str, Json], evidence: Evidence) -> Citation | None:
    """Cite the item that really holds a quote which was put under another, if there is one."""
    quote = named["quote"]
    if not any(map(str.isalnum, quote)):
        return None
    for target in sorted(evidence.targets(), key=lambda each: _rank(each, named)):
        text = evidence.text(target)
        if span := _retyped(text, quote, 0):
            return _stored(target, text, span, evidence)
    return None


def _rank(target: dict[str, str], named: dict[str, Json]) -> int:
    """Rank a target: the more of its kind, id and path were named, the earlier."""
    return -sum(key in target and target[key] == named.get(key) for key in ("kind", "id", "path"))


def _retyped(text: str, quote: str, offset: int) -> tuple[int, int] | None:
    span = find_quote(text, quote, offset)
    return span if span and span[1] - span[0] <= MAX_QUOTE else None


def _stored(
    target: dict[str, Json], text: str, span: tuple[int, int] | None, evidence: Evidence
) -> Citation:
    located = {
        "quote": text[slice(*span)] if span else None,
        "recording": evidence.address,
        "rendering": CURRENT_RENDERING,
        "span": list(span) if span else None,
        "text": text if target["kind"] == "data" else None,
    }
    return restore(Citation, target | located)


def cited_text(citation: Citation, evidence: Evidence) -> str:
    """Return the whole text that a stored citation points into, in its own rendering."""
    return evidence.text(compact(citation), citation.rendering or CURRENT_RENDERING)


def misplaced(citation: Citation, evidence: Evidence) -> str | None:
    """Say why a stored citation does not hold, or return None if it does."""
    text = cited_text(citation, evidence)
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
    if kind in _ALONE:
        return {key: target[key] for key in target.keys() & {"kind", "quote", "offset"}}
    return {"revision": "final", **target} if kind == "artifact" else target
