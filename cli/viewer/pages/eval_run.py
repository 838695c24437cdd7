"""One eval run: the scores that stand beside each of its tabs, its metrics and its judgments."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

from starlette.responses import Response

from openeval.cli.viewer.eval_list import EvalList
from openeval.cli.viewer.visit import Visit
from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.events.scores import Score
from openeval.core.events.slots import SlotKey
from openeval.core.recording.citations import Citation
from openeval.core.reporting.views import EvalRunView, JudgeRunView, OverrideView
from openeval.store.queries._lookup import own_record
from openeval.store.queries._views import ViewBuilder
from openeval.store.queries.judgment_details import failure_behind


class ScorePanel(NamedTuple):
    """One criterion of the run, with what stands behind its score."""

    criterion: CriterionDefinition
    counts: bool
    value: Score
    judgment: JudgeRunView | None
    override: OverrideView | None


def load(visit: Visit, name: str, whole: bool = False) -> EvalRunView:
    """Return an eval run without its trace, which the viewer's cache holds."""
    record, _ = own_record(visit.reader, visit.run, name)
    view = ViewBuilder(visit.reader, visit.run, visit.at).view(record.id, whole, traced=False)
    return replace(view, recording=record.recording)


def render_tab(visit: Visit, run: EvalRunView, template: str, **values: object) -> Response:
    return visit.render(
        template,
        run=run,
        recording=visit.recording(run.recording),
        panels=list(_panels(visit, run)),
        failure_behind=partial(failure_behind, visit.reader, run),
        neighbours=_neighbours(visit, run),
        **values,
    )


def metrics(visit: Visit) -> Response:
    return render_tab(visit, load(visit, visit.url.get("id"), whole=True), "metrics.html")


def judgments(visit: Visit) -> Response:
    """List an eval run's judgments.

    Two are chosen to begin with: the newest of one judge, across an edit if there was one.
    """
    run = load(visit, visit.url.get("id"))
    newest = run.judgments[::-1]
    pairs = [(a, b) for a, b in combinations(newest, 2) if a.judge == b.judge]
    pair = min(pairs, key=lambda two: two[0].spec == two[1].spec, default=newest[:2])
    return render_tab(visit, run, "judgments.html", pair=[each.id for each in pair])


def _neighbours(visit: Visit, run: EvalRunView) -> list[str | None]:
    """Link to the eval runs before and after this one, in the list that the reader came from."""
    url = visit.url
    if url.search:
        tab = url.path.removeprefix("/run").lstrip("/")
        return [
            None if url.get("end") == key else url.to("/run/step", id=run.id, key=key, tab=tab)
            for key in "pn"
        ]
    others = EvalList(visit).neighbours(SlotKey(run.eval, run.model, run.repetition))
    return [other and url.to(url.path, id=other) for other in others]


def _panels(visit: Visit, run: EvalRunView) -> Iterator[ScorePanel]:
    """The criteria that count, then any others that were scored, unless a category is chosen."""
    scores = visit.scores.by_id.get(run.eval) or visit.whole.by_id.get(run.eval)
    counted = {each.id: each for each in scores.criteria} if scores else {}
    # An eval run that is not selected shows its newest judgments.
    newest = {c: j for j in run.judgments if j.selected or not run.selected for c in j.scores}
    overridden = [each.criterion for each in run.overrides if each.in_force]
    others = [] if visit.categories and counted else [*newest, *overridden]
    for name in dict.fromkeys([*counted, *others]):
        criterion = counted.get(name) or CriterionDefinition.undeclared(name)
        override = run.override_of(name)
        if run.selected and name in counted:
            yield ScorePanel(criterion, True, run.scores.get(name), run.judgment_of(name), override)
        else:
            given = override or (newest[name].scores[name] if name in newest else None)
            value = given.value if given else None
            yield ScorePanel(criterion, False, value, newest.get(name), override)


def citation_named(name: str, judgment: JudgeRunView) -> Citation | None:
    """Find a citation by its judgment's id, its criterion or `tag.NAME`, and its index."""
    for criterion, score in judgment.given().items():
        for index, citation in enumerate(score.evidence):
            if name == f"{judgment.id}/{criterion}/{index}":
                return citation
    return None
