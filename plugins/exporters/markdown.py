"""A report in GitHub's Markdown, short enough for a comment on a pull request."""

import re
from collections.abc import Iterator
from pathlib import Path

from openeval import Exporter, ExportSource, escape_controls
from openeval.plugins.exporters import outline
from openeval.unstable import one_line

_MOST_ROWS = 30
_MOST_DIFF_CHARACTERS = 8000
_MARKUP = re.compile(r"[\\`*\[\]<>&~|#$]|@(?!\d+$)|\B@|\b_|_\b|://|www\.|:\w+:", re.IGNORECASE)


class Markdown(Exporter):
    """Writes totals, categories, cost and whether the lead is real, sized for a pull request.

    With `--since` it adds what moved, with the reasons of flipped verdicts. Text that could be
    markup or a mention is written as code.
    """

    name = "markdown"

    def export(self, source: ExportSource, path: Path) -> None:
        path.write_bytes(("\n\n".join(_blocks(source)) + "\n").encode())


def _blocks(source: ExportSource) -> Iterator[str]:
    card = outline.main_scorecard(source)
    yield f"## {_text(card.title)}"
    yield from _table(outline.totals(card)) if card.models else ["No results yet."]
    yield from map(_sentence, filter(None, [outline.verdict(source), " ".join(card.remarks)]))
    diff = source.diff()
    tables = [outline.breakdown(card)] if card.rows else []
    for table in (*tables, *(outline.changes(diff, _MOST_ROWS, reasons=True) if diff else ())):
        yield f"### {_text(table.title)}"
        yield from _table(table)
    if diff and diff.remarks:
        yield _sentence(" ".join(diff.remarks))
    if diff and diff.files:
        shown = (f"{each.path} changed." if each.is_data else each.diff for each in diff.files)
        edits = escape_controls("\n".join(shown))
        if len(edits) > _MOST_DIFF_CHARACTERS:
            # Between lines, since the masking of the report would not find part of a key.
            edits = edits[:_MOST_DIFF_CHARACTERS].rpartition("\n")[0] + "\n…"
        fence = _fence(edits, 3)
        yield from ("### Edits", f"{fence}diff\n{edits}\n{fence}")
    yield _sentence(outline.cost(source))
    yield f"Run `{card.run}`, position {card.position}, head `{card.head}`"


def _table(table: outline.Table) -> Iterator[str]:
    shown, rest = table.first(_MOST_ROWS)
    rule = ["--:" if i in table.figures else ":--" for i in range(len(table.heading))]
    heading, *rows = ([_cell(text) for text in row] for row in (table.heading, *shown))
    yield "\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *rows))
    if rest:
        yield rest


def _text(text: str) -> str:
    """Write as code any text that could be markup. Escapes would not stop a link or a mention."""
    text = one_line(text)
    if not _MARKUP.search(text):
        return text
    fence, pad = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def _sentence(text: str) -> str:
    """Write a sentence so that only the names in it become code, and it starts no list."""
    words = " ".join(w if re.fullmatch(r"\$[\d,.]+", w) else _text(w) for w in text.split())
    return re.sub(r"^(\d*)([-+.)] )", r"\1\\\2", words)


def _cell(text: str) -> str:
    """A backslash is kept off a bar, because parsers disagree on whether that ends the cell."""
    return _text(text).replace("\\|", "\\ |").replace("|", "\\|")


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
