"""Reads a large JSON object member by member, and its one long array element by element."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from openeval import InputError, Json
from openeval.unstable import MAX_RECORD_BYTES, open_text

_CHUNK = 1 << 20
_NOT_SPACE = re.compile(r"[^ \t\r\n]")


class Member(NamedTuple):
    key: str
    value: Json
    text: str
    line: int


def members(path: Path, array: str) -> Iterator[Member]:
    """Each top-level member. For the key `array`, each of its elements instead.

    If that key holds an object, its members count as top-level ones.
    """
    with open_text(path) as file:
        stream = JsonStream(file, path)
        yield from _members(stream, array, top=True)
        stream.end()


def _members(stream: "JsonStream", array: str, top: bool) -> Iterator[Member]:
    for _ in stream.elements("{", "}"):
        key = stream.key()
        if key == array and stream.peek() == "[":
            yield from (stream.value(key) for _ in stream.elements("[", "]"))
        elif key == array and top and stream.peek() == "{":
            yield from _members(stream, array, top=False)
        else:
            yield stream.value(key)


class JsonStream:
    """A cursor over JSON text, which holds only the value in hand."""

    def __init__(self, file: TextIO, path: Path) -> None:
        self._file, self._path, self._decoder = file, path, json.JSONDecoder()
        self._text, self._at, self._line = "", 0, 1

    def elements(self, opening: str, closing: str) -> Iterator[None]:
        self.expect(opening)
        if self.peek() != closing:
            yield
            while self.peek() != closing:
                self.expect(",")
                yield
        self.expect(closing)

    def key(self) -> str:
        if self.peek() != '"':
            raise self._error("expecting a key in double quotes", self._at)
        key: str = self.value("").value
        self.expect(":")
        return key

    def peek(self) -> str:
        if not self._skip_space():
            raise self._error("it is cut short", self._at)
        return self._text[self._at]

    def end(self) -> None:
        if self._skip_space():
            raise self._error("more follows its end", self._at)

    def _skip_space(self) -> bool:
        """Whether anything follows."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._advance(len(self._text))
            if not self._read():
                return False
        self._advance(found.start())
        return True

    def expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._error(f"expecting '{mark}'", self._at)
        self._advance(self._at + 1)

    def value(self, key: str) -> Member:
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos > len(self._text) - 20 or error.msg.startswith("Unterminated")
                if not cut or not self._read():
                    raise self._error(
                        "it is cut short" if cut else error.msg.lower(), error.pos
                    ) from None
                continue
            except RecursionError:
                raise self._error("it nests too deeply", self._at) from None
            except ValueError:
                raise self._error("a number has too many digits", self._at) from None
            # A number at the end of the buffer may go on in the next chunk.
            if end < len(self._text) - 20 or not self._read():
                member = Member(key, value, self._text[self._at : end], self._line)
                self._advance(end)
                return member

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read(self) -> bool:
        unread = len(self._text) - self._at
        if unread > MAX_RECORD_BYTES:
            raise self._error(f"one record is larger than {MAX_RECORD_BYTES >> 20} MiB", self._at)
        if more := self._file.read(max(_CHUNK, min(unread, MAX_RECORD_BYTES + 1 - unread))):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _error(self, problem: str, at: int) -> InputError:
        line = self._line + self._text.count("\n", self._at, at)
        return InputError(f"This is not valid JSON: {problem}.", self._path, line)
