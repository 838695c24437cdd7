"""An eval run's messages and tool calls, and the passage that a citation or a search names."""

from starlette.responses import PlainTextResponse, Response

from openeval.cli.viewer.pages.eval_run import citation_named, load, render_tab
from openeval.cli.viewer.pages.search import in_trace
from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.passages import passage
from openeval.cli.viewer.visit import Visit
from openeval.core.errors import InputError
from openeval.core.recording.citations import Citation, cited_text
from openeval.core.recording.evidence import item_text
from openeval.core.recording.model import Message, ToolCall
from openeval.core.recording.reading import shown_items
from openeval.core.reporting.views import EvalRunView

_ITEMS_A_PAGE = 60


def trace(visit: Visit) -> Response:
    run = load(visit, visit.url.get("id"))
    recording = visit.recording(run.recording)
    items, response = shown_items(recording)
    number, index, cited = visit.url.number("page"), None, None
    if citation := _citation(visit, run):
        evidence = visit.evidence(citation.recording or run.recording)
        cited = passage(evidence, citation, visit.session.secrets())
        index = response if citation.kind == "response" else _index_of(citation, items)
        # A checkpoint may number its items in another way, and has an earlier response.
        is_checkpoint = citation.recording not in (None, run.recording)
        if index is not None and is_checkpoint and cited.quote not in item_text(items[index]):
            index = None
        number = number if index is None else index // _ITEMS_A_PAGE + 1
    finding = None if citation else in_trace(visit, run.id, items)
    if finding and finding.passage and not visit.url.get("page"):
        cited, index = finding.passage, finding.index
        number = 1 if index is None else index // _ITEMS_A_PAGE + 1
    return render_tab(
        visit,
        run,
        "trace.html",
        page=Page.of(items, number, _ITEMS_A_PAGE),
        response=response,
        citation=citation,
        cited=cited,
        cited_index=index,
        finding=finding,
    )


def whole_text(visit: Visit) -> Response:
    """One item of the trace, or the target of one citation, uncut."""
    visit.refuse_if_private()
    run = load(visit, visit.url.get("id"))
    if citation := _citation(visit, run):
        evidence = visit.evidence(citation.recording or run.recording)
        text = cited_text(citation, evidence)
    else:
        items, _ = shown_items(visit.recording(run.recording))
        if (index := visit.url.number("item", 0)) >= len(items):
            raise InputError(f"The trace has {len(items)} items.")
        text = item_text(items[index])
    return PlainTextResponse(text.encode(errors="backslashreplace"))


def _index_of(citation: Citation, items: list[Message | ToolCall]) -> int | None:
    named = (citation.kind, citation.id)
    return next((n for n, item in enumerate(items) if (item.kind, item.id) == named), None)


def _citation(visit: Visit, run: EvalRunView) -> Citation | None:
    """Return the citation that `cite` names, if it points into the recording."""
    named = filter(None, (citation_named(visit.url.get("cite"), each) for each in run.judgments))
    return next((each for each in named if each.kind not in ("recording", "verification")), None)
