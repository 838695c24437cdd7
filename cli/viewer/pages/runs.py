"""The benchmark runs of the store, by name and suite."""

from itertools import groupby
from pathlib import PurePath
from typing import NamedTuple

from starlette.responses import Response

from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.visit import Visit
from openeval.core.benchmark.model_names import shown_names
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.models.cost import Cost
from openeval.core.scoring.statistics.totals import ModelTotal
from openeval.store.live.subjects import Subjects
from openeval.store.queries.runs import spend


class Row(NamedTuple):
    """What tells one benchmark run from the others."""

    run: BenchmarkRun
    files: list[str]
    """The names of those that it imported."""
    evals: int
    models: list[tuple[str, ModelTotal]]
    """Each with its shown name, best first."""
    spent: Cost


def runs(visit: Visit) -> Response:
    """The search reads names, suites, ids and models."""
    words, found = visit.url.get("q").casefold().split(), []
    for run in reversed(visit.reader.runs()):
        name, suite = visit.cache.title(visit.reader, run)
        models = (model for entry in visit.operations.entries(run.id) for model in entry.models)
        text = " ".join([name, suite, run.id, run.alias or "", *models]).casefold()
        if all(word in text for word in words):
            found.append(((name, suite), run))
    page = Page.of(sorted(found, key=lambda each: each[0]), visit.url.number("page"), 10)
    groups = [
        (title, [_row(visit, run) for _, run in members])
        for title, members in groupby(page.items, key=lambda each: each[0])
    ]
    return visit.render("runs.html", page=page, groups=groups)


def _row(visit: Visit, run: BenchmarkRun) -> Row:
    reader, entries = visit.reader, list(visit.operations.entries(run.id))
    # At its last event, so that work on another run does not have it scored again.
    scores = visit.cache.scores.at(reader, run.id, max(entry.last for entry in entries))
    names = shown_names(scores.definition, scores.names)
    paths = (path for entry in entries for path in Subjects(reader, entry).files)
    return Row(
        run,
        [] if visit.url.private else list(dict.fromkeys(PurePath(path).name for path in paths)),
        len(scores.evals),
        [(names.get(each.model, each.model), each) for each in scores.card().models],
        Cost.total(spend(reader, run).values()),
    )
