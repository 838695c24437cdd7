"""The verifications of an eval run, the one that a citation names, and their artifacts."""

from typing import NamedTuple

from starlette.responses import Response

from openeval.cli.viewer.pages.eval_run import citation_named, load, render_tab
from openeval.cli.viewer.pages.judgments import side_of
from openeval.cli.viewer.stored_files import stored_file
from openeval.cli.viewer.visit import Visit
from openeval.core.recording.citations import Citation
from openeval.store.queries.judgment_details import Artifact, ReceiptView, receipts


class Cited(NamedTuple):
    """A receipt that a score rests on."""

    receipt: ReceiptView
    quote: str | None
    place: str | Artifact | None
    """What holds the quote: the name of an output, an artifact or a command's line."""


def of_run(visit: Visit) -> Response:
    """Show the receipts of the cited judgment, and of each judge's selected or else last one."""
    run, wanted = load(visit, visit.url.get("id")), visit.url.get("cite")
    ranked = sorted(run.judgments, key=lambda j: (wanted.startswith(f"{j.id}/"), j.selected))
    chosen = {each.judge: each for each in ranked if each.verifications}
    verified = [(each, receipts(visit.reader, each)) for each in chosen.values()]
    cited = (
        _located(visit, receipt, citation)
        for judgment, found in verified
        if (citation := citation_named(wanted, judgment)) and citation.kind == "verification"
        for receipt in found
        if receipt.id == citation.id
    )
    return render_tab(visit, run, "receipts.html", verified=verified, cited=next(cited, None))


def artifact(visit: Visit) -> Response:
    """One file that a verification kept."""
    url, judgment = visit.url, side_of(visit, visit.url.get("id")).judgment
    kept = {
        (receipt, file): each
        for receipt, found in enumerate(receipts(visit.reader, judgment))
        for file, each in enumerate(found.artifacts)
    }
    asked = kept.get((url.number("receipt", 0), url.number("file", 0)), Artifact("", None, None))
    return stored_file(visit, asked.path, asked.address)


def _located(visit: Visit, receipt: ReceiptView, citation: Citation) -> Cited:
    """A citation of a receipt stores no span. What its `path` names is searched first."""
    if not (quote := citation.quote):
        return Cited(receipt, None, None)
    texts: dict[str | Artifact, str] = dict(receipt.outputs.items())
    texts |= {each: each.text(visit.reader) or "" for each in receipt.artifacts}
    texts |= {each.line: each.line for each in receipt.commands}
    places = [place for place, text in texts.items() if quote in text]
    places.sort(key=lambda place: getattr(place, "path", place) != citation.path)
    return Cited(receipt, quote, next(iter(places), None))
