"""Splits TypeScript into tokens, so that it can be read with no runtime and without running it."""

import re
from typing import NamedTuple

from openeval import InputError

_TEMPLATE = re.compile(r"[`}](?>(?:\\.|\$(?!\{)|[^\\`$])*)(?:`|\$\{)", re.S)
_REGEX = re.compile(r"/(?>(?:\\.|\[(?>(?:\\.|[^\\\]\n])*)\]|[^\\/\[\n])+)/\w*")
_TOKEN = re.compile(
    r"""(?P<blank>[\s\ufeff]+ | (?://|\A\#!)[^\n\u2028\u2029]* | /\*.*?\*/)
      | (?P<string>"(?>(?:\\.|[^\\"\n])*)" | '(?>(?:\\.|[^\\'\n])*)')
      | (?P<unclosed>/\*|["'`])
      | (?P<number>\.?\d[\w.]*)
      | (?P<word>[\w$\#]+)
      | (?P<mark>\+\+ | -- | => | \.\.\. | !==? | .)""",
    re.S | re.X,
)
_ESCAPE = re.compile(r"\\(?:u\{([\da-fA-F]{1,5})\}|u([\da-fA-F]{4})|x([\da-fA-F]{2})|(.))", re.S)
_ESCAPED = dict(zip("bfnrtv0", "\b\f\n\r\t\v\0", strict=True)) | {"\n": ""}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_BEFORE_A_VALUE = {"await", "case", "default", "delete", "do", "else", "in", "instanceof"} | {
    *("new", "of", "return", "throw", "typeof", "void", "yield")
}


class Token(NamedTuple):
    kind: str
    """`word`, `number`, `string`, `regex`, `mark`, or `template` for the text around a `${}`."""
    text: str
    line: int
    depth: int
    """How many brackets are open around it."""

    @property
    def value(self) -> str | None:
        """What a string, or a template with no `${}`, says."""
        if self.kind == "string" or (self.kind == "template" and self.text[0] == self.text[-1]):
            units = _ESCAPE.sub(_unescape, self.text[1:-1]).encode("utf-16", "surrogatepass")
            return units.decode("utf-16", "surrogatepass")
        return None


END = Token("end", "", 0, 0)


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2] or escape[3]
    return chr(int(code, 16)) if code else _ESCAPED.get(escape[4], escape[4])


def tokenize(source: str) -> list[Token]:
    """Split a source into tokens.

    Comments and spaces are left out. Unbalanced quotes and brackets are errors.
    """
    source = source.replace("\r\n", "\n").replace("\r", "\n")
    tokens: list[Token] = []
    opened: list[int] = []
    at, line, divides = 0, 1, False
    while at < len(source):
        in_template = bool(opened) and tokens[opened[-1]].kind == "template"
        kind, text = _next(source, at, divides, in_template)
        if kind == "unclosed":
            raise _invalid(f"this {text} is never closed", line)
        if kind != "blank":
            opener = _close(text[0], line, tokens, opened) if text[0] in ")]}" else None
            tokens.append(Token(kind, text, line, len(opened)))
            if text in _CLOSERS or (kind == "template" and text.endswith("${")):
                opened.append(len(tokens) - 1)
            divides = _ends_a_value(tokens, opener, divides)
        at, line = at + len(text), line + text.count("\n")
    if opened:
        raise _invalid(
            f"this {tokens[opened[-1]].text[-1]} is never closed", tokens[opened[-1]].line
        )
    return tokens


def _next(source: str, at: int, divides: bool, in_template: bool) -> tuple[str, str]:
    if source[at] == "`" or (source[at] == "}" and in_template):
        found = _TEMPLATE.match(source, at)
        return ("template", found[0]) if found else ("unclosed", "`")
    found = _TOKEN.match(source, at)
    assert found is not None and found.lastgroup is not None
    if found[0] == "/" and not divides and (regex := _REGEX.match(source, at)):
        return "regex", regex[0]
    return found.lastgroup, found[0]


def _close(bracket: str, line: int, tokens: list[Token], opened: list[int]) -> int:
    if not opened or _CLOSERS[tokens[opened[-1]].text[-1]] != bracket:
        raise _invalid(f"this {bracket} closes nothing that is open", line)
    return opened.pop()


def _ends_a_value(tokens: list[Token], opener: int | None, after_a_value: bool) -> bool:
    """Tell whether the last token ends a value.

    After a value a slash divides. Anywhere else it starts a regular expression.
    """
    last = tokens[-1]
    if last.kind == "word":
        return last.text not in _BEFORE_A_VALUE or (len(tokens) > 1 and tokens[-2].text == ".")
    if last.text == ")":
        return not opener or tokens[opener - 1].text not in ("if", "for", "while")
    if last.text in ("!", "++", "--"):
        return after_a_value and tokens[-2].line == last.line
    return last.text == "]" or (last.kind != "mark" and not last.text.endswith("${"))


def _invalid(problem: str, line: int) -> InputError:
    return InputError(f"This is not valid TypeScript: {problem}.", line=line)
