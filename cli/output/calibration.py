"""Each criterion's agreement, and the recordings behind its mistakes."""

from collections import Counter
from collections.abc import Iterator, Mapping

from openeval.cli.terminal import credit, say, say_json, shortened, table, tell, wrapped
from openeval.core.benchmark.own_criteria import fewer_rows
from openeval.core.calibration.agreement import Agreement, Verdict
from openeval.core.calibration.people import PeoplesAgreement
from openeval.core.text import count
from openeval.store.commands.calibrate import Calibration

_MOST_SHOWN = 5
_LONGEST_REASON = 400


def finish_calibration(report: Calibration, as_json: bool, gates: Mapping[str, float]) -> int:
    """Print the report, and return the exit code. Where a gate is given, it alone decides."""
    tell(*_work(report), "")
    say_json(report) if as_json else say(*_lines(report), *_people(report), *_since(report))
    if not gates:
        return int(not report.ok)
    shortfalls = report.shortfalls(**gates)
    named, more = fewer_rows(shortfalls, lambda said: said.partition(" ")[0])
    tell(*(f"Gate failed: {each}." for each in named), *filter(None, [more]))
    return int(bool(shortfalls))


def _work(report: Calibration) -> Iterator[str]:
    yield from report.notices
    causes = Counter((item.action, item.reason) for item in report.problems)
    for (action, reason), times in causes.most_common(_MOST_SHOWN):
        yield f"{action.capitalize()} ({count(times, 'judgment')}): {reason}"
    if report.unscored:
        yield f"Labelled, but scored by no judge: {', '.join(report.unscored)}."
    spent = f" {report.spent.sentence()}" if report.estimate.calls else ""
    yield f"{report.counts['judge']:,} judged, {report.counts['reuse']:,} reused.{spent}"


def _lines(report: Calibration) -> Iterator[str]:
    flips = ["Flips"] if report.repeats > 1 else []
    for judge in dict.fromkeys(row.judge for row in report.criteria):
        every = [row for row in report.criteria if row.judge == judge]
        rows, more = fewer_rows(every, lambda row: row.criterion)
        header = ["Criterion", "Agreement", "Kappa (95%)", "False pass", "False fail", *flips]
        yield f"{judge} against {report.against}"
        yield from table(
            [header, *(_cells(row)[: len(header)] for row in rows)], right=(1, 3, 4, 5)
        )
        if more:
            agreed, labelled = sum(r.agreed for r in every), sum(r.labelled for r in every)
            yield wrapped(f"{more} In all, it agrees with {agreed:,} of {labelled:,} labels.")
        for row in rows:
            yield from _listed("False pass", row, row.false_passes)
            yield from _listed("False fail", row, row.false_fails)
            yield from _listed("False n/a", row, row.falsely_skipped)
            yield from _listed("Flip", row, row.flips)
            yield from _listed("No verdict", row, row.no_verdict)
        yield ""


def _people(report: Calibration) -> Iterator[str]:
    if report.people:
        rows = [
            [each.criterion, " and ".join(each.people), *_agreement(each)] for each in report.people
        ]
        yield "People against each other"
        yield from table([["Criterion", "People", "Agreement", "Kappa (95%)"], *rows], right=(2,))
        yield ""


def _since(report: Calibration) -> Iterator[str]:
    if test := report.since:
        sizes = f"{count(test.labels, 'label')} of {count(test.evals, 'eval')}"
        moved = f"{test.mended:,} mended, {test.broken:,} broken"
        lone = f", {test.one_sided:,} with one verdict missing" if test.one_sided else ""
        yield wrapped(f"Since position {test.position}, on {sizes}: {moved}{lone}.")
        yield wrapped(test.verdict)


def _agreement(row: Agreement | PeoplesAgreement) -> list[str]:
    kappa = row.kappa
    return [
        "-" if row.agreement is None else f"{row.agreed}/{row.compared} {row.agreement:.1f}%",
        f"{kappa.value:.2f} ({kappa.lower:.2f} to {kappa.upper:.2f})" if kappa else "-",
    ]


def _cells(row: Agreement) -> list[str]:
    return [
        row.criterion,
        *_agreement(row),
        f"{len(row.false_passes):,}",
        f"{len(row.false_fails):,}",
        f"{len(row.flips)}/{row.repeated}",
    ]


def _listed(title: str, row: Agreement, verdicts: list[Verdict]) -> Iterator[str]:
    for each in verdicts[:_MOST_SHOWN]:
        yield from ("", wrapped(f"{title} of {row.criterion}: {each.recording} ({each.place})"))
        yield _reasoned(f"label {credit(each.label)}", each.label_reason)
        if not each.values:
            yield _reasoned("not judged", each.reasons[0])
        shown = each.values if title == "Flip" else each.values[:1]
        for value, reason in zip(shown, each.reasons, strict=False):
            yield _reasoned(f"judge {credit(value)}", reason)
    if (more := len(verdicts) - _MOST_SHOWN) > 0:
        yield f"… and {more:,} more; --json lists them all."


def _reasoned(what: str, reason: str) -> str:
    text = f"{what}: {shortened(reason, _LONGEST_REASON)}" if reason else what
    return wrapped(text, "  ")
