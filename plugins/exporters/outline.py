"""What a report says, whether it is written as Markdown or as HTML. All text here is raw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from openeval import Diff, ExportSource, Scorecard
from openeval.unstable import CAUSES, one_line, score_text, signed_points

_LONGEST_REASON = 200


@dataclass(frozen=True)
class Table:
    title: str
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]
    figures: range
    """The columns that hold figures."""
    omitted: int = 0
    """Further rows, which were never computed."""

    def first(self, most: int) -> tuple[Sequence[Sequence[str]], str]:
        """Some rows, and a sentence on the rest."""
        rest = max(len(self.rows) - most, 0) + self.omitted
        return self.rows[:most], f"{rest:,} more are not shown." if rest else ""


def main_scorecard(source: ExportSource) -> Scorecard:
    """The rows of `--by`; else a row a category; else a row a group, if there are several."""
    if card := source.breakdown():
        rows, more = card.readable_rows()
        return replace(card, rows=rows, notes=[*card.notes, *filter(None, [more])])
    return source.scorecard("usual")


def totals(card: Scorecard) -> Table:
    heading, *rows = card.shown().totals_table()
    return Table("Totals", heading, rows, range(1, len(heading)))


def breakdown(card: Scorecard) -> Table:
    if card.is_by_key:
        heading, *rows = card.shown().slices_table()
        return Table(f"By {card.by}", heading, rows, range(heading.index("Runs"), len(heading)))
    heading = [card.by_label, *(each.model for each in card.shown().models)]
    rows = [[row.label, *(str(s) if s.has_slots else "-" for s in row.models)] for row in card.rows]
    return Table(f"By {card.by}", heading, rows, range(1, len(heading)))


def by_eval(source: ExportSource, most: int) -> Table:
    table = breakdown(source.scorecard("eval", most))
    return replace(table, omitted=len(source.eval_scores()) - len(table.rows))


def verdict(source: ExportSource) -> str:
    """Say whether the best model's lead is real."""
    if (found := source.contest()) is None:
        return ""
    return found.verdict if found.leads else f"No clear winner. {found.verdict}"


def cost(source: ExportSource) -> str:
    spent = source.spend()
    return f"Cost of the run: candidates {spent['candidates']}, judges {spent['judges']}."


def changes(diff: Diff, most: int, reasons: bool) -> Iterator[Table]:
    """Yield what moved, with at `most` so many flips. Reasons may quote a recording."""
    moved = []
    for each in diff.models:
        parts = each.shown_parts
        why = ", ".join(f"{CAUSES[name]} {signed_points(part)}" for name, part in parts.items())
        sides = [str(each.before or "-"), str(each.after or "-")]
        moved.append([diff.name(each.model), *sides, str(each), why])
    since = diff.before.label or f"position {diff.before.position}"
    yield Table(f"Since {since}", ["Model", "Before", "After", "Change", "Why"], moved, range(1, 4))
    if diff.tags:
        heading, *counts = diff.tags_table()
        yield Table(diff.tags_title, heading, counts, range(3, 6))
    flips = [
        [
            *(flip.eval, diff.name(flip.model), flip.label, str(flip.repetition)),
            *(score_text(flip.before.value), score_text(flip.after.value), CAUSES[flip.cause]),
            *([_shortened(flip.after.reason)] if reasons else []),
        ]
        for flip in diff.flips[:most]
    ]
    if flips:
        heading = ["Eval", "Model", "Criterion", "Repetition", "Before", "After", "Cause", "Reason"]
        omitted = len(diff.flips) - len(flips)
        yield Table("Flipped verdicts", heading[: len(flips[0])], flips, range(3, 6), omitted)


def _shortened(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= _LONGEST_REASON else line[:_LONGEST_REASON] + "…"
