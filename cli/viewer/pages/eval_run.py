"""One eval run: the scores that stand beside each of its tabs, its metrics and its judgments."""

from dataclasses import dataclass, replace
from itertools import combinations

from starlette.responses import Response

from openeval.cli.viewer.visit import Visit
from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.errors import InputError
from openeval.core.events.slots import IMPORTED, SlotKey
from openeval.core.reporting.views import EvalRunView, JudgeRunView, OverrideView
from openeval.core.scoring.aggregate import Cell
from openeval.store.live.navigation import neighbours
from openeval.store.queries._records import own_record
from openeval.store.queries._views import ViewBuilder


@dataclass(frozen=True)
class Verdict:
    """One criterion of the run, with what stands behind its score."""

    criterion: CriterionDefinition
    counts: bool
    judgment: JudgeRunView | None
    override: OverrideView | None

    @property
    def value(self) -> float | None:
        if self.override:
            return self.override.value
        return self.judgment.scores[self.criterion.id].value if self.judgment else None


def load(visit: Visit, name: str, whole: bool = False) -> EvalRunView:
    """Without its trace, which the viewer's memory holds."""
    record, _ = own_record(visit.reader, visit.run, name)
    viewing = ViewBuilder(visit.reader, visit.run, visit.at)
    for view in viewing.views([record.id], whole, traced=False):
        return replace(view, recording=record.recording)
    raise InputError(f"{record.id} had not been recorded at position {visit.at}.")


def render_tab(visit: Visit, run: EvalRunView, template: str, **values: object) -> Response:
    key = SlotKey(run.eval, run.model, run.repetition)
    order = [each.eval for each in visit.standing.evals]
    return visit.render(
        template,
        run=run,
        recording=visit.recording(run.recording),
        verdicts=_verdicts(visit, run),
        neighbours=neighbours(
            visit.reader, visit.run.id, visit.at, order, visit.standing.names, key
        ),
        **values,
    )


def metrics(visit: Visit) -> Response:
    return render_tab(visit, load(visit, visit.url.get("id")), "metrics.html")


def judgments(visit: Visit) -> Response:
    """Two are chosen to begin with: the newest of one judge, across an edit if there was one."""
    run = load(visit, visit.url.get("id"))
    newest = run.judgments[::-1]
    pairs = [(a, b) for a, b in combinations(newest, 2) if a.judge == b.judge]
    pair = min(pairs, key=lambda two: two[0].spec == two[1].spec, default=newest[:2])
    return render_tab(visit, run, "judgments.html", pair=[each.id for each in pair])


def _verdicts(visit: Visit, run: EvalRunView) -> list[Verdict]:
    """The criteria that count, then any others that were scored, unless a category is chosen."""
    scores = visit.standing.by_id.get(run.eval) or visit.whole.by_id.get(run.eval)
    counted = {each.id: each for each in scores.criteria} if scores else {}
    judged = _judgments_by_criterion(run, scores.cells.get(run.model) if scores else None)
    overrides = {each.criterion: each for each in run.overrides if each.in_force}
    others = [] if visit.categories and counted else [*judged, *overrides]
    return [
        Verdict(
            counted.get(name) or CriterionDefinition.undeclared(name),
            name in counted,
            judged.get(name),
            overrides.get(name),
        )
        for name in dict.fromkeys([*counted, *others])
    ]


def _judgments_by_criterion(run: EvalRunView, cell: Cell | None) -> dict[str, JudgeRunView]:
    """An eval run that is not selected shows its newest judgments."""
    shown = [each for each in run.judgments if each.selected or not run.selected]
    # An imported score never stands in for a criterion that one of our own judges is to score.
    own = {each.criterion.id for each in cell.components if not each.imported} if cell else set()
    return {
        criterion: judgment
        for judgment in sorted(shown, key=lambda each: each.judge != IMPORTED)
        for criterion in judgment.scores
        if judgment.judge != IMPORTED or criterion not in own
    }
