"""Finds passages in messages, tool calls and judges' reasons."""

from collections.abc import Generator
from dataclasses import dataclass, field

from openeval.core.errors import InputError
from openeval.core.searching.passages import Found
from openeval.core.searching.query import Query, query_of
from openeval.core.slicing.filters import Where, parse_filter
from openeval.store.queries._lookup import Point, results_position
from openeval.store.queries.matching import matching_runs
from openeval.store.queries.scanning import Hit, Scan
from openeval.store.session import Session

_CONTEXT = 80
_LONGEST_QUOTE = 1000


@dataclass
class SearchMatch:
    """One passage that a search found."""

    eval_run: str
    eval: str
    model: str
    repetition: int
    selected: bool
    """Whether the eval run counts."""
    item: str
    """The id of the message or tool call, or of the judge run that gave the reason."""
    part: str
    """A message's role; `tool name`, `tool input`, `tool error` or `tool output`; or `reason`."""
    criterion: str | None
    """The criterion or tag that a reason is for."""
    text: str
    """The match, with some of the text on each side. An ellipsis marks a cut."""
    span: tuple[int, int]
    """Where the match is in `text`."""


@dataclass
class SearchResult:
    """The passages that a search found, in the order in which their runs were recorded."""

    matches: list[SearchMatch] = field(default_factory=list)
    passages: int = 0
    eval_runs: int = 0
    """How many eval runs those passages are in."""
    searched: int = 0
    """How many eval runs were searched."""
    more: bool = False
    """Whether `limit` left passages out. The counts are then of what came before it."""
    where: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the filter left out."""


def search(
    session: Session,
    text: str,
    *,
    regex: bool = False,
    where: Where = (),
    as_of: Point | None = None,
    all: bool = False,
    limit: int | None = None,
) -> SearchResult:
    """Find a text in messages, tool calls and judges' reasons, whatever its letter case.

    It searches the eval runs and judgments that count, or with `all` the others too. Raises
    `InputError` for an empty text, and for a regular expression that is invalid or too slow.
    """
    result, query = SearchResult(), query_of(text, regex, session.secrets())
    for some in stream_matches(session, query, result, where, as_of, all, limit):
        result.matches += some
    return result


def stream_matches(
    session: Session,
    query: Query,
    result: SearchResult,
    where: Where,
    as_of: Point | None,
    everything: bool,
    limit: int | None,
) -> Generator[list[SearchMatch], None, None]:
    """Yield each searched eval run's matches, which may be none, and keep `result`'s counts."""
    if limit is not None and limit < 1:
        raise InputError("The limit must be at least 1.")
    with session.ledger.read() as reader:
        run = session.require_run(reader)
        at, among = results_position(reader, run.id, as_of), None
        if parse_filter(where):
            kept = matching_runs(reader, run, at, where, selected=not everything)
            result.where, result.notes, among = kept.where, kept.remarks, set(kept.eval_runs)
        for _, hit in Scan(reader, run, at, query, everything, among).steps():
            matches = matches_of(hit) if hit else []
            if limit and result.passages + len(matches) > limit:
                matches, result.more = matches[: limit - result.passages], True
            result.searched += 1
            result.passages += len(matches)
            result.eval_runs += bool(matches)
            yield matches
            if result.more:
                return


def matches_of(hit: Hit) -> list[SearchMatch]:
    """Return an eval run's passages: those of its trace, then those of its reasons."""
    run = hit.run
    of_run = (run.id, run.eval, run.model, run.repetition, hit.selected)
    return [
        *[SearchMatch(*of_run, f.item, f.part, None, *_excerpt(f)) for f in hit.trace],
        *[SearchMatch(*of_run, j.id, f.part, f.item, *_excerpt(f)) for j, f in hit.reasons],
    ]


def _excerpt(found: Found) -> tuple[str, tuple[int, int]]:
    _, _, text, start, end = found
    if end - start > _LONGEST_QUOTE:
        end = start + _LONGEST_QUOTE
    after = "…" if end + _CONTEXT < len(text) else ""
    if start <= _CONTEXT:
        return text[: end + _CONTEXT] + after, (start, end)
    cut = f"…{text[start - _CONTEXT : end + _CONTEXT]}{after}"
    return cut, (_CONTEXT + 1, _CONTEXT + 1 + end - start)
