"""The benchmark runs of the store, by name and suite."""

from itertools import groupby

from starlette.responses import Response

from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.visit import Visit


def runs(visit: Visit) -> Response:
    words, found = visit.url.get("q").casefold().split(), []
    for run in reversed(visit.reader.runs()):
        name, suite = visit.cache.title(visit.reader, run)
        text = " ".join([name, suite, run.id, run.alias or ""]).casefold()
        if all(word in text for word in words):
            found.append(((name, suite), run))
    page = Page.of(sorted(found, key=lambda each: each[0]), visit.url.number("page"))
    groups = [
        (title, [run for _, run in members])
        for title, members in groupby(page.items, key=lambda each: each[0])
    ]
    return visit.render("runs.html", page=page, groups=groups)
