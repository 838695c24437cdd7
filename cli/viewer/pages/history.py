"""Scores over time, and what moved them between two points."""

from dataclasses import replace

from starlette.responses import Response

from openeval.cli.viewer.formats import CHART_WIDTHS
from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.stored_files import stored_file
from openeval.cli.viewer.visit import Later, Visit
from openeval.core.benchmark.definition import source_files
from openeval.core.codec import Address
from openeval.core.reporting.charts import Moment, history_chart
from openeval.core.scoring.aggregate import ModelScore
from openeval.core.scoring.diff import CAUSES, Diff
from openeval.store.live.history import sampled
from openeval.store.live.subjects import Subjects


def history(visit: Visit) -> Response:
    def named(score: ModelScore) -> ModelScore:
        return replace(score, model=visit.name(score.model))

    moments = [
        Moment(step.position, step.entry.ended_at, totals, step.label)
        for step in sampled(visit.steps)
        if (totals := [named(each) for each in visit.scores_at(step.position).totals])
    ]
    current = visit.at if visit.past else None
    charts = {
        name: history_chart(
            moments, "auto", current, lambda at: visit.url.changed(as_of=at), width=width
        )
        for name, width in CHART_WIDTHS.items()
        if moments
    }
    page = Page.of(visit.steps[::-1], visit.url.number("page"), 30)
    entries = (step.entry for step in page.items)
    subjects = {entry.first: Subjects(visit.reader, entry) for entry in entries}
    newest = visit.operations.newest_work(visit.run.id, visit.operations.head.position)
    at_work = newest if visit.running else None
    return visit.render(
        "history.html",
        charts=charts,
        charted=len(sampled(visit.steps)),
        page=page,
        about=subjects,
        at_work=at_work,
    )


def changes(visit: Visit) -> Response:
    """The totals come at once. Their causes take longer, and follow."""
    before, after = _points(visit)
    old, new = ({s.model: s for s in visit.scores_at(at).totals} for at in (before, after))
    return visit.render("changes.html", before=before, after=after, old=old, new=new)


def causes(visit: Visit) -> Response | Later:
    before, after = _points(visit)
    # The diff refuses a category that neither side has.
    known = {c.key for at in (before, after) for c in visit.scores_at(at).categories}
    categories = [key for key in visit.categories if key in known]
    if visit.categories and not categories:
        return visit.render("causes.html", diff=None)
    ledger, run = visit.session.ledger, visit.run.id
    _ = visit.display_names  # They are read now, since the rest runs outside the transaction.
    files = {at: _files(visit, at) for at in (before, after)}
    return lambda: _causes(visit, visit.cache.diff(ledger, run, before, after, categories), files)


def edited_file(visit: Visit) -> Response:
    """One of the benchmark's files, whole, as it was at a position."""
    path = visit.url.get("path")
    return stored_file(visit, path, _files(visit, visit.position(visit.url.get("at"))).get(path))


def _files(visit: Visit, at: int) -> dict[str, Address]:
    return source_files(visit.reader.definition(visit.run.id, at), visit.reader.blob)


def _causes(visit: Visit, diff: Diff, files: dict[int, dict[str, Address]]) -> Response:
    shown = {each.model: each for each in diff.models if visit.shows(each.model)}
    flips = [each for each in diff.flips if each.model in shown]
    return visit.render(
        "causes.html",
        diff=diff,
        models=[each for each in shown.values() if each.before and each.after and each.parts],
        labels=CAUSES,
        files=files,
        edits=Page.of(diff.files, visit.url.number("edits"), 20),
        actions=Page.of(diff.actions[::-1], visit.url.number("actions"), 30),
        page=Page.of(flips, visit.url.number("page"), 25),
    )


def _points(visit: Visit) -> tuple[int, int]:
    """Return the two positions to compare.

    By default, the last step up to the point that the viewer shows.
    """
    url = visit.url
    after = visit.position(url.get("to")) if url.get("to") else visit.at
    if url.get("from"):
        return visit.position(url.get("from"), since=True), after
    return max((step.before for step in visit.steps if step.before < after), default=0), after
