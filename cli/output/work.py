"""Planned and finished work."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from math import fsum

from openeval.cli.output.imports import import_lines, problem_lines
from openeval.cli.output.scorecard import print_scorecard
from openeval.cli.terminal import say, say_json, table, tell, wrapped
from openeval.core.models.cost import dollars
from openeval.core.planning.steps import Action, WorkItem
from openeval.core.text import count
from openeval.store.work.operation import PlanReport, RunReport

_UNDONE = ("failed", "deferred")
_MOST_ITEMS = 40
_MOST_CAUSES = 12
_MOST_SAVINGS = 5
_WAITING = 3
"""The exit code of an operation that has left batches open, and had no problem."""
_ENDINGS = {
    "unscored": 'got no scores from a judge, which must return {"scores": {id: value}}',
    "truncated": "truncated at max_tokens, and judged as they stand",
    "stopped": "stopped early, once every score was decided",
    "undecided": "unresolved, since the run was stopped early. `openeval run` records it again",
    "blocked": "blocked by the provider's filter, and unresolved until you ask again",
}


def print_plan(plan: PlanReport, max_cost: float | None = None) -> None:
    say(
        *(
            f"To import: {s.path} ({count(s.recordings, 'recording')})"
            for s in plan.imported.sources
        )
    )
    if len(plan.work) > _MOST_ITEMS:
        say(*table([["Action", "Items", "Judge", "Reason"], *_grouped(plan.work)], right=(1,)))
        say("--json lists each item.", "")
    elif plan.work:
        rows = [["Action", "Eval", "Model", "Rep", "Cost", "Reason"]]
        for item in plan.work:
            cost = (
                "?"
                if item.estimate_usd is None
                else dollars(item.estimate_usd)
                if item.estimate_usd
                else "-"
            )
            reason = (
                item.reason
                if not item.judge or item.judge in item.reason
                else f"{item.judge}: {item.reason}"
            )
            rows.append([item.action, item.eval, item.model, str(item.repetition), cost, reason])
        say(*table(rows, right=(3, 4)), "")
    say(f"{_counts(plan.counts, 'to record', 'to judge')}.", f"Estimate: {plan.estimate}.")
    if max_cost is not None and plan.estimate.known_usd > max_cost:
        due = fsum(item.estimate_usd or 0 for item in plan.work if item.is_due)
        say(f"That is for all the work. What fits --max-cost is about {dollars(due)}.")
    if plan.estimate.batch_usd not in (None, plan.estimate.usd):
        say(f"With --batch: about {dollars(plan.estimate.batch_usd or 0)}, within a day.")
    if plan.estimate.unpriced:
        say("Unknown is not free: add `price = { input = …, output = … }` under [providers].")
    say(*map(wrapped, plan.notices))
    tell(*problem_lines(plan.imported))


def _grouped(work: Iterable[WorkItem]) -> Iterator[list[str]]:
    groups: dict[tuple[str, str, str], int] = {}
    for item in work:
        key = (item.action, item.judge or "-", item.reason)
        groups[key] = groups.get(key, 0) + 1
    yield from ([action, f"{n:,}", judge, reason] for (action, judge, reason), n in groups.items())


def _counts(counts: Mapping[Action, int], recorded: str, judged: str) -> str:
    words: dict[Action, str] = {
        "candidate": recorded,
        "judge": judged,
        "reuse": "reused",
        "failed": "failed",
        "deferred": "deferred",
        "waiting": "waiting in batches",
    }
    return (
        ", ".join(
            f"{counts[action]:,} {word}" for action, word in words.items() if counts.get(action)
        )
        or "No work"
    )


def print_run(report: RunReport, as_json: bool) -> None:
    """Print what an operation did on stderr, and its scores or their change on stdout."""
    tell_work(report)
    if as_json:
        say_json(report)
    elif report.diff:
        from openeval.cli.output.diff import detail_lines, diff_lines
        from openeval.cli.output.sampled_changes import change_lines

        if report.change:
            say(*change_lines(report.change, report.names), *detail_lines(report.diff))
        else:
            say(*diff_lines(report.diff))
        if command := report.applied_by:
            say(f"Nothing was selected. `{command}` applies this, and reuses the judgments.")
    else:
        print_scorecard(report)
    if report.sample and not as_json:
        totals = replace(report, models=report.sample.models).shown().totals_table()
        heading = (
            f"The sample of {count(len(report.sample.evals), 'eval')} alone, which no gate reads:"
        )
        say("", heading, *table(totals, right=range(1, len(totals[0]))))


def exit_code(report: RunReport) -> int:
    """Return the exit code of an operation that has no gate."""
    return 1 if report.has_problems else _WAITING if report.open_batches else 0


def _unusual_lines(work: Iterable[WorkItem]) -> Iterator[str]:
    """Count the items by why they failed, were deferred or ended oddly, and name the first."""
    counts, firsts = Counter[tuple[str, str]](), dict[tuple[str, str], WorkItem]()
    for item in work:
        groups: list[tuple[str, str]] = [("ended", item.ended)] if item.ended else []
        if item.action in _UNDONE:
            groups.append((item.action, item.reason))
        for group in groups:
            counts[group] += 1
            firsts.setdefault(group, item)
    for action in _UNDONE:
        causes = [group for group in counts if group[0] == action]
        for group in causes[:_MOST_CAUSES]:
            first, others = firsts[group], counts[group] - 1
            more = f" and {others:,} more" if others else ""
            yield f"{action.capitalize()}: {first.reason}"
            yield f"  {first.eval_run or ''} ({first.slot}){more}"
        if len(causes) > _MOST_CAUSES:
            yield f"… and {len(causes) - _MOST_CAUSES:,} other causes; --json lists them all."
    for ending in sorted(ending for kind, ending in counts if kind == "ended"):
        what = _ENDINGS.get(ending, f"ended as {ending}, and judged on what they did")
        command, first = "retry" if ending == "blocked" else "show", firsts["ended", ending]
        yield f"{counts['ended', ending]:,} {what}: openeval {command} {first.eval_run}"


def tell_work(report: RunReport) -> None:
    lines = [*import_lines(report.imported), *problem_lines(report.imported)]
    lines += _unusual_lines(report.work)
    lines += (wrapped(f"{each.eval_run}: {each}") for each in report.savings[:_MOST_SAVINGS])
    if (more_savings := len(report.savings) - _MOST_SAVINGS) > 0:
        lines.append(f"… and {more_savings:,} more; --json lists them all.")
    if report.stopped_at_usd:
        lines.append(
            f"Stopped at {dollars(report.stopped_at_usd)}, since nobody agreed to more. To go on, "
            "choose a ceiling with --max-cost. A run that was cut off starts afresh."
        )
    has_cost = report.estimate.calls or report.spent.usd != 0
    spent = f" {report.spent.sentence()}" if has_cost else ""
    if due := sum(batch.estimate_usd or 0 for batch in report.open_batches):
        spent += f" Open batches will cost about {dollars(due)}."
    tell(*lines, f"{_counts(report.counts, 'recorded', 'judged')}.{spent}", "")
