"""The filter in a page's address, where the privacy switch puts stand-ins for its values."""

from dataclasses import replace

from starlette.responses import RedirectResponse, Response

from openeval.cli.viewer.url import Url
from openeval.core.scoring.scorecard import MISSING, UNRESOLVED, Scorecard
from openeval.core.slicing.conditions import meant_name
from openeval.core.slicing.filters import Condition, Key, parse_filter
from openeval.store.queries.facts import RunFacts

_PRIVATE = ("data", "tag", "eval")
_HIDDEN = "No gate passes on these scores. The privacy switch hides why."


def has_stand_ins(url: Url) -> bool:
    """Tell whether a condition may need an `AddressFilter`, which reads every slot, to be read."""
    conditions = parse_filter(url.all("where"))
    return any(each.value.startswith(f"{_kind(each.key)}-") for each in conditions)


class AddressFilter:
    """The conditions that an address repeats as `where`. Any value may be a stand-in."""

    def __init__(self, url: Url, facts: RunFacts) -> None:
        self._url, self._facts = url, facts
        written = parse_filter(url.all("where"))
        self.conditions = list(map(self._resolved, written))
        self.texts = list(map(self._text, self.conditions))
        """As the page and its links may show them."""
        self.redirect: Response | None = None
        """Every link repeats the address, so one that holds a private value is replaced first."""
        if url.private and self.texts != list(map(str, written)):
            self.redirect = RedirectResponse(url.changed(where=self.texts), 303)

    def shown(self, key: Key, name: str) -> str:
        """Return a value's name, or under the privacy switch its stand-in."""
        is_private = key.family in _PRIVATE and name not in (MISSING, UNRESOLVED)
        return self._url.name(name, _kind(key)) if is_private else name

    def discreet(self, card: Scorecard) -> Scorecard:
        """Under the privacy switch, drop the faults, which may quote values and files."""
        notes = card.notes
        if self._url.private and card.faults:
            notes = [_HIDDEN, *(n for n in notes if not any(fault in n for fault in card.faults))]
        return replace(card, where=self.texts, notes=notes)

    def _resolved(self, condition: Condition) -> Condition:
        key, value = condition.key, condition.value
        if key.family in _PRIVATE and value.startswith(f"{_kind(key)}-"):
            names = {name for each in set(self._facts.column(key)) for name in each}
            value = next((n for n in names if Url.stand_in(n, _kind(key)) == value), value)
        return replace(condition, value=value)

    def _text(self, condition: Condition) -> str:
        """A bound is the reader's own number or date, and has no stand-in."""
        if condition.operator not in ("=", "!=") or not self._url.private:
            return str(condition)
        found = self._facts.column(condition.key)
        name = meant_name(condition, {name for each in set(found) for name in each})
        return str(replace(condition, value=self.shown(condition.key, name)) if name else condition)


def _kind(key: Key) -> str:
    return "eval" if key.family == "eval" else "value"
