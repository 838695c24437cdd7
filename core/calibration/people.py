"""How well people's labels agree with each other. No judge can be shown to do better."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from openeval.core.calibration.kappa import Confusion, Kappa, cohen_kappa
from openeval.core.calibration.labels import Label


@dataclass(frozen=True)
class PeoplesAgreement:
    """Two people's agreement on the recordings where both labelled a criterion."""

    criterion: str
    people: list[str]
    compared: int
    agreed: int
    agreement: float
    """The percentage of those compared."""
    kappa: Kappa | None


def between_people(
    recordings: Iterable[Sequence[Label]], threshold: float
) -> list[PeoplesAgreement]:
    """Compare each two people on each criterion. An n/a agrees only with an n/a."""
    sides: dict[tuple[str, str, str], Counter[tuple[object, ...]]] = {}
    for labels in recordings:
        for pair in combinations(sorted(labels, key=lambda each: each.actor), 2):
            if pair[0].criterion == pair[1].criterion:
                said = (each.value for each in pair)
                passes = tuple(v >= threshold if isinstance(v, int | float) else v for v in said)
                key = pair[0].criterion, pair[0].actor, pair[1].actor
                sides.setdefault(key, Counter())[passes] += 1
    rows = []
    for (criterion, *people), cells in sorted(sides.items()):
        agreed, total = sum(n for (a, b), n in cells.items() if a == b), cells.total()
        kappa = cohen_kappa(Confusion(*(cells[a, b] for a in (True, False) for b in (True, False))))
        rows.append(PeoplesAgreement(criterion, people, total, agreed, 100 * agreed / total, kappa))
    return rows
