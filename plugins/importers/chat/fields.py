"""Finds a field of a line by its name."""

from openeval import InputError, Json

MISSING = object()


def field(row: Json, name: str) -> Json:
    """Return the value of a key in any letter case or of a dotted path, or else `MISSING`."""
    if not isinstance(row, dict):
        return MISSING
    for key in (name, *(key for key in row if key.lower() == name.lower())):
        if key in row:
            return row[key]
    first, dot, rest = name.partition(".")
    return field(field(row, first), rest) if dot else MISSING


def given(row: Json, default: str, option: str | None = None) -> Json:
    """Return the field that `option` names, which must be there, or else `default`'s or None."""
    value = field(row, option or default)
    if value is MISSING and option:
        raise InputError(f"This line has no field '{option}'.")
    return None if value is MISSING else value
