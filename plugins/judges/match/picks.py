"""Finds which options an answer to a multiple-choice question picks."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from openeval.plugins.judges.match.marks import last_mark

_OPENING = r"""(?:[\s*_`"'$(\[{:>#]|\\[(\[]|\\(?:text\w*|math\w+)|<\w+>|- )"""
_CLOSING = r"""(?:[*_`"'$)\]}]|\\[)\]]|</\w+>)"""
_LEAD = re.compile(rf"(?i)(?>(?:{_OPENING}|(?:option|choice|letter|either|both)s?\b)*)")
_LETTER = re.compile(
    rf"(?<![A-Za-z\d])([A-Za-z])(?![A-Za-z\d]|['.-][A-Za-z]|\+\+|#| ?=)(?P<closing>(?>{_CLOSING}*))"
)
# After "(B)", a space leads to the option's text, which may be "I and II".
_JOINT = re.compile(
    r" ?,? ?(?i:(?P<or>or\b(?: maybe| perhaps)?|/)|and\b|[,&;]) ?"
    r"|(?<=\w) (?=[A-H]\b)| (?=\([A-Z]\))"
)
_NEXT_WORD = re.compile(r" +([A-Za-z]+)")
_AFTER_A_LETTER = {"and", "or", "is", "as", "because", "since", "which", "seems", "but", "with"}
_STATEMENT = re.compile(
    r"""(?ix)
    (?<!if\ the\ )(?<!incorrect\ )(?<!wrong\ )(?<!tempting\ )
    \b(?:answers?|(?:correct|best|right|final|my|closest|most\ \w+)
        \ (?:option|choice|one|letter|statement)s?)
    (?:\ (?:to|for)\ (?:this|the|your)(?:\ \w+){1,3}?|\ here)?[*_"']*
    (?:\ (?:is|are|(?:would|should|must|will)\ be)\b|\ ?[:=]|\ -\ |(?=[ \t]*\n))
    (?:,?\ (?:clearly|therefore|thus|probably|(?:most\ )?likely|definitely|actually),?)?
    | \bI(?:'d|'ll|\ would|\ will)?\ (?:choose|pick|select|go\ with)\b
    | \b(?:actually|wait|no),?\ it(?:'s|\ is|\ should\ be)\b
    | 答案[是为:]+ | 故选 | \#\#\#\#(?=\ *\(?[A-Z]\)?\s*\Z)
    """
)
_APPROVED = re.compile(
    rf"(?<![A-Za-z\d])([A-Z]){_CLOSING}*(?: \([^()\n]{{1,80}}\))? (?:is|would be) "
    r"(?:the )?(?:(?:correct|right|best)(?: answer| option| choice| one)?|answer)\b(?! in| only)"
)
_REJECTED = re.compile(r"(?i)[^.,;\n]{0,3} (?:is|are)(?:n't| not| wrong| incorrect| false)")
_DENIAL = re.compile(
    r"(?i)(?:\bnot|n't|\bnor|\bneither|rules? out|eliminate|rather than|instead of)"
    r"(?: be| think it's| think it is)?[ (*]*(?:option |choice )?[(*]*\Z"
)
_CUE = re.compile(
    r"(?i)(?:\b(?:option|choice|think|is|it's|be|say|guess|probably|so|thus|therefore|hence"
    r"|go with|choose|pick)[,:]? +|(?<![A-Za-z\d])\(|\*\*|\[)\Z"
)
_LINE_LABEL = re.compile(r"(?m)^[ \t*#(-]*(?:Option )?([A-Za-z])[*]*[.):](?![A-Za-z])")


class Question(NamedTuple):
    """The letters on offer, with the options' texts and numeric labels where they are known."""

    letters: str
    texts: list[str]
    labels: list[str]


class Pick(NamedTuple):
    """The options that a passage names."""

    letters: frozenset[str]
    span: tuple[int, int]
    is_hedge: bool = False
    """Whether they are alternatives, as in "A or B"."""
    is_clear: bool = True
    """False for a letter that may be no option, as in "vitamin C", and a text in passing."""


def bare(text: str) -> str:
    """Return an option's text in the form in which two are compared."""
    return " ".join(text.casefold().strip(" \t\r\n*_`\"'$").removesuffix(".").strip("*").split())


def picked(text: str, question: Question) -> Pick | None:
    """Return the answer's pick, or None if it makes none that is clear."""
    statements = reversed(list(_STATEMENT.finditer(text)))
    stated = [next(filter(None, (_at(text, each.end(), question) for each in statements)), None)]
    if mark := last_mark(text):
        stated.append(_at(text[: mark[1]], mark[0], question))
    if last := max(filter(None, stated), key=lambda pick: pick.span, default=None):
        return last
    approved = [each for each in _APPROVED.finditer(text) if each[1] in question.letters]
    if len({each[1] for each in approved}) == 1:
        at = approved[-1].start()
        return next((each for each in mentions(text, question) if at in range(*each.span)), None)
    last_line = text.rfind("\n") + 1
    closing = _at(text, last_line, question)
    if closing and re.fullmatch(r"\W*", text[closing.span[1] :]) and not _is_listed(text, closing):
        return closing
    opening = _at(text, 0, question)
    following = opening and _NEXT_WORD.match(text, opening.span[1])
    if opening and (not following or following[1] in ("because", "since")):
        return opening
    named = list(mentions(text, question))
    if closing and _LINE_LABEL.match(text, last_line) and not _is_listed(text, closing):
        named = [closing, *(each for each in named if each.span[0] >= closing.span[1])]
    clear = [each for each in named if each.is_clear]
    return clear[-1] if clear and all(e.letters <= clear[-1].letters for e in named) else None


def mentions(text: str, question: Question) -> Iterator[Pick]:
    """Yield each passage that names an option, by letter or by text, and does not reject it."""
    end = 0
    for found in _LETTER.finditer(text):
        start = found.start()
        before = text[max(start - 30, 0) : start]
        is_marked = found[1].isupper() or (found["closing"][:1] == ")" and _CUE.search(before))
        if start >= end and is_marked and (pick := _letters_at(text, start, question)):
            end = pick.span[1]
            if not _DENIAL.search(before) and not _REJECTED.match(text, end):
                is_clear = _CUE.search(before) or len(pick.letters) > 1 or not before
                yield pick._replace(is_clear=bool(is_clear))
    lowered = text.lower() if len(text.lower()) == len(text) else text
    for letter, option in zip(question.letters, map(bare, question.texts), strict=False):
        start = lowered.rfind(option) if len(option) > 1 or option.isdigit() else -1
        before, end = text[max(start - 30, 0) : max(start, 0)], start + len(option)
        is_whole = not before[-1:].isalnum() and not re.match(r"\w|[.,]\d", text[end : end + 2])
        if start >= 0 and is_whole and not _DENIAL.search(before):
            concludes = _CUE.search(before) and re.fullmatch(r"\W*", text[end:])
            yield Pick(frozenset(letter), (start, end), is_clear=bool(concludes))


def _at(text: str, start: int, question: Question) -> Pick | None:
    """Read the options that are named from `start` on, by their letters or by one's whole text."""
    lead = _LEAD.match(text, start)
    at = lead.end() if lead else start
    line = text[at : at + 1000].partition("\n")[0]
    pick = _letters_at(text, at, question)
    if pick is None or len(bare(line)) > 2:
        # An option may start like a letter, as "E. coli" and "A rise in prices" do.
        texts = [bare(each) for each in question.texts]
        lettered = [f"{a} {b}" for a, b in zip(question.letters.lower(), texts, strict=False)]
        for passage in (line, line.partition(". ")[0]):
            for names in (question.labels, texts, lettered):
                if bare(passage) and names.count(bare(passage)) == 1:
                    letter = question.letters[names.index(bare(passage))]
                    return Pick(frozenset(letter), (at, at + len(passage)))
    if pick is None or _REJECTED.match(text, pick.span[1]):
        return None
    # A list of every option picks none.
    is_item = _LINE_LABEL.match(text, text.rfind("\n", 0, at) + 1) and pick.letters == {"A"}
    later = is_item and _LINE_LABEL.search(text, pick.span[1])
    is_list = (later and later[1] in "Bb") or re.search(r"^A\W.*\bB[.)] .*\bC[.)] ", line)
    return None if is_list else pick


def _letters_at(text: str, start: int, question: Question) -> Pick | None:
    """Read "B", or a run such as "A, B or C"."""
    letters, at, end, is_hedge, joint = set[str](), start, start, False, None
    while (found := _LETTER.match(text, at)) and found[1].upper() in question.letters:
        following = None if found["closing"] else _NEXT_WORD.match(text, found.end())
        word = following[1].lower() if following and len(following[1]) > 1 else None
        may_be_word = found[1] in "AI" or found[1].islower()
        if word and may_be_word and word not in _AFTER_A_LETTER:
            break
        # In "B, and C is wrong", the second letter opens a clause of its own.
        is_clause = word and word not in ("and", "or", "are", "because")
        if joint and not joint["or"] and (is_clause or _REJECTED.match(text, found.end())):
            break
        letters.add(found[1].upper())
        end, is_hedge = found.end(), is_hedge or bool(joint and joint["or"])
        if not (joint := _JOINT.match(text, end)):
            break
        lead = _LEAD.match(text, joint.end())
        at = lead.end() if lead and "\n" not in lead[0] else joint.end()
    return Pick(frozenset(letters), (start, end), is_hedge) if letters else None


def _is_listed(text: str, pick: Pick) -> bool:
    """Tell whether the last line ends a list of options, whose last item comes just before it."""
    earlier = [each[1].upper() for each in _LINE_LABEL.finditer(text, 0, text.rfind("\n") + 1)]
    is_item = _LINE_LABEL.match(text, text.rfind("\n") + 1)
    return bool(is_item and earlier and ord(earlier[-1]) + 1 == ord(min(pick.letters)))
