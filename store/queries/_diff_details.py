"""What explains a diff: the flipped verdicts, the edited files, and who did what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff
from functools import cache

from openeval.core.benchmark.criteria import category_key
from openeval.core.benchmark.definition import Definition, source_files
from openeval.core.codec import ReadBlob
from openeval.core.events import payloads as events
from openeval.core.events.slots import IMPORTED, RECORDING, Slot, SlotKey
from openeval.core.judging.judgment import JudgeDetail
from openeval.core.scoring.attribution import Choices, DiffState
from openeval.core.scoring.diff import Action, FileChange, Flip, FlipSide, Side
from openeval.store.db import schema as tables
from openeval.store.ledger.reader import Reader

_LONGEST_COMPARED = 1 << 20
_DEEDS = {
    events.DefinitionAdopted.TYPE: "adopted",
    events.ScoreOverridden.TYPE: "overrode",
    events.ModelsChanged.TYPE: "models",
    events.SelectionChanged.TYPE: "",
}


@dataclass(frozen=True)
class DiffPoint:
    reader: Reader
    run: str
    at: int
    label: str = ""

    @property
    def side(self) -> Side:
        return Side(self.run, self.at, self.reader.head(self.at).hash, self.label)


def story(first: DiffPoint, last: DiffPoint, keys: set[SlotKey]) -> tuple[Choices, list[Action]]:
    """Follow one run's log from one position to a later one."""
    reader, log = first.reader, tables.events.c
    slots, parts = reader.slots(first.run, keys, first.at), set[tuple[SlotKey, str]]()
    actions: dict[str, Action] = {}
    reverted = False
    between = (log.position > first.at, log.position <= last.at, log.run == first.run)
    for event in reader.events(*between, log.type.in_(_DEEDS)):
        payload = event.payload
        deed = getattr(payload, "cause", _DEEDS[event.type])
        if (action := actions.get(event.operation)) is None:
            reason = reader.text(getattr(payload, "reason", None))
            action = Action(event.operation, event.position, 0, event.actor, event.time, [], reason)
        did = list(dict.fromkeys([*action.did, deed]))
        actions[event.operation] = replace(action, last=event.position, did=did)
        if isinstance(payload, events.DefinitionAdopted):
            reverted = payload.cause == "reverted"
        elif isinstance(payload, events.SelectionChanged):
            for key, slot in payload.outcomes():
                if key in keys:
                    _note_choices(
                        parts, key, slots.get(key, Slot(active=False)), slot, payload.cause
                    )
                    slots[key] = slot
    return Choices(parts, reverted), list(actions.values())


def _note_choices(
    parts: set[tuple[SlotKey, str]], key: SlotKey, old: Slot, new: Slot, cause: str
) -> None:
    by_hand = cause in ("selected", "reverted")
    changed = {
        j: by_hand
        for j in {**old.judgments, **new.judgments}
        if old.judgments.get(j) != new.judgments.get(j)
    }
    if (old.eval_run, old.active) != (new.eval_run, new.active):
        # Undoing a prompt's edit brings an earlier recording back. That is no new one.
        changed[RECORDING] = by_hand or (
            cause == "adopted" and old.active and new.active and bool(new.eval_run)
        )
    for part, chosen in changed.items():
        (parts.add if chosen else parts.discard)((key, part))


def flips(
    places: Sequence[DiffPoint],
    sides: Sequence[DiffState],
    causes: Mapping[SlotKey, Mapping[str, str]],
    categories: Sequence[str],
) -> list[Flip]:
    wanted = frozenset(map(category_key, categories))
    found = []
    for key in sorted(causes):
        old = _verdicts(sides[0], key)
        new = _verdicts(sides[1], key) if old else {}
        for criterion in (
            name for name in new if name in old and old[name][1].value != new[name][1].value
        ):
            definition = sides[1].definition
            declared = definition.criteria(definition.lineage(key.eval)) if wanted else ()
            if not wanted or any(c.id == criterion and c.in_any(wanted) for c in declared):
                (was, before), (now, after) = old[criterion], new[criterion]
                parts = (RECORDING, now, was) if was and now else (RECORDING,)
                cause = next(
                    (causes[key][part] for part in parts if part in causes[key]), "override"
                )
                found.append(Flip(*key, criterion, cause, before, after))
    reasons = [
        _reasons(place, side, [(getattr(flip, name), flip.criterion) for flip in found])
        for place, side, name in zip(places, sides, ("before", "after"), strict=True)
    ]
    return [replace(f, before=old, after=new) for f, old, new in zip(found, *reasons, strict=True)]


def _verdicts(side: DiffState, key: SlotKey) -> dict[str, tuple[str | None, FlipSide]]:
    """Each criterion's verdict in force, with its judge, still without its reason."""
    slot, counted = side.slot(key), side.definition.imported_scores
    verdicts: dict[str, tuple[str | None, FlipSide]] = {}
    for judge in sorted(slot.judgments, key=lambda name: name != IMPORTED):
        run = side.judge_runs[slot.judgments[judge]]
        for criterion, value in run.scores.items():
            if judge != IMPORTED or (
                counted if isinstance(counted, bool) else criterion in counted
            ):
                verdicts[criterion] = judge, FlipSide(value, "", run.eval_run, run.id)
    for criterion, value in side.overrides.get(slot.eval_run or "", {}).items():
        verdicts[criterion] = None, FlipSide(value, "", slot.eval_run or "", None)
    return verdicts


def _reasons(
    place: DiffPoint, side: DiffState, verdicts: list[tuple[FlipSide, str]]
) -> list[FlipSide]:
    reader = place.reader
    details = {v.judge_run: side.judge_runs[v.judge_run].detail for v, _ in verdicts if v.judge_run}
    blobs = reader.blobs.many(filter(None, details.values()))
    scores = cache(
        lambda address: JudgeDetail.decode(blobs[address]).judgment.scores if address else {}
    )
    overrides = reader.overrides(
        place.run, {v.eval_run for v, _ in verdicts if not v.judge_run}, place.at
    )

    def reason(verdict: FlipSide, criterion: str) -> str:
        if verdict.judge_run:
            score = scores(details[verdict.judge_run]).get(criterion)
            return str(score.reason) if score else ""
        event = reader.event(overrides[verdict.eval_run][criterion][1])
        return reader.text(getattr(event.payload, "reason", None)) or ""

    return [replace(verdict, reason=reason(verdict, criterion)) for verdict, criterion in verdicts]


def file_changes(old: Definition, new: Definition, read_blob: ReadBlob) -> list[FileChange]:
    if old == new:
        return []
    before, after = source_files(old, read_blob), source_files(new, read_blob)
    changes = []
    for path in sorted(before.keys() | after.keys()):
        if before.get(path) != after.get(path):
            texts = [read_blob(side[path]) if path in side else b"" for side in (before, after)]
            if any(b"\0" in text or len(text) > _LONGEST_COMPARED for text in texts):
                changes.append(
                    FileChange(path, "The file changed. It is too long to compare, or is not text.")
                )
                continue
            first, second = (text.decode("utf-8", "replace").splitlines() for text in texts)
            if lines := list(unified_diff(first, second, f"a/{path}", f"b/{path}", lineterm="")):
                changes.append(FileChange(path, "\n".join(lines)))
    return changes
