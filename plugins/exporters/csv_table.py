"""A row for each criterion score that counts, the unresolved ones included."""

import csv
import re
from functools import lru_cache
from pathlib import Path

from openeval import Exporter, ExportSource, Json, as_text
from openeval.unstable import inert_cell

_NEGATIVE = re.compile(r"-\d+(\.\d+)?", re.ASCII)


class CsvTable(Exporter):
    name = "csv"

    def export(self, source: ExportSource, path: Path) -> None:
        table = source.score_table()
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(map(inert_cell, table.columns))
            start = next((i for i, c in enumerate(table.columns) if "." in c), len(table.columns))
            for row in table.rows:
                fixed = [_inert(each) if type(each) is str else each for each in row[:start]]
                writer.writerow([*fixed, *map(_case_cell, row[start:])])


_inert = lru_cache(maxsize=256)(inert_cell)


def _case_cell(value: Json) -> Json:
    """A table of cases holds its numbers as text, and a negative one is no formula."""
    if value is None or isinstance(value, int | float):
        return value
    text = as_text(value)
    return text if _NEGATIVE.fullmatch(text) and len(text) < 20 else _inert(text)
