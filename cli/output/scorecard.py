"""The scorecard in 80 columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from sys import intern

from openeval.cli.terminal import cells, say, say_all, table, table_lines, width, wrapped
from openeval.core.scoring.scorecard import Scorecard

Grid = Sequence[Sequence[str]]

_MOST_AUTOMATIC_ROWS = 40
_ABSENT = "- "


def print_scorecard(card: Scorecard, all_rows: bool = False) -> None:
    if not card.models and card.where:
        say(wrapped(" ".join(card.caveats)), "", card.provenance)
        return
    if not card.models:
        empty = f"{card.run} has no results at position {card.position}."
        start = "No results yet. Start with `openeval run`, `import` or `migrate`."
        say(empty if card.run else start)
        return
    card = card.shown()
    title = " · ".join(filter(None, [card.name, card.suite, card.run]))
    say(title, *_lines(_blocks(card.totals_table())))
    if card.rows and (all_rows or len(card.rows) <= _MOST_AUTOMATIC_ROWS):
        rows, more = card.readable_rows()
        lines = _slices if card.is_by_key else _breakdown
        say_all(chain(lines(replace(card, rows=rows)), filter(None, [more])))
    say("", wrapped(" ".join(card.remarks)), "", card.provenance)


def _slices(card: Scorecard) -> Iterator[str]:
    heading, *rows = card.slices_table()
    yield from ("", *table([heading, *rows], right=range(heading.index("Runs", 1), len(heading))))


def _breakdown(card: Scorecard) -> Iterator[str]:
    """A column a model, unless a row a model takes fewer blocks. `*` marks who leads."""
    names, models = [row.label for row in card.rows], [each.model for each in card.models]
    marked = [
        [
            intern(f"{score}{'*' if leads else ' '}") if score.has_slots else _ABSENT
            for score, leads in zip(row.models, row.leaders, strict=True)
        ]
        for row in card.rows
    ]
    blocks = _blocks(_labelled(card.by_label, names, models, marked))
    if len(blocks) > 1 and len(names) <= _MOST_AUTOMATIC_ROWS:
        turned = _blocks(_labelled("Model", models, names, zip(*marked, strict=True)))
        blocks = min(blocks, turned, key=len)
    yield from _lines(blocks)
    if any(any(row.leaders) for row in card.rows):
        yield f"* leads its {card.by}"


def _labelled(
    corner: str, down: list[str], across: list[str], grid: Iterable[Sequence[str]]
) -> Grid:
    rows = ([name, *row] for name, row in zip(down, grid, strict=True))
    return [[corner, *(f"{name} " for name in across)], *rows]


def _blocks(rows: Grid) -> list[Grid]:
    """Split a table by columns to fit the terminal. Each block repeats the first column."""
    names, *columns = zip(*rows, strict=True)
    blocks: list[Grid] = []
    while columns:
        block, room = [names], width() - max(map(cells, names))
        while columns and (
            (room := room - 2 - max(map(cells, columns[0]))) >= 0 or len(block) == 1
        ):
            block.append(columns.pop(0))
        blocks.append([row for row in zip(*block, strict=True) if set(row[1:]) != {_ABSENT}])
    return blocks


def _lines(blocks: list[Grid]) -> Iterator[str]:
    for block in blocks:
        yield ""
        yield from table_lines(block, right=range(1, len(block[0])))
