"""Finds the lines that two texts share, by Myers's algorithm.

difflib takes quadratic time on a long file with repeated lines, or else ignores those lines. This
takes time by the size of the change.
"""

from collections.abc import Sequence

_MOST_STEPS = 1_500_000


def shared_lines(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]] | None:
    """Pair the indexes of as many equal lines as can be, in order. None if that takes too long."""
    both = set(old) & set(new)  # A line that one side lacks can never be paired.
    left, right = ([n for n, line in enumerate(side) if line in both] for side in (old, new))
    pairs = _longest_common([old[n] for n in left], [new[n] for n in right])
    return None if pairs is None else [(left[x], right[y]) for x, y in pairs]


def _longest_common(old: list[str], new: list[str]) -> list[tuple[int, int]] | None:
    """`rounds[d][i]` is how far into `old` one gets with d edits, of which i are deletions."""
    rounds, steps = list[list[int]](), 0
    while steps < _MOST_STEPS:
        edits, reached = len(rounds), list[int]()
        for deletions in range(edits + 1):
            x = start = _entry(rounds[-1], deletions)[1] if rounds else 0
            y = x + edits - 2 * deletions
            while x < len(old) and y < len(new) and old[x] == new[y]:
                x, y = x + 1, y + 1
            if x >= len(old) and y >= len(new):
                return _retraced(rounds, deletions, x)
            reached.append(x)
            steps += 1 + x - start
        rounds.append(reached)
    return None


def _entry(earlier: list[int], deletions: int) -> tuple[int, int]:
    """Choose the better last edit. Return the deletions before it, and the index after it."""
    if deletions == 0 or (deletions < len(earlier) and earlier[deletions] > earlier[deletions - 1]):
        return deletions, earlier[deletions]
    return deletions - 1, earlier[deletions - 1] + 1


def _retraced(rounds: list[list[int]], deletions: int, end: int) -> list[tuple[int, int]]:
    pairs: list[tuple[int, int]] = []
    for edits in range(len(rounds), 0, -1):
        before, start = _entry(rounds[edits - 1], deletions)
        pairs += ((x, x + edits - 2 * deletions) for x in reversed(range(start, end)))
        deletions, end = before, rounds[edits - 1][before]
    return [*((x, x) for x in range(end)), *reversed(pairs)]
