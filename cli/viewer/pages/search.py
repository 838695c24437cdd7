"""Passages that match a text: across the benchmark run, or in one eval run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from time import monotonic
from typing import Literal, NamedTuple

from starlette.responses import Response

from openeval.cli.viewer.passages import Passage, found_passage
from openeval.cli.viewer.templating import render
from openeval.cli.viewer.url import Url
from openeval.cli.viewer.visit import Later, Visit
from openeval.core.errors import InputError
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.recording.model import Message, ToolCall
from openeval.core.searching.query import Query, query_of
from openeval.store.ledger.reader import Reader
from openeval.store.queries.matching import MatchingRuns, matching_runs
from openeval.store.queries.scanning import Scan
from openeval.store.queries.search import SearchMatch, matches_of

_RUNS_A_PAGE = 25
_PASSAGES_A_RUN = 3
_STRETCH_S = 0.4
_FOUND = "<!--found-->"


class _Listed(NamedTuple):
    run: EvalRun
    matches: list[SearchMatch]
    total: int


@dataclass
class _Stretch:
    """As much of a scan as one request has time for. Its counts are of the whole page."""

    after: int
    runs: int
    passages: int
    hits: list[_Listed] = field(default_factory=list)
    ending: Literal["done", "full", "paused"] = "done"
    error: str = ""


@dataclass(frozen=True)
class Finding:
    """The search of one eval run, at one of its passages."""

    total: int = 0
    number: int = 0
    passage: Passage | None = None
    part: str = ""
    index: int | None = None
    """Of its item in the trace. A reason has a judgment and a criterion instead."""
    judgment: JudgeRun | None = None
    criterion: str = ""
    error: str = ""


def search(visit: Visit) -> Response | Later:
    """The page, with the first stretch of its scan. With `resume`, a later stretch alone."""
    if visit.url.private or not visit.url.get("q"):
        return visit.render("search.html")
    if visit.url.get("resume"):
        return _stretch(visit)
    try:
        among = _among(visit, visit.url)
    except InputError as error:
        stretch = _Stretch(0, 0, 0, error=str(error))
        found = visit.render("search_hits.html", stretch=stretch)
        return visit.render("search.html", 400, notes=(), found=bytes(found.body).decode())
    # The frame needs this request's turn, which the scan must not hold.
    frame = visit.render("search.html", notes=among.remarks if among else (), found=_FOUND)
    scan = _stretch(visit)

    def page() -> Response:
        found = scan()
        body = bytes(frame.body).replace(_FOUND.encode(), bytes(found.body))
        return Response(body, found.status_code, media_type="text/html")

    return page


def scanner(visit: Visit, url: Url) -> Callable[[Reader], Scan]:
    """Prepare the search that an address asks for, to be run after the visit's turn."""
    among, everything, shows = _among(visit, url), bool(url.get("all")), cache(visit.shows)
    ids = set(among.eval_runs) if among else None
    return lambda reader: Scan(
        reader, visit.run, visit.at, _query(visit, url), everything, ids, shows
    )


def _stretch(visit: Visit) -> Later:
    url, scan_in, names = visit.url, scanner(visit, visit.url), visit.display_names
    after = url.number("resume", url.number("after", 0))
    stretch = _Stretch(after, url.number("runs", 0), url.number("passages", 0))

    def scan() -> Response:
        try:
            with visit.session.ledger.read() as reader:
                _advance(stretch, scan_in(reader))
        except InputError as error:
            stretch.error = str(error)
        status = 400 if stretch.error and not url.get("resume") else 200
        return render("search_hits.html", status, url=url, stretch=stretch, names=names)

    return scan


def in_trace(visit: Visit, eval_run: str, items: Sequence[Message | ToolCall]) -> Finding | None:
    """Search one eval run, if the address asks for that. `match` numbers its passages from 1."""
    if visit.url.private or not visit.url.get("q"):
        return None
    try:
        query, record = _query(visit, visit.url), visit.reader.eval_runs([eval_run])[eval_run]
        scan = Scan(visit.reader, visit.run, visit.at, query, bool(visit.url.get("all")))
        if (hit := scan.one(record)) is None:
            return Finding()
        number = max(1, min(visit.url.number("match"), hit.passages))
        judgment, found = [*((None, each) for each in hit.trace), *hit.reasons][number - 1]
        at = (hit.passages, number, found_passage(query, found), found.part)
    except InputError as error:
        return Finding(error=str(error))
    if judgment:
        return Finding(*at, judgment=judgment, criterion=found.item)
    named = ("tool" if found.part.startswith("tool ") else "message", found.item)
    return Finding(*at, next(n for n, item in enumerate(items) if (item.kind, item.id) == named))


def _query(visit: Visit, url: Url) -> Query:
    return query_of(url.get("q"), bool(url.get("regex")), visit.session.secrets())


def _among(visit: Visit, url: Url) -> MatchingRuns | None:
    """Return the runs that `where` leaves, or None without one.

    The last filter's runs are kept, since each stretch of a scan needs them.
    """
    if not (where := visit.filter.meant()):
        return None
    kept, selected = visit.cache.searched_among, not url.get("all")
    if (key := (visit.run.id, visit.at, selected, *where)) not in kept:
        kept.clear()
        kept[key] = matching_runs(visit.reader, visit.run, visit.at, where, selected)
    return kept[key]


def _advance(stretch: _Stretch, scan: Scan) -> None:
    """Scan until time is up, or until a match is found that the page has no room for."""
    deadline = monotonic() + _STRETCH_S
    for position, hit in scan.steps(stretch.after):
        if hit and stretch.runs >= _RUNS_A_PAGE:
            stretch.ending = "full"
            return
        if hit:
            stretch.hits.append(_Listed(hit.run, matches_of(hit)[:_PASSAGES_A_RUN], hit.passages))
            stretch.runs += 1
            stretch.passages += hit.passages
        stretch.after = position
        if monotonic() > deadline:
            stretch.ending = "paused"
            return
