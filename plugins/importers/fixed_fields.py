"""Tells the user when options name fields of a format that has no fields to choose from."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TypeVar

from openeval import Importer, ImportOptions, SourceFacts
from openeval.unstable import Imported

Owner = TypeVar("Owner", bound=Importer)
Read = Callable[[Owner, Path, ImportOptions], Iterator[Imported]]


def has_fixed_fields(read: Read[Owner]) -> Read[Owner]:
    """Have an importer's `read` note the options that name fields, which it ignores.

    They are no error, since the same folder may hold rows too.
    """

    @wraps(read)
    def noting(importer: Owner, path: Path, options: ImportOptions) -> Iterator[Imported]:
        facts = SourceFacts()
        for each in read(importer, path, options):
            if isinstance(each, SourceFacts):
                facts = each
            else:
                yield each
        if named := " and ".join(_field_options(options)):
            note = f"The {importer.name} format has fixed fields, so this ignores {named}."
            facts = replace(facts, notes=[*facts.notes, note])
        yield facts

    return noting


def _field_options(options: ImportOptions) -> list[str]:
    kinds = ("messages", "prompt", "response", "model", "task", "trial")
    named = [f"--{kind}-field" for kind in kinds if getattr(options, f"{kind}_field")]
    return [*named, "--score-field"] if options.score_fields else named
