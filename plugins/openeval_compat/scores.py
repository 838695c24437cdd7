"""The scores of a source's judgment, with each quote found again in its evidence."""

from dataclasses import replace

from openeval import CriterionScore, InputError, Json
from openeval.unstable import LEGACY_RENDERING, Citation, Evidence, IntegrityChecks, score_value

_WRITTEN = ("kind", "id", "path", "revision", "quote", "offset")


def read_scores(
    run: Json, evidence: Evidence | None, checks: IntegrityChecks
) -> dict[str, CriterionScore]:
    scores = {}
    for criterion, score in (run.get("judgment") or {}).get("scores", {}).items():
        where = f"{run['id']}, {criterion}"
        scores[criterion] = CriterionScore(
            score_value(score["value"], criterion),
            score.get("reason") or "",
            [_located(each, evidence, checks, where) for each in score.get("evidence") or ()],
            score.get("sources") or [],
            score.get("measurements"),
            score.get("source") or "judge.md",
        )
    return scores


def _located(
    written: Json, evidence: Evidence | None, checks: IntegrityChecks, where: str
) -> Citation:
    """A citation that cannot be found keeps its words, and gets no place."""
    citation = Citation(**{key: written[key] for key in _WRITTEN if key in written})
    if citation.kind in ("recording", "verification"):
        return citation
    checks.quotes += citation.quote is not None
    try:
        if evidence is None:
            raise InputError("Its evidence is lost.")
        text = evidence.text(written, LEGACY_RENDERING)
        span = _span(text, citation.quote, citation.offset or 0) if citation.quote else None
    except InputError as error:
        checks.gaps.append(f"{where}: A citation could not be confirmed. {error}")
        return citation
    return replace(citation, recording=evidence.address, rendering=LEGACY_RENDERING, span=span)


def _span(text: str, quote: str, offset: int) -> list[int] | None:
    """Find a quote in a text.

    OpenEval counts UTF-16 units. A quote that cuts a character in two has no span here.
    """
    units, wanted = (each.encode("utf-16-le", "surrogatepass") for each in (text, quote))
    skipped = len(units[: 2 * offset].decode("utf-16-le", "surrogatepass"))
    if (start := text.find(quote, skipped)) >= 0:
        return [start, start + len(quote)]
    if wanted in units[2 * offset :]:
        return None
    raise InputError(f"The quote {quote[:80]!r} is not in the text that it cites.")
