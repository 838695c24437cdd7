"""Record what people say that recordings deserve. No score changes."""

import os
from pathlib import Path
from typing import Literal

from openeval.core.errors import InputError
from openeval.store.commands._labeller import Labelled, Labeller
from openeval.store.labels.sheets import read_sheet
from openeval.store.session import Session


def label(
    session: Session,
    source: str | os.PathLike[str],
    criterion: str | None = None,
    value: float | str | Literal["unset"] | None = "unset",
    *,
    note: str | None = None,
) -> Labelled:
    """Record the labels in a file, all or none; or one label, of the eval run that is `source`.

    A value is from 0 to 1, "n/a", or None to take a label back.
    """
    if (criterion is None) != (value == "unset") or (note and criterion is None):
        raise InputError("Give a file alone, or an eval run, a criterion and a value.")
    if criterion is None:
        return _label_from(session, Path(source).expanduser())
    with session.change() as (writer, run):
        labeller = Labeller(writer, run)
        labeller.add(os.fspath(source), criterion, value, note)
        return labeller.record()


def _label_from(session: Session, path: Path) -> Labelled:
    rows = list(read_sheet(path))
    filled = [row for row in rows if row.label and row.eval_run]
    if unnamed := any(r.labelled_by for r in filled) and [r for r in filled if not r.labelled_by]:
        problem = "Other rows name a person in 'labelled_by'. Fill it in on all rows or on none."
        raise unnamed[0].source.error(f"{problem} Nothing was recorded.", path)
    with session.change() as (writer, run):
        labeller = Labeller(writer, run)
        for row in rows:
            if not row.label or not (row.criterion or row.eval_run):
                labeller.strays.append(row.source.place)
                continue
            try:
                labeller.add_row(row)
            except InputError as error:
                raise row.source.error(f"{error.message} Nothing was recorded.", path) from None
        if len(labeller.strays) == len(rows):
            raise InputError("No row has a label. Fill in the column 'label', and save it.", path)
        return labeller.record()
