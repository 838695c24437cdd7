"""The filter in a page's address, where the privacy switch puts stand-ins for its values."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

from openeval.cli.viewer.url import STAND_IN, Url
from openeval.core.errors import InputError
from openeval.core.scoring.scorecard import MISSING, UNRESOLVED, Scorecard
from openeval.core.slicing.filters import Key, parse_filter
from openeval.store.queries.facts import RunFacts

_PRIVATE = ("data", "tag", "eval")
_WHY = "The privacy switch hides why."
_HIDDEN = f"No gate passes on these scores. {_WHY}"


class AddressFilter:
    """The conditions that an address repeats as `where`. Any value may be a stand-in."""

    def __init__(self, url: Url, facts: Callable[[], RunFacts], known: dict[str, str]) -> None:
        """`known` keeps what stand-ins stand for, since the store holds no bound or pattern."""
        self._url, self._facts, self._known = url, facts, known
        self._plain = [self._with_value(each, self._resolved) for each in url.all("where")]
        self.texts = self._plain
        """As the page and its links show them."""
        if url.private:
            self.texts = [self._with_value(each, self._hidden) for each in self._plain]

    def meant(self) -> list[str]:
        """Return the conditions with their real values, or raise `InputError`."""
        for plain, shown in zip(self._plain, self.texts, strict=True):
            try:
                (condition,) = parse_filter(plain)
            except InputError:
                if self._url.private:  # The error quotes it.
                    raise InputError(f"{shown} is not valid. {_WHY}") from None
                raise
            if self._is_unknown(condition.key, condition.value):
                raise InputError(
                    f"The viewer does not know what {condition.value} stands for. "
                    "Remove the condition, and type it again."
                )
        return self._plain

    def shown(self, key: Key, name: str) -> str:
        """Return a value's name, or under the privacy switch its stand-in."""
        return self._url.name(name, _kind(key)) if _is_private(key, name) else name

    def discreet(self, card: Scorecard) -> Scorecard:
        """Under the privacy switch, drop the faults, which may quote values and files."""
        if not self._url.private:
            return card
        notes = card.notes
        if card.faults:
            notes = [_HIDDEN, *(n for n in notes if not any(fault in n for fault in card.faults))]
        return replace(card, where=self.texts, notes=notes)

    def explained(self, error: str) -> str:
        """Return an error's text. Under the privacy switch, a value that it quotes is replaced."""
        for stand_in, value in self._known.items() if self._url.private else ():
            error = error.replace(f"'{value}'", f"'{stand_in}'")
        return error

    def _with_value(self, text: str, change: Callable[[Key | None, str], str]) -> str:
        """Change a condition's value if it is private, or all of a text that is no condition."""
        try:
            (condition,) = parse_filter(text)
        except InputError:
            return change(None, text)
        key, value = condition.key, condition.value
        if _is_private(key, value) and (changed := change(key, value)) != value:
            return str(replace(condition, value=changed))
        return text

    def _hidden(self, key: Key | None, value: str) -> str:
        if self._is_unknown(key, value):
            return value
        self._known[stand_in := Url.stand_in(value, _kind(key))] = value
        return stand_in

    def _resolved(self, key: Key | None, value: str) -> str:
        if key and value not in self._known and STAND_IN.fullmatch(value):
            for name in self._names(key):
                if Url.stand_in(name, _kind(key)) == value:
                    self._known[value] = name
        return self._known.get(value, value)

    def _is_unknown(self, key: Key | None, value: str) -> bool:
        """Tell a stand-in that was not resolved from a real value, which may look like one."""
        return bool(STAND_IN.fullmatch(value)) and not (key and value in self._names(key))

    def _names(self, key: Key) -> Iterable[str]:
        """List a key's values, and the folders of evals. This reads every slot."""
        names = set[str]()
        with suppress(InputError):  # The page that applies the filter says what is wrong with it.
            names = {name for each in set(self._facts().column(key)) for name in each}
        if key.family == "eval":
            return {each for name in names for each in accumulate(name.split("/"), "{}/{}".format)}
        return names


def _is_private(key: Key, value: str) -> bool:
    return key.family in _PRIVATE and value not in (MISSING, UNRESOLVED)


def _kind(key: Key | None) -> str:
    return "condition" if key is None else "eval" if key.family == "eval" else "value"
