"""The log, an event a line."""

from collections.abc import Iterable, Iterator, Sequence

from openeval.cli.terminal import credit, moment, table_lines
from openeval.core.codec import compact
from openeval.core.events import payloads as events
from openeval.core.models.cost import dollars
from openeval.core.text import count
from openeval.store.queries.log import LogEntry


def event_lines(entries: Sequence[LogEntry]) -> Iterable[str]:
    return table_lines(_rows(entries), right=(0,)) if entries else ["No events."]


def _rows(entries: Iterable[LogEntry]) -> Iterator[list[str]]:
    for each in entries:
        reason = f" ({each.reason})" if each.reason else ""
        what = (gist(each.payload) or each.run) + reason
        yield [str(each.position), moment(each.time), each.actor, each.type, what]


def gist(payload: events.Payload) -> str:
    match payload:
        case events.EvalRun() | events.EvalRunStarted():
            return f"{payload.id} {payload.eval} {payload.model} {payload.repetition}"
        case events.JudgeRun():
            scores = " ".join(f"{name}={credit(value)}" for name, value in payload.scores.items())
            return f"{payload.id} {payload.judge} on {payload.eval_run}: {scores or payload.state}"
        case events.SelectionChanged():
            return f"{payload.cause}: {count(len(payload.slots), 'slot')}"
        case events.ScoreOverridden():
            value = "lifted" if payload.lifted else credit(payload.value)
            return f"{payload.eval_run} {payload.criterion} {value}"
        case events.SampleDrawn():
            return f"{payload.id}: {count(payload.size, 'eval')} a model, seed {payload.seed}"
        case events.LabelGiven():
            value = "taken back" if payload.value is None else credit(payload.value)
            return f"{payload.eval_run} {payload.criterion} {value} by {payload.actor}"
        case events.ModelsChanged():
            added, removed = ", ".join(payload.added), ", ".join(payload.removed)
            return f"now added: {added or 'none'}; removed: {removed or 'none'}"
        case events.LogNoted():
            return f"{payload.id[:12]} {'noted' if payload.report else 'taken out'}"
        case events.SpendingNoted():
            more = ", and maybe more" if payload.at_least else ""
            if (usd := sum(payload.usd.values())) < -1e-9:
                return f"{dollars(-usd)} of the results' costs was counted earlier{more}"
            return f"{dollars(abs(usd))} beside the results' costs{more}"
        case events.BatchPlanned():
            return f"{payload.id}: {count(payload.requests, 'request')} to {payload.model}"
        case events.BatchClosed():
            cost = "an unknown cost" if payload.cost_usd is None else dollars(payload.cost_usd)
            return f"{payload.id} {payload.state}: {payload.replies:,} answered, at {cost}"
        case events.BatchRepliesUsed():
            return f"{payload.id}: {len(payload.requests):,} used"
        case events.TextRedacted():
            return count(len(payload.replaced), "blob")
    fields = {
        name: f"{value:.6g}" if isinstance(value, float) else str(value)
        for name, value in compact(payload).items()
        if name != "reason"
    }
    return " ".join(
        f"{name}={value[:12] if len(value) == 64 else value}" for name, value in fields.items()
    )
