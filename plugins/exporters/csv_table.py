"""A row for each criterion score that counts, the unresolved ones included."""

import csv
import re
from functools import lru_cache
from pathlib import Path

from openeval import Exporter, ExportSource, Json, as_text
from openeval.unstable import inert_cell

_NEGATIVE = re.compile(r"-\d+(\.\d+)?", re.ASCII)


class CsvTable(Exporter):
    """Writes a row for each criterion score that counts, with its reason, `data.*` and `tag.*`.

    - An unresolved `score` is empty, with `lower` 0 and `upper` 1, or the reverse for a penalty.
      Sum those times `share`, by model, to get a model's bounds.
    - An n/a has the `score` `n/a`, and `applies` is 0. `weight` and `criterion_name` describe the
      criterion.
    - A row with no criterion stands for a judge that declares none and has not answered.
    - A cell that a spreadsheet would take for a formula gets a leading `'`. A cell is cut at 32,000
      characters.
    """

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
