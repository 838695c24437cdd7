"""The queries whose results a program can gate on. Their checks wait until it does."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import Any, TypeVar, cast

from openeval.core.scoring.scorecard import Scorecard
from openeval.store.queries import export as exporting
from openeval.store.queries import sliced_scores as scoring
from openeval.store.session import Session
from openeval.store.work.gates import score_faults

Query = TypeVar("Query", bound=Callable[..., Any])


class _CheckedScorecard(Scorecard):
    """A scorecard whose `passes` first adds the `faults` that take a plan to find."""

    # A slot is no field, so the check is not compared, copied or written as JSON.
    __slots__ = ("check",)
    check: Callable[[], list[str]]

    def passes(self, percent: float) -> bool:
        if hasattr(self, "check"):
            self.faults[:] = self.check()
        return super().passes(percent)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scorecard) and vars(self) == vars(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Scorecard, **vars(self)), ()


def _checked(session: Session, card: Scorecard, as_of: object) -> Scorecard:
    def check() -> list[str]:
        with session.environment():  # The call that gave the card has ended.
            return score_faults(session, card, as_of in (None, "now"))

    checked = _CheckedScorecard(**vars(replace(card, faults=list(card.faults))))
    checked.check = check
    return checked


def _scores(session: Session, **given: Any) -> Scorecard:
    return _checked(session, scoring.scores(session, **given), given.get("as_of"))


def _export(session: Session, *arguments: Any, **given: Any) -> exporting.Export:
    done = exporting.export(session, *arguments, **given)
    return replace(done, scorecard=_checked(session, done.scorecard, given.get("as_of")))


def _in_place_of(query: Query, wrapper: Callable[..., Any]) -> Query:
    """Give a wrapper the query's signature and docstring, for people and type checkers."""
    return cast(Query, wraps(query)(wrapper))


scores, export = _in_place_of(scoring.scores, _scores), _in_place_of(exporting.export, _export)


def faults(session: Session) -> list[str]:
    """Say why no gate would pass on the present scores, whatever they are."""
    return score_faults(session, scoring.scores(session))
