"""A diff in the terminal."""

from collections.abc import Iterator

from openeval.cli.terminal import (
    credit,
    first,
    indented,
    moment,
    say,
    say_json,
    shortened,
    table,
    wrapped,
)
from openeval.core.scoring.diff import CAUSES, Diff, Side
from openeval.core.text import count
from openeval.store.commands._change import Change

MOST_FLIPS, _MOST_ACTIONS, _MOST_FILE_LINES = 20, 10, 60
_MOST_TAGS, _LONGEST_REASON = 40, 300


def print_change(change: Change, as_json: bool) -> None:
    if as_json:
        say_json(change)
    elif change.events:
        say(*diff_lines(change.diff))
    else:
        say("That is already so. Nothing was changed.")


def diff_lines(diff: Diff, full: bool = False) -> Iterator[str]:
    yield from table(diff.totals_table(), right=(1, 2, 3))
    if diff.remarks:
        yield from ("", wrapped(" ".join(diff.remarks)))
    yield from detail_lines(diff, full)


def detail_lines(diff: Diff, full: bool = False) -> Iterator[str]:
    whole = "--json" if diff.after.label == "preview" else "`openeval diff --full`"
    if diff.weights:
        changes = [f"  {each}" for each in diff.weights]
        yield from ("", "Weights", *(changes if full else first(changes, MOST_FLIPS)))
    if diff.tags:
        rows = list(table(diff.tags_table()[: None if full else _MOST_TAGS + 1], right=(3, 4, 5)))
        yield from ("", diff.tags_title, *rows)
        if not full and (more := len(diff.tags) - _MOST_TAGS) > 0:
            yield f"… and {more:,} more; {whole} lists them"
    if diff.flips:
        yield from ("", count(len(diff.flips), "flipped verdict"))
    for flip in diff.flips if full else diff.flips[:MOST_FLIPS]:
        model = diff.name(flip.model)
        yield f"  {flip.eval}, {model}, repetition {flip.repetition}: {flip.label}"
        values = f"{credit(flip.before.value)} → {credit(flip.after.value)}"
        yield f"    {values}, {CAUSES[flip.cause]}, {flip.after.eval_run}"
        for when, reason in (("was", flip.before.reason), ("now", flip.after.reason)):
            if reason:
                shown = reason if full else shortened(reason, _LONGEST_REASON, whole)
                yield indented(f"{when}: {shown}")
    if not full and len(diff.flips) > MOST_FLIPS:
        yield f"  … and {len(diff.flips) - MOST_FLIPS:,} more; {whole} lists them"
    lines = [line for file in diff.files for line in ("", *file.diff.split("\n"))]
    yield from lines if full else lines[:_MOST_FILE_LINES]
    if not full and len(lines) > _MOST_FILE_LINES:
        yield f"… and {len(lines) - _MOST_FILE_LINES:,} more lines in {whole}"
    yield ""
    if not full and len(diff.actions) > _MOST_ACTIONS:
        earlier = count(len(diff.actions) - _MOST_ACTIONS, "earlier change")
        yield f"… {earlier} in {whole}"
    for action in diff.actions if full else diff.actions[-_MOST_ACTIONS:]:
        span = str(action.first) if action.first == action.last else f"{action.first}–{action.last}"
        reason = f": {action.reason}" if action.reason else ""
        yield f"{span} {moment(action.time)} {action.actor} {', '.join(action.did)}{reason}"
    yield from (_side("From", diff.before), _side("To", diff.after))


def _side(word: str, side: Side) -> str:
    label = f" ({side.label})" if side.label else ""
    return f"{word} position {side.position}{label}, head {side.head[:32]}"
