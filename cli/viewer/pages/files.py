"""What a candidate did to its workspace."""

from collections import Counter
from typing import NamedTuple

from starlette.responses import Response

from openeval.cli.viewer.commits import commits
from openeval.cli.viewer.file_diffs import file_diff
from openeval.cli.viewer.pages.eval_run import load, render_tab
from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.stored_files import stored_file
from openeval.cli.viewer.visit import Visit
from openeval.core.recording.evidence import Evidence
from openeval.core.recording.workspace import FileChange, FileEntry, is_gits_own


class Listed(NamedTuple):
    """A file of the workspace."""

    number: int
    """Names the file in links, since a path may hold what a URL cannot."""
    path: str
    change: FileChange


def files(visit: Visit) -> Response:
    """List the work first, then what is unchanged, and git's own files only if asked."""
    url = visit.url
    run = load(visit, url.get("id"))
    evidence = visit.evidence(run.recording)
    listed = _listed(evidence)
    wanted = url.get("q").casefold()
    found = [each for each in listed if wanted in each.path.casefold()]
    if not wanted:
        found = [each for each in found if not is_gits_own(each.path)]
    found.sort(key=lambda each: (is_gits_own(each.path), each.change == "unchanged"))
    page = Page.of(found, url.number("page"), 20)
    number = url.number("file", page.items[0].number if page.items else len(listed))
    shown = listed[number] if number < len(listed) else None
    versions = _versions(evidence, shown.path) if shown else {}
    sides = list(versions.values())
    return render_tab(
        visit,
        run,
        "files.html",
        page=page,
        counts=Counter(each.change for each in listed if not is_gits_own(each.path)),
        gits_own=sum(is_gits_own(each.path) for each in listed),
        commits=list(commits(evidence.workspace)),
        shown=shown,
        kept=[revision for revision, entry in versions.items() if entry and entry.sha256],
        diff=shown and file_diff(visit.reader.blob, sides[0], sides[-1]),
    )


def whole_file(visit: Visit) -> Response:
    """One revision of a workspace's file."""
    evidence = visit.evidence(load(visit, visit.url.get("id")).recording)
    paths = {each.number: each.path for each in _listed(evidence)}
    path = paths.get(visit.url.number("file", -1), "")
    entry = _versions(evidence, path).get(visit.url.get("revision"))
    return stored_file(visit, path, entry.sha256 if entry else None)


def _listed(evidence: Evidence) -> list[Listed]:
    return [Listed(n, *each) for n, each in enumerate(evidence.workspace.changes().items())]


def _versions(evidence: Evidence, path: str) -> dict[str, FileEntry | None]:
    """A path's entry in each revision that was captured, the earlier first."""
    captured = (each for each in ("initial", "final") if each in evidence.recording.workspace)
    return {revision: evidence.workspace.entries(revision).get(path) for revision in captured}
