"""Which of several runs for one slot is selected.

No choice depends on a score, a file's time or the order of import.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import SlotKey
from openeval.core.recording.model import Item, Recording, ToolCall
from openeval.store.importing.logs import Cell, Claim, Log
from openeval.store.ledger.reader import Reader

SESSION = "session"
"""The key of `Recording.origin` that names the session."""


class Bid(NamedTuple):
    """A claim, and the log that makes it."""

    log: Log
    claim: Claim


Bids: TypeAlias = dict[SlotKey, list[Bid]]


def superseded(
    logs: Mapping[str, Log], claims: Mapping[str, Sequence[Claim]]
) -> set[tuple[str, Claim]]:
    """Return the claims, each with its log's id, to evals and models that a later source ran anew.

    A source without the first repetition continues the others, and takes no part.
    """
    dated = [
        (id, claim, claim.started_at)
        for id, own in claims.items()
        for claim in own
        if claim.kind == "numbered" and claim.started_at
    ]
    starts = defaultdict[Cell, dict[str, int]](dict)
    for id, claim, started_at in dated:
        if claim.key.repetition == 1 and claim.state != "lost":
            starts[claim.key[:2]][id] = started_at
    # What a listed log has lost to its own next version waits for `keep` or `drop`.
    return {
        (id, claim)
        for id, claim, started_at in dated
        if id in (rivals := starts[claim.key[:2]])
        and max(rivals.values()) > (rivals[id] if logs[id].listed else started_at)
    }


def bids_of(logs: Mapping[str, Log], claims: Mapping[str, Sequence[Claim]]) -> Bids:
    """Return the bids for each slot.

    A superseded claim bids only beside one that stands, to which it then loses.
    """
    bids: Bids = {}
    beaten = superseded(logs, claims)
    for id, log in logs.items():
        for claim in claims.get(id, ()):
            bids.setdefault(claim.key, []).append(Bid(log, claim))
    return {
        key: each
        for key, each in bids.items()
        if not beaten or any((bid.log.id, bid.claim) not in beaten for bid in each)
    }


def clash(key: SlotKey, kept: str | None, other: str | None) -> str:
    """Say which of two eval runs has a slot."""
    return f"{key}: {kept} is selected over {other}"


def winners(reader: Reader, bids: Sequence[Bid]) -> Sequence[Bid]:
    """Return the bid that gets a slot, or else those between which nothing can decide."""
    if len(bids) < 2:
        return bids
    bids = [bid for bid in bids if bid.claim.state != "lost"] or bids[:1]
    if rivals := _other_questions(reader, bids):
        return rivals
    sessions = [bid for bid in bids if bid.claim.kind == "session"]
    if len(sessions) > 1:
        runs = reader.eval_runs(bid.claim.eval_run or "" for bid in sessions)
        outgrown = {a for a in runs for b in runs if a != b and outgrows(reader, runs[b], runs[a])}
        bids = [bid for bid in bids if bid.claim.eval_run not in outgrown]
    if all(bid.claim.started_at for bid in bids):
        latest = max(bid.claim.started_at or 0 for bid in bids)
        bids = [bid for bid in bids if bid.claim.started_at == latest]
        # These are copies of one source, and some were made before it got this far.
        bids = [bid for bid in bids if bid.claim.eval_run] or bids
    if len({bid.claim.eval_run for bid in bids}) == 1:
        bids = [bid for bid in bids if bid.claim.judgment] or bids
    bids = [b for b in bids if b.claim.state == "present" and not b.log.deleted] or bids
    bids = sorted(bids, key=lambda bid: bid.log.path)
    bids = list({(bid.claim.eval_run, bid.claim.judgment): bid for bid in bids}.values())
    if len(bids) > 1 and _are_copies(reader, bids):
        return [next((bid for bid in bids if bid.claim.judgment), bids[0])]
    return bids


def _are_copies(reader: Reader, bids: Sequence[Bid]) -> bool:
    """Tell whether bids are one run, saved in several formats, or with and without its scores."""
    if not all(bid.claim.eval_run for bid in bids):
        return False
    judgments = reader.judge_runs(bid.claim.judgment or "" for bid in bids).values()
    # A table may round a score, and spells a number or a list in the case's data as text.
    scores = {
        frozenset((k, round(v, 6) if isinstance(v, float) else v) for k, v in j.scores.items())
        for j in judgments
    }
    runs = reader.eval_runs(bid.claim.eval_run or "" for bid in bids).values()
    if len(scores) > 1 or len({run.state for run in runs}) > 1:
        return False
    recordings = [_recording(reader, run) for run in runs]
    texts = {(k, v) for each in recordings for k, v in each.data.items() if isinstance(v, str)}
    is_same_case = len(texts) == len(dict(texts))
    return is_same_case and all(each.items == recordings[0].items for each in recordings)


def why_tied(bids: Sequence[Bid]) -> str:
    """Say why nothing can decide between some bids, and what to do."""
    if len({bid.log.arguments for bid in bids} - {""}) > 1:
        return (
            "their task was run with different arguments. Give each its own `task` in "
            "`recordings`, or run `openeval drop --whole PATH` and import it with --task."
        )
    if bids[0].claim.key.model.startswith("unknown/"):
        return (
            "they name no model. Give each its own `model` in `recordings`, or run "
            "`openeval drop --whole PATH` and import it with --model."
        )
    return (
        "neither says that it began later. Number them apart, or take one out: "
        "`openeval drop --whole PATH`."
    )


def _other_questions(reader: Reader, bids: Sequence[Bid]) -> list[Bid]:
    """Return the best bid for each set of a task's arguments, unless all ask the same question."""
    by_arguments: dict[str, list[Bid]] = {}
    for bid in bids:
        if bid.log.arguments:
            by_arguments.setdefault(bid.log.arguments, []).append(bid)
    if len(by_arguments) < 2:
        return []
    best = [winners(reader, each)[0] for each in by_arguments.values()]
    runs = reader.eval_runs(bid.claim.eval_run or "" for bid in best)
    # Nobody knows what an unfinished slot would have asked.
    if all(bid.claim.eval_run for bid in best):
        recordings = (_recording(reader, run) for run in runs.values())
        if len({(each.prompt, repr(each.data.get("target"))) for each in recordings}) == 1:
            return []
    return [bid for bid in best if not bid.log.deleted] or best


