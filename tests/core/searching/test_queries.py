"""What a query matches, and that the test of a record's bytes loses nothing."""

import json
import random
import sys
import unicodedata

import pytest
import regex

from openeval.core.errors import InputError
from openeval.core.recording.model import Message, Recording, ToolCall
from openeval.core.searching.passages import in_recording
from openeval.core.searching.query import query_of

PIECES = [*'abiksAIKS "\\\n/.:,1', "ss", "fi", "ß", "ſ", "\u212a", "İ", "ı", "ﬁ", "é", "e\u0301", "\u0323", "Σ", "ς", "日", "\ud800", "😀", "\x1b"]  # fmt: skip
PATTERNS = ["ab", "(ab|ks)", "a?b", "(?:ss)+", "(k|)a", "i.s", "(?!a)b", "[ab]k", "(?-i:A)b", "(?:ab){e<=1}", "[[:alpha:]]k", r"\x61b", r"a\b", "fi|é", "k{0}a", "(?f)ss", "(?x)a b", r"a\Kb"]  # fmt: skip


def quotes(wanted, text, regex=False):
    return [text[start:end] for start, end in query_of(wanted, regex).spans(text)]


@pytest.mark.parametrize(
    "wanted, text, found",
    [
        ("STRASSE", "ß Straße strasse", ["Straße", "strasse"]),
        ("café", "cafe\u0301 cafe CAFÉ", ["cafe\u0301", "CAFÉ"]),
        ("cafe\u0301", "ﬁ café", ["café"]),
        ("cafe", "cafe\u0301 café", []),
        ("ΟΔΟΣ", "οδος", ["οδος"]),
        ("한", "\u1112\u1161\u11ab글", ["\u1112\u1161\u11ab"]),
        ("s", "aßb", ["ß", "ß"]),
        ("a.c", "abc a.c", ["a.c"]),
        ("end", "ße\u0301 " * 500 + "End", ["End"]),
    ],
)
def test_case_and_the_form_of_accents_are_ignored(wanted, text, found):
    assert quotes(wanted, text) == found


def test_a_regular_expression_follows_the_same_rules():
    assert quotes(r"^CAF.\b", "e\u0301\ncafe\u0301 x", True) == ["cafe\u0301"]
    assert quotes("(?-i:Ab)", "ab Ab", True) == ["Ab"]
    assert quotes("(?=b)", "ab", True) == ["b"]


@pytest.mark.parametrize(
    "wanted, said",
    [(" ", "nothing to search"), ("(a", "not valid: missing"), ("(a{9999}){9999}", "repeats"), ("(a|aa)+$", "too long")],
)  # fmt: skip
def test_a_bad_query_is_refused(wanted, said, monkeypatch):
    monkeypatch.setattr("openeval.core.searching.query._SECONDS_A_RECORD", 0.05)
    with pytest.raises(InputError, match=said):
        quotes(wanted, "a" * 80 + "!", True)


def test_the_prefilter_loses_no_match():
    chance, matched, skipped = random.Random(1), 0, 0
    for _ in range(6000):
        pieces = chance.sample(PIECES, 7)
        text, is_regex = "".join(chance.choices(pieces, k=8)), chance.random() < 0.4
        value = chance.choice([text, {text: [text, 1e-5]}, json.dumps({"x": text})])
        item = chance.choice([Message("m", "user", text), ToolCall("t", "", input=value)])
        start = chance.randrange(len(text))
        wanted = chance.choice([text[start : start + 3].upper(), text[start:].casefold(), "".join(chance.choices(PIECES, k=2))])  # fmt: skip
        wanted = "".join(chance.choices(PATTERNS, k=chance.randint(1, 2))) if is_regex else wanted
        if wanted.strip():
            query, recording = query_of(wanted, is_regex), Recording(items=[item])
            found, possible = in_recording(query, recording), query.may_match(recording.encode())
            assert possible or not found, (wanted, item)
            assert all(each.start < each.end <= len(each.text) for each in found)
            matched, skipped = matched + bool(found), skipped + (not possible)
    assert matched > 1000 and skipped > 200


def test_the_prefilter_knows_each_character_that_passes_for_a_letter():
    others = "".join(c for c in map(chr, range(128, min(sys.maxunicode, 0x20000))) if c.isalpha())
    folded = (c for c in others if regex.search("[a-z]", unicodedata.normalize("NFC", unicodedata.normalize("NFC", c).casefold())))  # fmt: skip
    for character in {*folded, *regex.findall("(?i)[a-z]", others)}:
        assert query_of("zzz").may_match(character.encode()), ascii(character)
