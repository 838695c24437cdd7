"""A person's label: how one is written, and how several make one score."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import fsum

from openeval.core.benchmark.criteria import CriterionDefinition, either_way
from openeval.core.benchmark.own_criteria import OwnCriterion
from openeval.core.codec import Address, Json
from openeval.core.errors import InputError
from openeval.core.events.scores import NOT_APPLICABLE, Score, number_of
from openeval.core.scoring.aggregate import Cell
from openeval.core.scoring.weighting import Component
from openeval.core.text import as_text

# A spreadsheet writes TRUE and FALSE in its user's language.
_WORDS: dict[str, Score] = {
    **dict.fromkeys(("pass", "true", "yes", "y", "wahr", "vrai", "verdadero"), 1),
    **dict.fromkeys(("fail", "false", "no", "n", "falsch", "faux", "falso"), 0),
    **dict.fromkeys(("null", "unknown", "unresolved"), None),
    **dict.fromkeys((NOT_APPLICABLE, "na"), NOT_APPLICABLE),
}


@dataclass(frozen=True)
class Label:
    """What one person last said of one criterion of one eval run. None takes a label back."""

    criterion: str
    actor: str
    value: Score
    note: Address | None
    time: int
    position: int
    """From when a judge could be fitted to it: their first label of it, or its table's draw."""
    wording: Address | None = None
    """The text of a case's own criterion."""
    sense: str | None = None
    """That of any other criterion when it was labelled, as in `Senses`."""

    @property
    def key(self) -> tuple[str, str]:
        """What a later label must share with it to take its place."""
        return self.wording or self.criterion, self.actor


def read_label(written: Json, penalty: str | None = None) -> Score:
    """Read a word, a number from 0 to 1 or a percentage. Raise `InputError` for anything else.

    `penalty` is the criterion's id, if it is one.
    """
    word = as_text(written).strip().lower()
    if penalty and word in ("pass", "fail"):
        raise InputError(either_way(penalty, word))
    if word in _WORDS:
        return _WORDS[word]
    with suppress(ValueError):
        # A spreadsheet may write a decimal comma.
        value = float(word.removesuffix("%").replace(",", ".")) / (100 if "%" in word else 1)
        if 0 <= value <= 1 and "_" not in word:
            return int(value) if value.is_integer() else value
    raise InputError(
        f"{as_text(written)[:40]!r} is no label. Write pass, fail, a number from 0 to 1, n/a or "
        "null."
    )


def consensus(labels: Iterable[Label], criterion: CriterionDefinition) -> Score:
    """Average people's labels of a criterion. It is n/a if most say so, and None if none has."""
    if isinstance(criterion, OwnCriterion) and not criterion.part:
        return 0  # A branch of a case's tree that weighs nothing inside, as in `CountingRule.void`.
    given = [criterion.counted(each.value) for each in labels if each.criterion == criterion.id]
    numbers = [number for each in given if (number := number_of(each)) is not None]
    if given.count(NOT_APPLICABLE) > len(numbers):
        return NOT_APPLICABLE
    return fsum(numbers) / len(numbers) if numbers else None


def cell_of(
    criteria: Iterable[CriterionDefinition], repetitions: Sequence[Mapping[str, Score]]
) -> Cell:
    """Score an eval from each repetition's values, as a judge's are. A missing one is unknown."""
    components = []
    for criterion in criteria:
        values = [each.get(criterion.id) for each in repetitions]
        numbers = [number for each in values if (number := number_of(each)) is not None]
        expected = len(values) - values.count(NOT_APPLICABLE)
        components.append(
            Component(criterion, expected, len(numbers), fsum(numbers), numbers.count(1))
        )
    return Cell.of(tuple(components), False, 0)
