"""What a candidate did to its workspace."""

from collections import Counter
from typing import NamedTuple

from starlette.responses import Response

from openeval.cli.viewer.file_diffs import file_diff
from openeval.cli.viewer.pages.eval_run import load, render_tab
from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.visit import Visit


class Listed(NamedTuple):
    number: int
    """Names the file in links, since a path may hold what a URL cannot."""
    path: str
    change: str


def files(visit: Visit) -> Response:
    url = visit.url
    run = load(visit, url.get("id"))
    evidence = visit.evidence(run.recording)
    changes = evidence.workspace.changes()
    listed = [Listed(number, *each) for number, each in enumerate(changes.items())]
    wanted = url.get("q").casefold()
    found = [each for each in listed if wanted in each.path.casefold()]
    found.sort(key=lambda each: each.change == "unchanged")
    page = Page.of(found, url.number("page"), 20)
    number = url.number("file", page.items[0].number if page.items else len(listed))
    path = listed[number].path if number < len(listed) else None
    revisions = list(evidence.recording.workspace)
    return render_tab(
        visit,
        run,
        "files.html",
        page=page,
        counts=Counter(changes.values()),
        path=path,
        diff=path and file_diff(evidence.workspace, revisions, path),
    )
