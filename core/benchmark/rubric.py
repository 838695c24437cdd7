"""The grammar of `judge.md`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from os import PathLike

from openeval.core.benchmark.choices import Choices, choices_in, refuse_listed
from openeval.core.benchmark.criteria import (
    COMMENT,
    CRITERION_ID,
    DASH,
    CriterionDefinition,
    bad_id,
    category_names,
    checked_weight,
    weight_in,
)
from openeval.core.benchmark.rubric_tags import TagSections
from openeval.core.benchmark.tags import TagDefinition
from openeval.core.errors import InputError

_HEADING = re.compile(r"\s*(#+)\s*(criterion|metric)\s*[:：]\s*(.*)", re.IGNORECASE)
_LOOK_ALIKE = re.compile(rf"[\s#*]*criteri(?:on|a)\W+[\w-]+\s+{DASH}+\s", re.IGNORECASE)
_DECLARATION = re.compile(rf"(\S+?)(?:\s+{DASH}+\s*|{DASH}+\s+|[—–―]\s*)(\S.*)")
_CATEGORIES = re.compile(r"\s*categor(?:y|ies)\s*[:：](.*)", re.IGNORECASE)
_SETTING_LINE = r"[\s>*_`+•-]*({})[*_`\s]*[:：=](.*)"
_LABELLED = re.compile(_SETTING_LINE.format("categor(?:y|ies)|weight|optional"), re.IGNORECASE)
_COLON, _SIGN = r"[*_`\s]*[:：=][*_`\s]*", rf"(?:\+|{DASH})?\s?"
_YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")
# The value must look like a setting's, so that "Required: a bound parameter" stays prose.
_SETTING = re.compile(
    rf"""[\s>*_`+•-]*(?:
        (weight(?:ing)?){_COLON}(?:{_SIGN}[.\d][-.,/\de]*\s*(?:%|x|pts|points?)?(?:\s*\(.*\))?|\w*)
      | ((?:max[ _])?points|threshold|multiplier|penalty|penalties|wei?gh?ts?|wieghts?|weigths?)
        {_COLON}{_SIGN}[.\d]+\s*(?:%|x|pts|points?)?
      | (optional|required|critical|penalty){_COLON}(?:yes|no|true|false)
      | (model){_COLON}[\w.-]+/\S+
    )[*_`.\s]*""",
    re.IGNORECASE | re.VERBOSE,
)
_ADVICE = re.compile(
    rf"[\s>*_`+•-]*(?:weight{_COLON}(?!.*\d)|optional{_COLON}(?!(?:yes|no|true|false|if|only|when)\b))"
    r"[^\W\d_]\S*(?:\s+\S+){2,}",
    re.IGNORECASE,
)
_FORM = "'## Criterion: id — Label'"
NO_CRITERION = f"The rubric declares no criterion. Add a heading {_FORM}."


@dataclass(frozen=True)
class Rubric:
    """A parsed rubric."""

    title: str | None
    criteria: tuple[CriterionDefinition, ...]
    judge_text: str
    """The file less the settings below its criteria's headings: all that a judge reads."""
    essence: str
    """The judge text, less the spelling that cannot change a result."""
    choices: dict[str, Choices] = field(default_factory=dict)
    """By criterion, for those that have them."""
    tags: tuple[TagDefinition, ...] = ()


def rubric_lines(text: str) -> Iterator[tuple[int, str, bool]]:
    """Yield each line with its number and its ending, and whether a code fence holds it."""
    fence, opened, hidden = "", 0, 0
    for number, line in enumerate(re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text), 1):
        mark = _FENCE.match(line.rstrip())
        yield number, line, bool(fence or mark)
        if fence and mark and mark[1].startswith(fence) and not mark[2]:
            fence, hidden = "", 0
        elif fence and _HEADING.match(line):
            hidden = hidden or number
        elif mark and not fence:
            fence, opened = mark[1], number
    if hidden:
        message = f"This code fence is never closed, so it hides the criterion on line {hidden}."
        raise InputError(message, line=opened)


def setting_value(line: str, label: str) -> str | None:
    """Return the value in a line `label: value`, however it is marked up. `label` is a pattern."""
    found = re.fullmatch(_SETTING_LINE.format(label), line.strip(), re.IGNORECASE)
    return _bare_value(found[2]) if found else None


def _bare_value(text: str) -> str:
    return COMMENT.sub("", text).strip("*_` \t\xa0").removesuffix(".").rstrip("*_`")


def parse_rubric(text: str, path: str | PathLike[str] | None = None) -> Rubric:
    """Parse a rubric, or raise `InputError` with the line in `path`."""
    rubric = parse_instructions(text, path)
    if not rubric.criteria and not rubric.tags:
        raise InputError(NO_CRITERION, path, 1)
    return rubric


