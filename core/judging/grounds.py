"""Checks the evidence and the sources that a judge gives for a score or a tag."""

from collections.abc import Collection

from openeval.core.codec import Json
from openeval.core.errors import InvalidJudgment
from openeval.core.recording.citations import Citation, cite
from openeval.core.recording.evidence import Evidence

MAX_CITATIONS = 32
WHOLE_RECORDING = Citation("recording")


def grounds(
    name: str,
    written: Json,
    evidence: Evidence,
    by_llm: bool,
    receipts: Collection[str],
    *,
    fewest: int,
) -> tuple[list[Citation], list[str]]:
    """Return the located citations, of which there must be `fewest`, and the source URLs."""
    cited = written.get("evidence")
    if cited is None:
        cited = [] if by_llm or written["value"] is None else [{"kind": "recording"}]
    if not isinstance(cited, list) or not fewest <= len(cited) <= MAX_CITATIONS:
        raise InvalidJudgment(
            f"'{name}' needs 'evidence': a list of {fewest} to {MAX_CITATIONS} citations."
        )
    sources = written.get("sources") or []
    if not isinstance(sources, list) or not all(
        isinstance(url, str) and url.startswith(("http://", "https://")) for url in sources
    ):
        raise InvalidJudgment(f"The 'sources' of '{name}' must be a list of HTTP(S) URLs.")
    try:
        return [cite(each, evidence, by_llm=by_llm, receipts=receipts) for each in cited], sources
    except InvalidJudgment as error:
        raise InvalidJudgment(f"'{name}': {error}") from None
