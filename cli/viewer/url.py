"""All of the viewer's state is in the URL."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias
from urllib.parse import urlencode

from starlette.datastructures import QueryParams

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.benchmark.own_criteria import OwnCriterion
from openeval.core.codec import address_of, encode_text

Value: TypeAlias = str | int | Iterable[str] | None

FILTERS = ("category", "lab", "family", "model")
SHARED = ("run", "as_of", *FILTERS, "where", "theme", "private")
"""These follow the reader from page to page."""
_LIST = ("q", "show", "order", "group", "only", "within", "page")
"""These say what Evals lists. They follow the reader to the pages under it, and back."""
_UNDER_EVALS = ("eval", "run", "judgment")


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
        return _url(path, values | {name: kept[name] for name in kept if name not in values})

    def changed(self, path: str | None = None, /, **values: Value) -> str:
        """This page, with some values replaced. None removes one."""
        return _url(path or self.path, self._values | values)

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
        kept = (name for name in self._values if name not in (*without, "page"))
        return [(name, value) for name in kept for value in self._values[name]]

    def name(self, text: str, kind: str = "eval") -> str:
        """An eval's or a group's name. The privacy switch gives a stand-in, in links too."""
        return self.stand_in(text, kind) if self.private else text

    def criterion(self, criterion: CriterionDefinition) -> str:
        """A criterion's name. That of a case's own is its text, which the privacy switch hides."""
        is_own = isinstance(criterion, OwnCriterion)
        return self.name(criterion.name, "criterion") if is_own else criterion.name

    def judge(self, name: str) -> str:
        """A judge's name may begin with its eval's folder."""
        return name.rpartition("/")[2] if self.private else name

    @staticmethod
    def stand_in(text: str, kind: str = "eval") -> str:
        return f"{kind}-{address_of(encode_text(text))[:8]}"


def _list_prefix(path: str) -> str | None:
    """A page under Evals may have a search and pages of its own, so the list's are named apart."""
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
