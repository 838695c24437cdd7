"""The options of the `match` judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from openeval import Json

Mode = Literal["exact", "includes", "number", "choice", "regex", "json_schema"]
TargetForm = Literal["letter", "text", "index_from_0", "index_from_1"]


@dataclass(frozen=True)
class Options:
    """A `[judges.NAME]` table. None stands for a key that is not set."""

    mode: Mode = "exact"
    """How the answer is compared with the target."""
    target: str | None = None
    """The column with the target, or a path such as `answers.text`. By default it is `target`."""
    categories: Sequence[str] = ()
    """The criterion's categories."""
    ignore_case: bool | None = None
    """For `exact`, `includes` and `regex`. By default only `includes` ignores letter case, unless
    the target is one letter.
    """
    tolerance: float = 0
    """For `number`: the absolute difference that still matches."""
    decimal: Literal[".", ","] | None = None
    """For `number`: the decimal mark, which settles whether `1.000` is a thousand."""
    choices: str | Sequence[str] | None = None
    """For `choice`: the column that lists the options, or a list of columns with one option each.
    By default it is `choices` or `options`.
    """
    target_as: TargetForm | None = None
    """For `choice`: how to read a target that has several meanings, as `1` has. MMLU's are
    `index_from_0`.
    """
    pattern: str | None = None
    """For `regex`: the expression, in place of the target. If it has a group, what its last match
    captures is compared with the target, as in `exact`.
    """
    schema: Json = None
    """For `json_schema`: the schema, in place of the target."""
