"""Masks a text wherever it is spelt, at equal length, so that citations keep their places."""

import re
from dataclasses import replace

from openeval.core.codec import Json, compact, dumps, loads
from openeval.core.errors import InputError
from openeval.core.recording.citations import Citation
from openeval.core.recording.evidence import Evidence

SHORTEST = 4
_NO_CHANCE = 9
_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f", '"': '"', "/": "/", "\\": r"\\"}
_ADDRESS = re.compile("[0-9a-f]{64}")


class Mask:
    """A text to hide, in every spelling that JSON gives it."""

    def __init__(self, text: str) -> None:
        if len(text.strip("* \n")) < SHORTEST:
            raise InputError(f"The text to redact must have at least {SHORTEST} characters.")
        self.text = text
        self._pattern = re.compile("".join(map(_spellings, text)))
        # No writer of JSON escapes these, so a blob without them cannot hold the text.
        self._clue = max(re.findall(r"[A-Za-z0-9_ -]+", text), key=len, default="").encode()

    def string(self, text: str) -> str:
        """Replace each copy of the text with as many asterisks."""
        return self._pattern.sub(lambda found: "*" * len(found[0]), text)

    def blob(self, data: bytes) -> bytes:
        """Mask a blob: our own records value by value, and any other file as it stands."""
        if self._clue not in data:
            return data
        text = data.decode("utf-8", "surrogateescape")
        if not self._pattern.search(text):
            return data
        try:
            if data.lstrip()[:1] in b"{[" and dumps(value := loads(data)) == data:
                return dumps(self._value(value))
        except (ValueError, RecursionError):
            pass
        return self.string(text).encode("utf-8", "surrogateescape")

    def _value(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self.string(key): self._value(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._value(each) for each in value]
        if not isinstance(value, str) or (_ADDRESS.fullmatch(value) and value != self.text):
            return value
        return self.string(value)

    @property
    def is_numeric(self) -> bool:
        """Whether a number could spell the text."""
        return bool(re.fullmatch(r"-?[\d.]+", self.text, re.ASCII))

    def numbers(self, value: Json) -> Json:
        """Turn into asterisks each number in a value that spells the text.

        A short text is part of many numbers by chance, so it must be the whole of one.
        """
        if isinstance(value, dict):
            return {key: self.numbers(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self.numbers, value))
        if type(value) not in (int, float) or self.text not in (spelt := str(value)):
            return value
        is_whole = spelt.lstrip("-").removesuffix(".0") == self.text.lstrip("-").removesuffix(".0")
        return self.string(spelt) if is_whole or len(self.text) >= _NO_CHANCE else value

    def citation(self, cited: Citation, old: Evidence, new: Evidence) -> tuple[Citation, list[str]]:
        """Requote from the masked recording. Also gives the pieces of the text that it quoted."""
        if not cited.span or not cited.quote or not cited.rendering:
            return cited, []
        start, end = cited.span
        before = old.text(compact(cited), cited.rendering)
        quote = self.string(before)[start:end]
        pieces = [
            before[max(found.start(), start) : min(found.end(), end)]
            for found in self._pattern.finditer(before)
        ]
        path = cited.path and self.string(cited.path)
        text = cited.text and self.string(cited.text)
        after = new.text(compact(replace(cited, path=path, text=text)), cited.rendering)
        if after[start:end] != quote:  # A rendering that escapes the text has become shorter.
            start = after.find(quote)
        span = [start, start + len(quote)] if start >= 0 else None
        return replace(cited, quote=quote, span=span, text=text), [
            p for p in pieces if len(p.strip("* ")) >= SHORTEST
        ]


def _spellings(character: str) -> str:
    """A character as itself, or as JSON escapes it, however many times over."""
    if character.isascii() and (character.isalnum() or character in "_ -"):
        return re.escape(character)
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    forms = ["".join(rf"\\{{1,8}}u(?i:{unit})" for unit in units), re.escape(character)]
    if character in _ESCAPES:
        forms.insert(0, rf"\\{{1,8}}{_ESCAPES[character]}")
    before = r"(?:\r|\\{1,8}r)?" if character == "\n" else ""
    return f"{before}(?:{'|'.join(forms)})"
