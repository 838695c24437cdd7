"""Orders values. 3.10 comes after 3.9 as a version, and before it as a number."""

import re
from collections.abc import Collection, Iterable

from openeval.core.scoring.scorecard import MISSING, UNRESOLVED
from openeval.core.slicing.values import number_in
from openeval.core.text import natural

_VERSION = re.compile(r"[vV]?(\d{1,30}(?:\.\d{1,30})*)", re.ASCII)
_ENDS_IN_ZERO = re.compile(r"\d+\.[1-9]\d*0", re.ASCII)
_SHARE = re.compile(r"0(?:\.\d+)?|1", re.ASCII)

Version = tuple[int, ...]


def version_in(name: str) -> Version | None:
    """Return the version that a name spells, or None. 3.9, 3.9.0 and v3.9 are one version."""
    if not (found := _VERSION.fullmatch(name)):
        return None
    parts = list(map(int, found[1].split(".")))
    while parts and not parts[-1]:
        parts.pop()
    return tuple(parts)


def is_only_version(name: str) -> bool:
    """Tell whether a name spells a version and no number, as 3.9.1 and v3 do."""
    return number_in(name) is None and version_in(name) is not None


def are_versions(names: Collection[str]) -> bool:
    """Tell whether at least half of the names whose order is in doubt can only be versions."""
    sure = sum(map(is_only_version, names))
    return 0 < sure >= sum("." in each and number_in(each) is not None for each in names)


def suggest_versions(names: Iterable[str]) -> bool:
    """Tell whether any name is spelt as a version would be, and a plain number would not."""
    return any(is_only_version(each) or _ENDS_IN_ZERO.fullmatch(each) for each in names)


def are_shares(names: Collection[str]) -> bool:
    """Tell whether names look like a table's numbers from 0 to 1, such as 0.25 and 0.50."""
    numbers = [each for each in names if version_in(each) is not None]
    widths = {len(each) for each in numbers if "." in each}
    is_even = len(widths) <= 1 or not suggest_versions(numbers)
    return is_even and all(map(_SHARE.fullmatch, numbers))


def in_order(names: Collection[str]) -> list[str]:
    """Sort names: versions or numbers by size, then texts, then what is missing or unresolved."""
    widths = {len(each.partition(".")[2]) for each in names if version_in(each) and "." in each}
    is_uneven = len(widths) > 1 and any(map(_ENDS_IN_ZERO.fullmatch, names))
    size = version_in if is_uneven or are_versions(names) else number_in

    def place(name: str) -> tuple[bool, bool, object, str]:
        found = size(name)
        rank = natural(name.casefold()) if found is None else found
        return name in (MISSING, UNRESOLVED), found is None, rank, name

    return sorted(names, key=place)
