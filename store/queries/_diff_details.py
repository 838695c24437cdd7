"""What explains a diff: the flipped verdicts, the edited files, and who did what."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import unified_diff
from functools import cache
from itertools import chain, pairwise

from openeval.core.benchmark.definition import Definition, source_files
from openeval.core.chunking import chunked
from openeval.core.codec import ReadBlob, restore
from openeval.core.events import payloads as events
from openeval.core.events.slots import SlotKey
from openeval.core.judging.judgment import JudgeDetail
from openeval.core.scoring.diff import Action, ActionKind, FileChange, Flip, FlipSide, Side
from openeval.core.scoring.slot_changes import DiffState
from openeval.core.scoring.tag_counts import TagChange, tag_changes
from openeval.store.db import schema as tables
from openeval.store.ledger.reader import Reader, as_event
from openeval.store.queries.scores import override_at, override_values
from openeval.store.queries.tags import RunTags

BY_HAND = ("selected", "reverted")
_REASONS_AT_ONCE = 250
_LONGEST_COMPARED = 1 << 20
_MOST_STEPS = 5_000_000
_NOT_COMPARED = "The file changed. It is too long to compare, or is not text."
_WRITTEN = (".md", ".toml", ".py", ".ts", ".mts", ".js", ".mjs", ".sh")
"""Prompts, rubrics, settings and code. Any other file may hold cases or their answers."""
_ACTION_TYPES = [events.DefinitionAdopted.TYPE, events.SelectionChanged.TYPE]
_ACTION_TYPES += [events.ScoreOverridden.TYPE, events.ModelsChanged.TYPE]


class DiffPoint:
    """A benchmark run at a position, in this store or in a bundle."""

    def __init__(self, reader: Reader, run: str, at: int, label: str = "") -> None:
        self.reader, self.run, self.at = reader, run, at
        self.definition = reader.definition(run, at)
        self.side = Side(run, at, reader.head(at).hash, label)
        self.slots = reader.timeline(run, "slot")
        self.tallies = reader.timeline(run, "cell")
        self.overrides = override_values(reader.overrides(run, at=at))

    def shares_log(self, other: "DiffPoint") -> bool:
        """Tell whether two points are of one run in one store."""
        return self.reader is other.reader and self.run == other.run


@dataclass
class Span:
    """What one run's log says between two positions."""

    first: int = 0
    last: int = 0
    actions: list[Action] = field(default_factory=list)
    reverted: bool = False
    """Whether a revert was the last to set the definition."""
    choosing: dict[int, events.SelectionCause] = field(default_factory=dict)
    """The causes of the selections that may have chosen an existing result, by position."""


def read_span(reader: Reader, run: str, first: int, last: int) -> Span:
    """Follow one run's log to a later position, and return who did what."""
    span, actions, log = Span(first, last), dict[str, Action](), tables.events.c
    between = (log.position > first, log.position <= last, log.run == run)
    rows = chain.from_iterable(reader.pages(*between, log.type.in_(_ACTION_TYPES)))
    for event in map(as_event, rows):
        payload = event.payload
        kind: ActionKind = "overrode" if isinstance(payload, events.ScoreOverridden) else "models"
        if (action := actions.get(event.operation)) is None:
            reason = reader.text(getattr(payload, "reason", None))
            action = Action(event.operation, event.position, 0, event.actor, event.time, [], reason)
        did = list(dict.fromkeys([*action.did, getattr(payload, "cause", kind)]))
        actions[event.operation] = replace(action, last=event.position, did=did)
        if isinstance(payload, events.DefinitionAdopted):
            span.reverted = payload.cause == "reverted"
        elif isinstance(payload, events.SelectionChanged) and payload.cause in (
            *BY_HAND,
            "adopted",
        ):
            span.choosing[event.position] = payload.cause
    return replace(span, actions=list(actions.values()))


def moved_tags(places: Sequence[DiffPoint], among: Container[SlotKey] | None) -> list[TagChange]:
    """Compare the counts of tags' values at two points, in all slots or in some."""
    sides = (RunTags(each.reader, each.run, each.at, each.definition) for each in places)
    return tag_changes(*(tags.counts(among) for tags in sides))


def with_reasons(
    flips: Sequence[Flip], places: Sequence[DiffPoint], sides: Sequence[DiffState]
) -> Iterator[Flip]:
    """Add the judge's or the person's reason to both sides of each flip."""
    for some in chunked(flips, _REASONS_AT_ONCE):
        old = _reasons(places[0], sides[0], [each.before for each in some])
        new = _reasons(places[1], sides[1], [each.after for each in some])
        for flip in some:
            told = {
                "before": old(flip.before, flip.criterion),
                "after": new(flip.after, flip.criterion),
            }
            yield restore(Flip, vars(flip) | told)


def _reasons(
    place: DiffPoint, state: DiffState, sides: list[FlipSide]
) -> Callable[[FlipSide, str], FlipSide]:
    reader = place.reader
    details = {s.judge_run: state.judge_runs[s.judge_run].detail for s in sides if s.judge_run}
    blobs = reader.blobs.many(filter(None, details.values()))
    reasons = cache(lambda at: _stored_reasons(blobs[at]) if at else {})
    overridden = {each.eval_run for each in sides if not each.judge_run}
    overrides = reader.overrides(place.run, overridden, place.at)

    def with_reason(side: FlipSide, criterion: str) -> FlipSide:
        if side.judge_run:
            reason = reasons(details[side.judge_run]).get(criterion, "")
        else:
            override = override_at(reader, overrides[side.eval_run][criterion][1])
            reason = reader.text(override.reason) or ""
        if not reason:
            return side
        return FlipSide(side.value, reader.masked(reason), side.eval_run, side.judge_run)

    return with_reason


def _stored_reasons(detail: bytes) -> dict[str, str]:
    return {
        name: str(each.reason) for name, each in JudgeDetail.decode(detail).judgment.scores.items()
    }


def _steps(first: list[str], second: list[str]) -> int:
    """Estimate difflib's work: it may read every line again for each stretch that is unchanged."""
    breaks = (Counter(pairwise(first)) - Counter(pairwise(second))).total()
    return len(first) * min(breaks, (Counter(first) & Counter(second)).total())


def file_changes(old: Definition, new: Definition, read_blob: ReadBlob) -> list[FileChange]:
    """Compare the source files of two definitions."""
    if old == new:
        return []
    before, after = source_files(old, read_blob), source_files(new, read_blob)
    named = {folder.cases_file for side in (old, new) for folder in side.folders.values()}
    changes = []
    for path in sorted(before.keys() | after.keys()):
        if before.get(path) != after.get(path):
            texts = [read_blob(side[path]) if path in side else b"" for side in (before, after)]
            if any(b"\0" in text or len(text) > _LONGEST_COMPARED for text in texts):
                changes.append(FileChange(path, _NOT_COMPARED))
                continue
            first, second = (text.decode("utf-8", "replace").splitlines() for text in texts)
            if _steps(first, second) > _MOST_STEPS:
                changes.append(FileChange(path, _NOT_COMPARED))
            elif lines := list(unified_diff(first, second, f"a/{path}", f"b/{path}", lineterm="")):
                is_data = path in named or not path.lower().endswith(_WRITTEN)
                changes.append(FileChange(path, "\n".join(lines), is_data))
    return changes
