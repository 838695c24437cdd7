"""What an import did."""

from collections.abc import Iterator

from openeval.cli.terminal import first, table, wrapped
from openeval.core.text import count
from openeval.store.importing.reports import ImportReport, SourceReport

_MOST_LISTED = 10


def import_lines(report: ImportReport) -> Iterator[str]:
    for source in report.sources:
        if source.already_imported:
            yield f"{source.path}: already imported"
        else:
            yield from _source(source)
    yield from first([f"Skipped {each}" for each in report.skipped], _MOST_LISTED)


def problem_lines(report: ImportReport) -> list[str]:
    problems = [f"Not imported: {problem}" for problem in report.problems]
    return [*first(problems, 50), *first(report.lost, _MOST_LISTED)]


def _source(source: SourceReport) -> Iterator[str]:
    facts = [count(source.recordings, "recording"), f"{source.added:,} new"]
    extras = {
        "errored": source.errors,
        "unfinished": source.unfinished,
        "grown since the last import": source.grown,
        "rescored": source.rescored,
        "edited by a person": source.overrides,
    }
    facts += [f"{number:,} {what}" for what, number in extras.items() if number]
    yield f"{source.path} ({source.format}): {', '.join(facts)}"
    if source.totals:
        rows = [["Model", "Criterion", "Here", "Source"]]
        for total in source.totals:
            theirs = (
                f"{label} {'none' if v is None else f'{v:.4g}'}"
                for label, v in total.theirs.items()
            )
            rows.append(
                [total.ours.model, total.criterion, str(total.ours), ", ".join(theirs) or "-"]
            )
        yield from (f"  {line}" for line in table(rows, right=(2,)))
    notes = list(dict.fromkeys(total.why for total in source.totals if total.why))
    notes += [
        f"'{name}' is the criterion {new}." for name, new in source.criteria.items() if name != new
    ]
    if source.metrics:
        notes.append(
            f"Kept as metrics: {', '.join(source.metrics)}. --scale NAME=LOW:HIGH makes one a "
            "criterion, and NAME=1:0 does so where lower is better."
        )
    if source.rescored:
        notes.append(
            "Rescored: the slot had the same recording with other scores. The new ones count, "
            "and the others stay in history."
        )
    if source.clashes:
        notes.append(
            f"Clash: {count(len(source.clashes), 'slot')} had another recording. That of the "
            "later source is selected, of one session the longer, and of two copies the scored "
            "one. The other stays in history."
        )
    yield from (wrapped(note, "  ") for note in [*source.notes, *notes])
    yield from (f"    {clash}" for clash in first(source.clashes, _MOST_LISTED))
