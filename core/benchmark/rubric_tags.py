"""The `## Tag:` sections of `judge.md`."""

import re
from dataclasses import replace

from openeval.core.benchmark.criteria import COMMENT, DASH, as_criterion_id
from openeval.core.benchmark.tags import MAX_VALUE, TagDefinition, tag_id
from openeval.core.errors import InputError

_FORM, _VALUES_FORM = "'## Tag: id — Label'", "'Values: refund, gave up, none'"
_MARKUP = "*_` \t\xa0"
_HEADING = re.compile(r"\s*(#*)[\s*_]*(tags?)[*_\s]*([:：]?)[*_\s]*(.*?)[\s#]*", re.IGNORECASE)
_NAMED = re.compile(rf"(.+?)(?:\s+{DASH}+\s*|{DASH}+\s+|[—–―]\s*|[:：]\s+)(\S.*)")
_SECTION = re.compile(r"\s*(?:##?(?!#)\s|#+\s*criterion\s*[:：])", re.IGNORECASE)
_VALUES = re.compile(
    r"[\s>*_`+•#-]*(?:(?:allowed |possible |valid )?values|choices|options|one of)"
    r"[*_`\s]*[:：=](?:[*_]+(?!\S))?(.*)",
    re.IGNORECASE,
)
_MISSPELT = re.compile(
    r"[\s>*_`+•-]*(?:value|vaules|valeus|vales)[*_`\s]*[:：].*,.*", re.IGNORECASE
)
_OF_CRITERIA = re.compile(r"[\s>*_`+•-]*(weight|optional)[*_`\s]*[:：=][*_`\s]*\S+", re.IGNORECASE)
_BULLET = re.compile(r"\s*(?:[-*+•–]|\d+[.)])\s+(.*)")
_MEANING = re.compile(rf"\s+{DASH}+\s.*|—.*|[:：][*_`]*\s.*|\s+\(.*")
_ITEM = re.compile(r"""(?:"[^"]*"|“[^”]*”|`[^`,]*`|\([^)]*\)|[^,;|，、；])+""")


class TagSections:
    """Collects a rubric's tags, as it is given each line that no code fence holds."""

    def __init__(self) -> None:
        self._tags: list[TagDefinition] = []
        self._is_inside = False
        self._listing: tuple[int, bool] | None = None
        """While values may follow: the line of `Values:`, and whether they come as bullets."""

    def read(self, line: str, number: int) -> str | None:
        """Return a tag's heading or values as a fingerprint counts them. Other lines give None."""
        text = COMMENT.sub("", line).rstrip()
        if self._listing and text and self._continues_list(text):
            return line
        if tag := _heading(text):
            if any(other.id == tag.id for other in self._tags):
                raise InputError(f"Tag '{tag.id}' is declared twice. Rename one.")
            self._tags.append(tag)
            self._is_inside = True
            return f"## Tag: {tag.id} — {tag.name}"
        self._is_inside &= not _SECTION.match(text)
        return self._setting(text, number) if self._is_inside else None

    def tags(self) -> tuple[TagDefinition, ...]:
        """Return the tags, once every line has been read."""
        self._end_list()
        return tuple(self._tags)

    def _setting(self, text: str, number: int) -> str | None:
        tag = self._tags[-1]
        if found := _OF_CRITERIA.fullmatch(text):
            raise InputError(f"A tag earns no credit, so '{tag.id}' takes no '{found[1]}:'.")
        if _MISSPELT.fullmatch(text):
            raise InputError(f"This looks like the values of '{tag.id}'. Write {_VALUES_FORM}.")
        if (found := _VALUES.fullmatch(text)) is None:
            return None
        if tag.values:
            raise InputError(f"'{tag.id}' has a second 'Values:'. Keep one.")
        listed = found[1].strip(_MARKUP)
        self._listing = number, not listed
        self._add_line(found[1])
        has_meanings = "(" in listed
        return text if has_meanings else f"Values: {', '.join(self._tags[-1].values)}"

    def _continues_list(self, text: str) -> bool:
        assert self._listing
        number, takes_bullets = self._listing
        if takes_bullets and (bullet := _BULLET.fullmatch(text)):
            self._add(_MEANING.sub("", bullet[1]).rstrip(",;"))
        elif takes_bullets and self._tags[-1].values:
            if not text[0].isspace():  # An indented line goes on with a value's meaning.
                self._end_list()
            return bool(self._listing)
        elif text.lstrip().startswith("#") or (takes_bullets and "," not in text):
            self._end_list()
            return False
        else:
            self._listing = number, False
            self._add_line(text)
        return True

    def _add_line(self, text: str) -> None:
        """Add the values of one line. After a last comma, the next line has more."""
        text = text.strip().removesuffix(".")
        if text.startswith("[") and text.endswith("]"):
            text = text[1:-1]
        items = [each for each in _ITEM.findall(text) if each.strip(_MARKUP)]
        items = items[0].split(" / ") if len(items) == 1 else items
        if items and not set(items[-1]) & set('("“'):
            items[-1:] = re.split(r"(?<=\S) or ", items[-1], maxsplit=1)
        for each in items:
            self._add(re.sub(r"^\s*(?:or|and)\s+|\s+\(.*", "", each))
        if items and not text.endswith((",", ";", "|", "，")):
            self._end_list()

    def _add(self, written: str) -> None:
        tag, value = self._tags[-1], written.strip(_MARKUP + ".\"'“”‘’")
        if value.casefold() in ("", *map(str.casefold, tag.values)):
            raise InputError(f"Each value of '{tag.id}' needs a name of its own, unlike '{value}'.")
        if len(value) > MAX_VALUE or "{{" in value:
            raise InputError(f"A value is a plain name of at most {MAX_VALUE} characters.")
        self._tags[-1] = replace(tag, values=(*tag.values, value))

    def _end_list(self) -> None:
        if self._listing and len(self._tags[-1].values) < 2:
            message = f"'Values:' needs at least two, with commas between them: {_VALUES_FORM}."
            raise InputError(message, line=self._listing[0])
        self._listing = None


def _heading(line: str) -> TagDefinition | None:
    """Read a tag's heading. One that is nearly right is refused, and any other line is prose."""
    if (found := _HEADING.fullmatch(line)) is None:
        return None
    level, keyword, colon, rest = found.groups()
    named = _NAMED.fullmatch(rest)
    written = (named[1] if named else rest).strip(_MARKUP)
    name, is_word = tag_id(written), named and " " not in written
    if level == "##" and colon and (keyword.lower() == "tag" or is_word):
        if name is None:
            raise InputError(
                f"'{written}' is not a tag's id: write {_FORM}, with an id such as "
                f"'{as_criterion_id(written)}'."
            )
        return TagDefinition(name, named[2].strip(_MARKUP) if named else written)
    is_marked = level or line.lstrip().startswith("**")
    if name and is_word and is_marked and (colon or f"{keyword} " in line):
        raise InputError(f"This looks like a tag but declares none. Write {_FORM}.")
    return None
