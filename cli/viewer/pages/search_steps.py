"""Leads from one hit of Search to the next or the previous. It scans only when asked."""

from itertools import takewhile

from starlette.responses import RedirectResponse, Response

from openeval.cli.viewer.pages.eval_run import load
from openeval.cli.viewer.pages.search import scanner
from openeval.cli.viewer.visit import Later, Visit
from openeval.store.queries.scanning import Hit, Scan

_FIRST_STRIDE = 1000


def step(visit: Visit) -> Later:
    """Open the hit that `key` leads to, on the same `tab`. At an end, stay and say which it is."""
    url, run = visit.url, load(visit, visit.url.get("id"))
    scan_in, key, tab = scanner(visit, url.having(**url.search)), url.get("key"), url.get("tab")
    path = f"/run/{tab}" if tab.isalpha() else "/run"

    def go() -> Response:
        with visit.session.ledger.read() as reader:
            hit = (_before if key == "p" else _after)(scan_in(reader), run.position)
        place = {"id": hit.run.id} if hit else {"id": run.id, "end": key}
        return RedirectResponse(url.to(path, **place, **({} if tab else url.search)), 303)

    return go


def _after(scan: Scan, position: int) -> Hit | None:
    return next((each.hit for each in scan.steps(position) if each.hit), None)


def _before(scan: Scan, position: int) -> Hit | None:
    """A scan only goes forward, so this looks back in strides that grow."""
    stride, found = _FIRST_STRIDE, None
    while position > 1 and not found:
        start = max(0, position - stride)
        for each in takewhile(lambda each: each.position < position, scan.steps(start)):  # noqa: B023
            found = each.hit or found
        position, stride = start + 1, stride * 2
    return found