def parse_instructions(text: str, path: str | PathLike[str] | None = None) -> Rubric:
    """Parse a rubric that need declare no criterion, since its cases may bring their own."""
    title, number, under_heading = None, 1, False
    criteria: list[CriterionDefinition] = []
    kept: list[str] = []
    essence: list[str] = []
    given: set[str] = set()
    choices: dict[str, Choices] = {}
    sections = TagSections()
    try:
        for number, line, fenced in rubric_lines(text.removeprefix("\ufeff")):
            bare = line.rstrip()
            if not fenced and (of_tag := sections.read(bare, number)):
                essence.append(of_tag)
                under_heading = False
            elif not fenced and (criterion := _heading(bare)):
                if any(other.id == criterion.id for other in criteria):
                    raise InputError(f"Criterion '{criterion.id}' is declared twice. Rename one.")
                criteria.append(criterion)
                essence.append(f"## Criterion: {criterion.id} — {criterion.name}")
                under_heading, given = True, set()
            elif not fenced and under_heading and (found := _setting_in(bare)):
                label = found[1].capitalize().replace("Category", "Categories")
                if label in given:
                    raise InputError(f"'{criteria[-1].id}' has a second '{label}:'. Keep one.")
                given.add(label)
                criteria[-1] = _with_setting(criteria[-1], label, found[2])
                continue
            elif not fenced and under_heading and (offered := choices_in(bare)):
                if choices.setdefault(criteria[-1].id, offered) is not offered:
                    raise InputError(f"'{criteria[-1].id}' has a second 'Choices:'. Keep one.")
                essence.append(bare)
                continue
            elif not fenced and (label := _stray_label(bare)):
                raise InputError(f"Put one '{label}:' line directly below its criterion's heading.")
            elif not fenced and (setting := _SETTING.fullmatch(bare)):
                raise InputError(
                    f"'{setting[setting.lastindex or 0]}:' is no setting of a rubric, and would "
                    "change no score. Points are written as 'Weight: 3', and a penalty as "
                    "'Weight: -3'. Remove any other such line, or reword it as advice to the judge."
                )
            elif bare or fenced:
                if not fenced:
                    refuse_listed(essence[-1] if essence else "", bare)
                if title is None and not fenced and bare.startswith("# "):
                    title = bare[2:].strip()
                essence.append(bare)
                under_heading = False
            kept.append(line)
        tags = sections.tags()
    except InputError as error:
        raise InputError(error.message, path, error.line or number) from None
    return Rubric(title, tuple(criteria), "".join(kept), "\n".join(essence), choices, tags)


def criterion_text(text: str, criterion: str) -> str:
    """Return the words below a criterion's heading, up to the next `##`, less its settings."""
    words, is_inside = list[str](), False
    for _, line, fenced in rubric_lines(text.removeprefix("\ufeff")):
        if not fenced and re.match(r"\s*##(?!#)", line):
            declared = (heading := _HEADING.match(line)) and _DECLARATION.match(heading[3])
            is_inside = bool(declared and declared[1] == criterion)
        elif is_inside and (fenced or not _setting_in(line.rstrip())):
            words += line.split()
    return " ".join(words)


def with_bare_labels(judge_text: str) -> str:
    """Return a rubric in which each criterion's heading is only its label."""
    return "".join(
        f"{criterion.name}\n" if not fenced and (criterion := _heading(line.rstrip())) else line
        for _, line, fenced in rubric_lines(judge_text)
    )


def rename_metric_headings(text: str) -> str:
    """Turn each `## Metric:` heading into `## Criterion:`, and touch nothing else."""
    old = re.compile(r"^(\ufeff?\s*##\s*)metric(?=\s*[:：])", re.IGNORECASE)
    return "".join(
        line if fenced else old.sub(r"\1Criterion", line) for _, line, fenced in rubric_lines(text)
    )


def _heading(line: str) -> CriterionDefinition | None:
    heading = _HEADING.match(line)
    if heading is None:
        if _LOOK_ALIKE.match(line):
            raise InputError(f"This looks like a criterion but declares none. Write {_FORM}.")
        return None
    level, keyword, rest = heading.groups()
    if keyword.lower() == "metric":
        if level != "##":
            return None
        raise InputError(
            "'## Metric:' is the heading of results schema 4. Write '## Criterion:' instead; "
            "`openeval check --fix` does that."
        )
    if level != "##":
        raise InputError(f"A criterion's heading starts with '##', not '{level}': write {_FORM}.")
    parts = _DECLARATION.fullmatch(rest)
    if parts is None:
        raise InputError(f"A criterion needs an id, a dash and a label: write {_FORM}.")
    if not CRITERION_ID.fullmatch(parts[1]):
        raise InputError(bad_id(parts[1]))
    return CriterionDefinition(parts[1], parts[2])


def _setting_in(line: str) -> re.Match[str] | None:
    """Match a criterion's setting, but not a sentence of advice that starts with its label."""
    return None if _ADVICE.fullmatch(line) else _LABELLED.fullmatch(line)


def _with_setting(criterion: CriterionDefinition, label: str, text: str) -> CriterionDefinition:
    """Apply the line `label: text` to the criterion above it."""
    if label == "Categories":
        return replace(criterion, categories=category_names(text.strip("*`").split(",")))
    value = _bare_value(text)
    if label == "Optional":
        if value.lower() not in _YES_OR_NO:
            raise InputError(
                f"'Optional:' takes yes or no, not '{value}'. Reword any advice to the judge."
            )
        return replace(criterion, optional=_YES_OR_NO[value.lower()])
    if (weight := weight_in(value)) is None:
        raise InputError(f"'Weight:' takes one number, such as 2, 0.5 or -8, not '{value}'.")
    return replace(criterion, weight=checked_weight(weight, f"'{criterion.id}'"))


def _stray_label(line: str) -> str | None:
    """Name the setting of a criterion that a line gives, as opposed to prose that starts alike."""
    if _CATEGORIES.match(line) and not line[0].isspace():
        return "Categories"
    found = _LABELLED.fullmatch(line)
    return found[1].capitalize() if found and _SETTING.fullmatch(line) else None
