"""Keeps overrides in step with the corrections that people made at a source."""

from collections.abc import Mapping
from dataclasses import replace

from openeval.core.events.ids import derived_id
from openeval.core.events.payloads import ScoreOverridden
from openeval.store.importing.drafts import Edit
from openeval.store.ledger.reader import with_author
from openeval.store.ledger.writer import Writer

_PREFIX = "edit"


def follow_edits(
    writer: Writer, run: str, eval_run: str, edits: Mapping[str, Edit], lifts: bool
) -> int:
    """Set an override for each edit, and count those that were set.

    With `lifts`, lift those whose edits have gone. What a person has since decided here stands.
    """
    last: dict[str, tuple[ScoreOverridden, bool]] = {}
    for state in reversed(writer.timeline(run, "override").history(eval_run)):
        event = writer.event(state.since)
        assert isinstance(event.payload, ScoreOverridden)
        last[event.payload.criterion] = event.payload, (event.key or "").startswith(_PREFIX)
    for criterion, (override, is_edit) in last.items():
        if lifts and is_edit and not override.lifted and criterion not in edits:
            key = derived_id(_PREFIX, writer.head().hash)
            writer.append(run, ScoreOverridden(eval_run, criterion, lifted=True), key=key)
    done = 0
    for criterion, edit in edits.items():
        wanted = ScoreOverridden(eval_run, criterion, edit.value, reason=edit.reason)
        key = derived_id(_PREFIX, eval_run, criterion, edit.value, edit.digest)
        if writer.keyed(key):
            override, is_edit = last.get(criterion, (wanted, False))
            if not is_edit or (override.value, override.lifted) == (edit.value, False):
                continue
            key = derived_id(_PREFIX, writer.head().hash)
        writer.append(run, wanted, key=key)
        done += 1
    return done


def carry_overrides(writer: Writer, run: str, old: str, new: str) -> None:
    """Give an eval run the overrides that people here have set on another."""
    for override in _set_here(writer, run, old).values():
        writer.append(run, replace(override, eval_run=new))


def mirror_overrides(writer: Writer, run: str, old: str, new: str) -> None:
    """Carry overrides to an eval run, and lift those that it had when it last counted."""
    for criterion in sorted(
        _set_here(writer, run, new).keys() - _set_here(writer, run, old).keys()
    ):
        writer.append(run, ScoreOverridden(new, criterion, lifted=True))
    carry_overrides(writer, run, old, new)


def _set_here(writer: Writer, run: str, eval_run: str) -> dict[str, ScoreOverridden]:
    found = {}
    for criterion, (_, position) in writer.overrides(run, [eval_run]).get(eval_run, {}).items():
        event = writer.event(position)
        if not (event.key or "").startswith(_PREFIX):
            found[criterion] = with_author(event)
    return found
