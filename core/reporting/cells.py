"""Text for a spreadsheet's cell."""

import re

from openeval.core.text import escape_controls

LONGEST_CELL = 32_000
"""A spreadsheet spills a longer one into the next rows, where it could start a formula."""
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_RETYPED = re.compile(rf"(?=\D*\d)(?:[\d\s.,:/%$€£()et+-]|[ap]m|{_MONTH}){{1,40}}|true|false", re.I)
_KEPT_AS_WRITTEN = re.compile(r"0|[1-9]\d{0,10}")


def inert_cell(text: str) -> str:
    """Cut a text to a cell's length, and put an apostrophe before what could run as a formula."""
    text = escape_controls(text)
    # A spreadsheet counts in UTF-16, where an emoji is two characters.
    if 2 * len(text) > LONGEST_CELL and len(units := text.encode("utf-16-le")) > 2 * LONGEST_CELL:
        text = units[: 2 * LONGEST_CELL].decode("utf-16-le", "ignore") + "…"
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text[:1] == "\t" else text


def literal_cell(text: str) -> str:
    """Make a text inert, and also keep a spreadsheet from rewriting it as a number or a date."""
    text = inert_cell(text)
    is_retyped = _RETYPED.fullmatch(text.strip()) and not _KEPT_AS_WRITTEN.fullmatch(text)
    return f"'{text}" if is_retyped else text
