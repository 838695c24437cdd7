"""A score as the ledger stores it."""

from typing import Final, Literal, TypeAlias

NOT_APPLICABLE: Final = "n/a"
"""The score of an optional criterion that does not apply. It leaves the denominator."""

Score: TypeAlias = float | Literal["n/a"] | None
"""A number from 0 to 1, `NOT_APPLICABLE`, or None for unresolved."""


def number_of(score: Score) -> float | None:
    """Return a score's number, or None if it is unresolved or does not apply."""
    return None if isinstance(score, str) else score


def score_text(score: Score, unresolved: str = "unresolved") -> str:
    """Write a score for people."""
    if score is None:
        return unresolved
    return score if isinstance(score, str) else f"{score:.4g}"