def replaces_within_source(reader: Reader, later: EvalRun | None, earlier: EvalRun | None) -> bool:
    """Tell whether a run replaces one that its source gave before it, as a retry does."""
    if later is None or earlier is None:
        return earlier is None
    if later.started_at and earlier.started_at and later.started_at != earlier.started_at:
        return later.started_at > earlier.started_at
    ours, theirs = _recording(reader, later), _recording(reader, earlier)
    is_snapshot = len(ours.items) < len(theirs.items) and _agree(ours, theirs)
    return not is_snapshot or later.state in ("failed", "blocked")


def same_conversation(reader: Reader, new: EvalRun, held: EvalRun) -> bool:
    """Tell whether two runs are states of one session, of which one continues the other."""
    if not held.recording or new.started_at not in (None, held.started_at):
        return False
    ours, theirs = _recording(reader, new), _recording(reader, held)
    return ours.origin[SESSION] == theirs.origin.get(SESSION) and _agree(ours, theirs)


def outgrows(reader: Reader, new: EvalRun, held: EvalRun) -> bool:
    """Tell whether `new` is a later state of the session that `held` recorded."""
    if not new.recording or not held.recording:
        return False
    ours, theirs = _recording(reader, new), _recording(reader, held)
    same = SESSION in ours.origin and ours.origin[SESSION] == theirs.origin.get(SESSION)
    return same and _progress(new, ours) > _progress(held, theirs)


def _recording(reader: Reader, run: EvalRun) -> Recording:
    assert run.recording is not None
    return Recording.decode(reader.blob(run.recording))


def _agree(one: Recording, other: Recording) -> bool:
    return all(map(_same_item, one.items, other.items))


def _same_item(one: Item, other: Item) -> bool:
    if (
        isinstance(one, ToolCall)
        and isinstance(other, ToolCall)
        and "called" in (one.status, other.status)
    ):
        one = replace(one, status=other.status, content=other.content, error=other.error)
    return one == other


def _progress(run: EvalRun, recording: Recording) -> tuple[float, int, int, bool, int, str]:
    answered = sum(call.status in ("succeeded", "failed") for call in recording.tools())
    ended = run.state != "stopped"
    return run.elapsed_ms or 0, len(recording.items), answered, ended, run.size, run.recording or ""
