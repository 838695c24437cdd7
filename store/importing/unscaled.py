"""Keeps a scorer in the score, unresolved, where one log has it as a metric and it counts."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from openeval.core.chunking import chunked
from openeval.core.events.ids import derived_id
from openeval.core.events.payloads import JudgeRun
from openeval.core.events.slots import IMPORTED, Slot, SlotKey
from openeval.core.importing.scores import needs_scale
from openeval.core.judging.judgment import CriterionScore, JudgeDetail
from openeval.store.importing.logs import Claim, Log, claims_of
from openeval.store.ledger.writer import Writer


def unscaled_of(logs: Collection[Log], imported_scores: bool | list[str]) -> dict[str, list[str]]:
    """Return each log's metrics that are criteria in another, or that `imported_scores` names."""
    counted = {criterion for log in logs for criterion in log.criteria}
    if isinstance(imported_scores, list):
        counted.update(imported_scores)
    return {log.id: sorted(counted.intersection(log.metrics)) for log in logs}


def select_unscaled(
    writer: Writer,
    run: str,
    logs: Mapping[str, Log],
    imported_scores: bool | list[str],
) -> dict[str, Log]:
    """Select imported judgments that leave just those metrics unresolved, and return the logs."""
    unscaled = unscaled_of(logs.values(), imported_scores)
    for id, log in logs.items():
        if unscaled[id] or log.unscaled:
            writer.flush()
            for batch in chunked(claims_of(writer, log)):
                changed = list(_changes(writer, run, batch, log.unscaled, unscaled[id]))
                writer.select(run, "imported", changed)
    return {
        id: log if log.unscaled == unscaled[id] else replace(log, unscaled=unscaled[id])
        for id, log in logs.items()
    }


def _changes(
    writer: Writer, run: str, claims: Sequence[Claim], before: list[str], after: list[str]
) -> Iterator[tuple[SlotKey, Slot]]:
    """Yield the slots that get another judgment, and append those judgments that are new."""
    judged = {claim.key: claim.judgment for claim in claims if claim.judgment}
    slots = writer.slots(run, judged)
    known = writer.judge_runs(_id(id, each) for id in judged.values() for each in ([], after))
    for key, slot in slots.items():
        held, own, wanted = slot.judgments.get(IMPORTED), judged[key], _id(judged[key], after)
        if held != wanted and held in (own, _id(own, before)) and IMPORTED not in slot.pins:
            if wanted not in known:
                writer.append(run, _with_unresolved(writer, known[own], after))
            yield key, slot.judged(IMPORTED, wanted)


def _id(judgment: str, unscaled: list[str]) -> str:
    return derived_id("judge", judgment, unscaled) if unscaled else judgment


def _with_unresolved(writer: Writer, source: JudgeRun, unscaled: list[str]) -> JudgeRun:
    assert source.detail is not None
    judgment = JudgeDetail.decode(writer.blob(source.detail)).judgment
    unresolved = {name: CriterionScore(None, needs_scale(name)) for name in unscaled}
    judgment = replace(judgment, scores=unresolved | judgment.scores)
    detail = writer.put(JudgeDetail(judgment).encode())
    return replace(source, id=_id(source.id, unscaled), scores=judgment.values, detail=detail)
