"""What `evaluate` returns: one model's score on its cases, and the cases that fell short."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.chunking import chunked
from openeval.core.errors import suggestion
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.scores import Score, number_of, score_text
from openeval.core.html_tables import html_table
from openeval.core.models.cost import Cost
from openeval.core.reporting.views import EvalRunSummary, EvalRunView
from openeval.core.scoring.aggregate import scored
from openeval.core.scoring.scorecard import Scorecard
from openeval.core.scoring.weighting import penalty_mark
from openeval.core.text import escape_controls
from openeval.store.evaluating.recordings import Recorded
from openeval.store.ledger.reader import Reader
from openeval.store.queries._views import ViewBuilder
from openeval.store.queries.scores import (
    known_faults,
    scorecard_of,
    selections_of,
    tallies_of,
    with_faults,
)

_EXPLAINED, _LONGEST = 20, 200


@dataclass(frozen=True)
class Shortfall:
    """A case that did not earn full credit, and why."""

    eval: str
    eval_run: str
    response: str
    scores: dict[str, Score]
    reason: str
    weights: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Evaluation(Scorecard):
    """A function's score on the cases of one `evaluate`. `scores()` has every model's."""

    spent: Cost = field(default_factory=Cost)
    """By judges. What the function itself spends is not known."""
    failing: list[str] = field(default_factory=list)
    """The evals that did not earn full credit, or are unresolved."""
    shortfalls: list[Shortfall] = field(default_factory=list)
    """The first twenty of them, in detail."""

    def require(self, percent: float) -> None:
        """Raise an `AssertionError` that lists the failing cases, unless `percent` is sure."""
        __tracebackhide__ = True
        if self.passes(percent):
            return
        (score,) = self.models
        lines = [f"{score.model} scored {score}, and needs {percent:g}%.", *self.faults]
        raise AssertionError("\n".join([*lines, *self._failures()]))

    def __str__(self) -> str:
        """Give the score, and then the cases that fell short."""
        return escape_controls("\n".join([super().__str__(), *self._failures()]))

    def _failures(self) -> Iterator[str]:
        yield from (f"  {eval}: {scores}; {reason}" for eval, scores, reason in self._rows())
        if rest := self.failing[len(self.shortfalls) :]:
            yield f"  and {len(rest):,} more: {', '.join(rest[:200])}"

    def _rows(self) -> Iterator[list[str]]:
        for each in self.shortfalls:
            said = (
                f"{id} {score_text(value)}{penalty_mark(each.weights.get(id, 1))}"
                for id, value in each.scores.items()
            )
            reason = [f"it answered {each.response!r}" if each.response else "", each.reason]
            yield [each.eval, ", ".join(said) or "unresolved", "; ".join(filter(None, reason))]

    def _repr_html_(self) -> str:
        caption = f"{len(self.shortfalls)} of the {len(self.failing):,} cases that fell short"
        table = html_table([["Eval", "Scores", "Why"], *self._rows()], caption)
        return super()._repr_html_() + (table if self.failing else "")


def evaluation(
    reader: Reader,
    run: BenchmarkRun,
    runs: Sequence[Recorded],
    spent: Cost,
    given: Sequence[CriterionDefinition],
) -> Evaluation:
    """Report on some eval runs of one model, by the scores that count. `given` were declared."""
    model, names, head = runs[0].slot.model, {each.slot.eval for each in runs}, reader.head()
    definition, alone = reader.definition(run.id), cache(lambda cell: {model: cell})
    evals = [
        replace(each, cells=alone(each.cells[model]))
        for each in scored(definition, tallies_of(reader, run.id, None))
        if each.eval in names and model in each.cells
    ]
    card = scorecard_of(run.id, head, definition, evals)
    ids = {criterion.id for each in evals for criterion in each.criteria}
    if len(ids) > 1:
        card = card.broken_down(evals, "criterion")
    short = {each.eval: each.criteria for each in evals if each.cells[model].falls_short}
    views, shortfalls = ViewBuilder(reader, run, head.position), dict[str, Shortfall]()
    for id, (name, _, _), _ in runs:
        if name in short and name not in shortfalls and len(shortfalls) < _EXPLAINED:
            view = views.view(id, whole=True)
            counted = ((c, view.scores.get(c.id)) for c in short[name] if c.weight)
            if scores := {c.id: v for c, v in counted if v is None or c.falls_short(v)}:
                shortfalls[name] = _shortfall(view, scores)
    unscored = (
        f"`criteria` has '{c.id}', which no judge has scored. {suggestion(c.id, ids)}"
        for c in given
        if c.id not in ids
    )
    card = with_faults(card, [*known_faults(reader, run.id, None), *unscored])
    card = card.with_selections(selections_of(reader, run.id, None))
    crashed = [each.id for each in runs if each.has_crashed]
    summaries = (summary for some in chunked(crashed) for summary in views.summaries(some))
    if credited := [summary.eval for summary in summaries if _earns(summary)]:
        fault = (
            f"The function raised an exception in {len(credited):,} of its runs that earned credit "
            f"for their empty answers, as in the case '{credited[0]}'."
        )
        card = replace(card, faults=[*card.faults, fault], notes=[*card.notes, fault])
    failing = [*shortfalls, *(each.slot.eval for each in runs if each.slot.eval in short)]
    return Evaluation(
        **vars(card),
        spent=spent,
        failing=list(dict.fromkeys(failing)),
        shortfalls=list(shortfalls.values()),
    )


def _earns(run: EvalRunSummary) -> bool:
    return any(number_of(value) and run.weights[id] > 0 for id, value in run.scores.items())


def _shortfall(view: EvalRunView, scores: dict[str, Score]) -> Shortfall:
    judged = ((id, view.judgment_of(id)) for id in scores)
    reasons = [judgment.scores[id].reason for id, judgment in judged if judgment]
    errors = [each.error or "" for each in view.judgments if each.state != "completed"]
    if (absent := sorted(scores.keys() - view.scores.keys())) and not errors:
        reasons.append(
            f"Nothing has scored '{absent[0]}' for this model. If that is another model's judge, "
            "use it too, or give these cases a `name` of their own."
        )
    reason = view.error.partition("\n")[0] if view.error else " ".join([*reasons, *errors[-1:]])
    return Shortfall(
        view.eval,
        view.id,
        view.response.text[:_LONGEST],
        scores,
        reason.strip()[:500],
        {id: view.weights.get(id, 1) for id in scores},
    )
