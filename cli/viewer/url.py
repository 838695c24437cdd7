"""All of the viewer's state is in the URL."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias
from urllib.parse import urlencode

from starlette.datastructures import QueryParams

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.benchmark.own_criteria import OwnCriterion
from openeval.core.codec import address_of, encode_text

Value: TypeAlias = str | int | Iterable[str] | None

STAND_IN = re.compile(r"(eval|group|value|condition)-[0-9a-f]{8}")
FILTERS = ("category", "lab", "family", "model")
SHARED = ("run", "as_of", *FILTERS, "where", "theme", "private")
"""These follow the reader from page to page."""
_LIST = ("q", "show", "order", "group", "only", "within", "page")
"""These say what Evals lists. They follow the reader to the pages under it, and back."""
_UNDER_EVALS = ("eval", "run", "judgment")
_SEARCH = ("q", "regex", "all")
"""These say what Search lists. As `hits.NAME`, they follow the reader through its eval runs."""
_OFFSETS = ("page", "after", "edits", "actions", "lines")
"""These say how far into a list a page is. A numbered list has `NAME-NUMBER`."""


class Url:
    """The address of a page, and those that it links to."""

    def __init__(self, path: str, params: QueryParams) -> None:
        self.path = path
        self._values = {name: [each for each in params.getlist(name) if each] for name in params}
        self.private = bool(self.get("private"))

    def get(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def number(self, name: str, default: int = 1) -> int:
        text = self.get(name)
        return int(text) if text.isdecimal() and len(text) < 19 else default

    def to(self, path: str, /, **values: Value) -> str:
        """Another page, under the same run, point and filters."""
        kept = {name: self.all(name) for name in SHARED}
        here, there = _list_prefix(self.path), _list_prefix(path)
        if here is not None and there is not None:
            kept |= {there + name: self.all(here + name) for name in _LIST}
        if here and self.search and path.split("/")[1] in ("run", "judgment"):
            kept |= {f"hits.{name}": self.all(f"hits.{name}") for name in _SEARCH}
        return _url(path, values | {name: kept[name] for name in kept if name not in values})

    def changed(self, path: str | None = None, /, **values: Value) -> str:
        """This page, with some values replaced. None removes one. A new filter turns to page 1."""
        return _url(path or self.path, self._outlasting(values) | values)

    def made_private(self, **values: Value) -> str:
        """This page under the privacy switch. Its filters stay, and its searches are dropped."""
        prefix = _list_prefix(self.path) or ""
        searches = dict.fromkeys(("q", f"{prefix}q", "hits.q"))
        group = self.get(f"{prefix}group")
        if group and not STAND_IN.fullmatch(group):
            values[f"{prefix}group"] = self.stand_in(group, "group")
        return self.changed(None, private=1, **searches, **values)

    @property
    def search(self) -> dict[str, str]:
        """The search whose hits led to this page, or nothing."""
        is_hit = self.get("hits.q") and not self.private
        return {name: self.get(f"hits.{name}") for name in _SEARCH} if is_hit else {}

    def to_hit(self, eval_run: str, match: int | None = None) -> str:
        """An eval run that this page's search found, opened at a passage if `match` numbers one."""
        asked = {name: self.get(name) for name in _SEARCH}
        hits = {f"hits.{name}": value for name, value in asked.items()}
        return self.to("/run", id=eval_run, match=match, **(asked if match else {}), **hits)

    def having(self, **values: Value) -> "Url":
        """Return this address with some values replaced. None removes one."""
        return _parsed(self.changed(**values))

    @property
    def is_under_evals(self) -> bool:
        """Whether it is the page of an eval, an eval run or a judgment."""
        return bool(_list_prefix(self.path))

    def of_list(self) -> "Url":
        """Return the address of the list of evals that this page is, or was reached from."""
        return _parsed(self.to("/evals"))

    def widened(self, *names: str) -> str:
        """This page, with some of the choices of its list of evals removed."""
        prefix = _list_prefix(self.path) or ""
        return self.changed(None, **{prefix + name: None for name in (*names, "page")})

    def fields(self, *without: str) -> list[tuple[str, str]]:
        """What a form must carry, so that it changes only its own fields."""
        values = self._outlasting(without)
        kept = (name for name in values if name not in without and not _is_offset(name))
        return [(name, value) for name in kept for value in values[name]]

    def _outlasting(self, changed: Iterable[str]) -> dict[str, list[str]]:
        """Return the values that still hold once some change. Under a new filter no offset does."""
        if {*FILTERS, "where"}.isdisjoint(changed):
            return self._values
        offsets = {name for name in self._values if _is_offset(name.removeprefix("evals."))}
        return {name: each for name, each in self._values.items() if name not in offsets}

    def name(self, text: str, kind: str = "eval") -> str:
        """An eval's or a group's name. The privacy switch gives a stand-in, in links too."""
        return self.stand_in(text, kind) if self.private else text

    def criterion(self, criterion: CriterionDefinition) -> str:
        """A criterion's name. That of a case's own is its text, which the privacy switch hides."""
        is_own = isinstance(criterion, OwnCriterion)
        return self.name(criterion.name, "criterion") if is_own else criterion.name

    def judge(self, name: str) -> str:
        """Return a judge's name, less any folder under the privacy switch.

        A judge's name may begin with its eval's folder.
        """
        return name.rpartition("/")[2] if self.private else name

    @staticmethod
    def stand_in(text: str, kind: str = "eval") -> str:
        return f"{kind}-{address_of(encode_text(text))[:8]}"


def _is_offset(name: str) -> bool:
    return name.partition("-")[0] in _OFFSETS


def _list_prefix(path: str) -> str | None:
    """Return the prefix of the eval list's parameters on a page, or None if it has none.

    A page under Evals may have a search and pages of its own, so the list's are named apart.
    """
    if path == "/evals":
        return ""
    return "evals." if path.split("/")[1] in _UNDER_EVALS else None


def _parsed(address: str) -> Url:
    path, _, query = address.partition("?")
    return Url(path, QueryParams(query))


def _url(path: str, values: Mapping[str, Value]) -> str:
    given = {name: value for name, value in values.items() if value is not None and value != ""}
    query = urlencode(given, doseq=True, safe="/", errors="backslashreplace")
    return f"{path}?{query}" if query else path
