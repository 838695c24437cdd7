"""What a module exports, read from its tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from openeval import InputError, Json
from openeval.plugins._shared.typescript.tokens import END, Token

_CONSTANTS = {"true": True, "false": False, "null": None}
_DEEPEST = 20


@dataclass(frozen=True)
class Literal:
    value: Json
    line: int
    span: slice
    """The tokens that spell it."""


def exported_names(tokens: Sequence[Token]) -> Iterator[tuple[str, Token]]:
    """Each exported value, with the token of its local name. `export *` gives "*"."""
    padded = [*tokens, END, END, END]
    for at, token in enumerate(tokens):
        if token.text != "export" or token.depth or padded[at - 1].text == ".":
            continue
        first, second = padded[at + 1 : at + 3]
        if first.text == "{":
            yield from _listed(padded, at + 2)
        elif first.text in ("default", "*"):
            yield first.text, first
        elif first.text not in ("type", "interface", "declare"):
            yield second.text, second


def _listed(tokens: Sequence[Token], at: int) -> Iterator[tuple[str, Token]]:
    start = at
    while tokens[at - 1].text != "}":
        if tokens[at].text in (",", "}"):
            if start < at and tokens[start].text != "type":
                yield tokens[at - 1].text, tokens[start]
            start = at + 1
        at += 1


def exported_literal(tokens: Sequence[Token], name: str) -> Literal | None:
    """Read an exported literal, if there is one.

    It may name other constants of the file that are literals too.
    """
    local = next((token for each, token in exported_names(tokens) if each == name), None)
    return None if local is None else _Reader(tokens, name).constant(local, 0)


class _Reader:
    def __init__(self, tokens: Sequence[Token], subject: str) -> None:
        self._tokens, self._subject, self._at = [*tokens, END], subject, 0
        self._declared = {
            self._tokens[at + 1].text: at + 1
            for at, token in enumerate(tokens)
            if token.text in ("const", "let", "var")
            and not token.depth
            and self._tokens[at - 1].text != "as"
        }

    def constant(self, name: Token, depth: int) -> Literal:
        if name.text not in self._declared or depth > _DEEPEST:
            raise self._not_literal(name)
        resume, self._at = self._at, self._declared[name.text]
        line = self._take().line
        while (token := self._take()).text != "=" or token.depth:  # Past a type annotation.
            continue
        start = self._at
        literal = Literal(self._value(depth + 1), line, slice(start, self._at))
        after = self._tokens[self._at]
        if after.kind not in ("word", "end") and after.text != ";":
            raise self._not_literal(after)
        self._at = resume
        return literal

    def _take(self) -> Token:
        if (token := self._tokens[self._at]) is END:
            raise self._not_literal(self._tokens[-2])
        self._at += 1
        return token

    def _skip(self, text: str) -> bool:
        found = self._tokens[self._at].text == text
        self._at += found
        return found

    def _value(self, depth: int) -> Json:
        token = self._take()
        if depth > _DEEPEST:
            raise self._not_literal(token)
        if token.text == "{":
            return {k: v for _ in self._items("}") for k, v in self._properties(depth + 1).items()}
        if token.text == "[":
            return [each for _ in self._items("]") for each in self._elements(depth + 1)]
        if (
            token.text == "("
            and len(inner := [self._value(depth + 1) for _ in self._items(")")]) == 1
        ):
            return inner[0]
        if token.value is not None:
            return token.value
        if token.text in _CONSTANTS:
            return _CONSTANTS[token.text]
        if token.kind == "number":
            return self._number(token)
        if token.text in ("+", "-") and self._tokens[self._at].kind == "number":
            return self._number(self._take()) * (-1 if token.text == "-" else 1)
        return self.constant(token, depth).value

    def _number(self, token: Token) -> float:
        text = token.text
        if text[-1] in "eE":  # The sign of an exponent is a token of its own.
            text += self._take().text + self._take().text
        try:
            return float(text)
        except ValueError:
            raise self._not_literal(token) from None

    def _items(self, closer: str) -> Iterator[None]:
        """Yields at the start of each item, for the caller to read it."""
        while not self._skip(closer):
            yield
            if self._skip("as") or self._skip("satisfies"):
                self._skip_type()
            if not self._skip(",") and self._tokens[self._at].text != closer:
                raise self._not_literal(self._take())

    def _skip_type(self) -> None:
        depth, angles = self._tokens[self._at].depth, 0
        while (token := self._tokens[self._at]).depth >= depth:
            if token.text == "," and token.depth == depth and not angles:
                return
            angles += (token.text == "<") - (token.text == ">")
            self._take()

    def _properties(self, depth: int) -> dict[str, Json]:
        key = self._take()
        if key.text == "..." and isinstance(spread := self._value(depth), dict):
            return spread
        if key.kind not in ("word", "string", "number"):
            raise self._not_literal(key)
        value = self._value(depth) if self._skip(":") else self.constant(key, depth).value
        return {key.text if key.value is None else key.value: value}

    def _elements(self, depth: int) -> list[Json]:
        first, is_spread = self._tokens[self._at], self._skip("...")
        value = self._value(depth)
        if not is_spread:
            return [value]
        if not isinstance(value, list):
            raise self._not_literal(first)
        return value

    def _not_literal(self, token: Token) -> InputError:
        return InputError(
            f"`{self._subject}` is read without running the file, so write it out here as a "
            "literal of objects, arrays, strings and numbers.",
            line=token.line,
        )
