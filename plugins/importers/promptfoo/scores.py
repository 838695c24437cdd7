"""The scores of one promptfoo result, less those that a broken assertion produced."""

import re
from collections.abc import Iterator

from openeval import ImportedScore, Json, as_text

# promptfoo scores an assertion that breaks as it does one that fails. Only the reason differs.
_BROKE = re.compile(
    r"Custom function (threw error|must return)"
    r"|(Python|Ruby) (code execution failed|assertion must return)"
    r"|(Error running|Invalid JSON returned by) (Python|Ruby) script"
    r"|The (Python|Ruby) script `call_api` function must return"
    r"|(Scoring function|Webhook|Moderation API) error:"
    r"|Invalid (regex pattern|select-best verdict|similarity score|category value):"
    r"|METEOR assertion requires"
    r"|Could not (extract JSON from \S+ response|perform remote grading)"
    r"|(\S+|Model grader) produced (a )?malformed response"
    r"|Factuality checker output did not match"
    r"|Search rubric evaluation failed"
    r"|Error grading select-best"
    r"|G-Eval (result|steps response|\S+ call to) "
    r"|LLM(-proposed evaluation| does not propose any evaluation step)"
)
_MODEL_GRADED = re.compile(
    r"rubric|model-graded|factuality|g-eval|relevance|context-|similar|classifier|moderation"
    r"|select-best|goal-success|redteam|^(not-)?pi$"
)
_GRADERS_MODEL_FAILED = re.compile(
    r"(\w+ ){0,3}API (call |response )?error\b"
    r"|\w*Error: |Error (parsing output|calling|invoking)"
    r"|Rate limit(ed| exceeded)|Request (failed|timed out)"
    r"|(No output|No embedding|Embedding not found)$"
    r"|Unknown error fetching|Unsupported metric:|Provider \S+ only supports"
)
"""These count only where a model grades, since a user's script may give any reason for a 0."""


def row_scores(row: Json) -> dict[str, ImportedScore]:
    """Return a row's scores, all unresolved if one of its assertions came to no verdict.

    promptfoo has already combined the assertions, so they give reasons and are not counted.
    """
    grading = row.get("gradingResult") or {}
    components = list(_components(grading))
    if not grading or (not components and grading.get("reason") == "No assertions"):
        return {}
    reasons: dict[str, list[str]] = {}
    for each in components:
        rule = each.get("assertion") or (each.get("metadata") or {}).get("assertionSet") or {}
        reasons.setdefault(rule.get("metric", ""), []).append(as_text(each.get("reason") or ""))
    reason = as_text(grading.get("reason") or "")
    scores = {
        "success": ImportedScore(row.get("success"), reason),
        "score": ImportedScore(row.get("score"), reason),
    }
    for name, value in (row.get("namedScores") or {}).items():
        why = "\n".join(dict.fromkeys(reasons.get(name, ())))
        scores[f"metric {name}" if name in ("success", "score") else name] = ImportedScore(
            value, why
        )
    for each in (grading, *components):
        if _gave_no_verdict(each):
            unresolved = ImportedScore(None, f"promptfoo's grader failed: {each.get('reason')}")
            return dict.fromkeys(scores, unresolved)
    return scores


def _components(result: Json) -> Iterator[Json]:
    for component in filter(None, result.get("componentResults") or ()):
        yield component
        yield from _components(component)


def _gave_no_verdict(result: Json) -> bool:
    reason = as_text(result.get("reason") or "")
    if (result.get("metadata") or {}).get("graderError") or _BROKE.match(reason):
        return True
    kind = as_text((result.get("assertion") or {}).get("type") or "")
    return bool(_MODEL_GRADED.search(kind) and _GRADERS_MODEL_FAILED.match(reason))
