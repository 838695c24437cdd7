"""Reads the criteria that a case brings in one of its columns, as a list or as a tree."""

import json
import re
import reprlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from math import fsum
from typing import NamedTuple

from openeval.core.benchmark.criteria import category_names, checked_weight, weight_in
from openeval.core.benchmark.templates import CaseData, Fields
from openeval.core.codec import Json, address_of, dumps
from openeval.core.errors import InputError, suggestion
from openeval.core.events.ids import clean_id

CRITERIA_A_PART = 20
"""The most that one request covers. Their reasons and quotes fit in a reply of 4,096 tokens."""

_TEXT = ("criterion", "requirement", "requirements")
_CHILDREN = ("children", "sub_tasks")
_WEIGHT = ("points", "weight")
_CATEGORIES = ("tags", "categories", "category", "task_category")
_NEAR_MISSES = {
    **dict.fromkeys(("points", "point", "pts", "max_points"), "points"),
    **dict.fromkeys(("weight", "weights", "wieght", "weighting"), "weight"),
    **dict.fromkeys(("children", "child", "subtasks", "sub_criteria"), "children"),
}
_JSON_START = re.compile(r"""\s*(?:(?:\[\s*)?\{\s*["']|\[\s*["'].*["']\s*\]\s*$)""", re.DOTALL)
_JSON_ITEM = re.compile(rf'[{{,]\s*"(?:{"|".join(_TEXT)})"\s*:', re.IGNORECASE)
_DEEPEST, _HASH_CHARS = 100, 8


class CaseCriterion(NamedTuple):
    """One criterion of a case's own: an item of its list, or a leaf of its tree."""

    id: str
    text: str
    weight: float
    categories: tuple[str, ...]
    optional: bool
    context: tuple[str, ...]
    """The texts of its ancestors, from the root down."""
    item: Mapping[str, Json]
    """All that the case says of it."""
    part: int = 1
    """Which request grades it, from 1. With 0 it is a branch that weighs nothing inside."""
    in_tree: bool = False

    @property
    def question(self) -> tuple[tuple[str, ...], str, str, bool]:
        """All that a judge model is told of it."""
        return self.context, self.text, self.id, self.optional

    @property
    def rank(self) -> tuple[bool, float, tuple[str, ...]]:
        """Its place among criteria of the same text, which the file's order does not change."""
        return self.optional, self.weight, self.categories

    def fields(self) -> Fields:
        """Return it as a code judge is given it."""
        return Fields(
            deepcopy(dict(self.item)),
            id=self.id,
            criterion=self.text,
            weight=self.weight,
            points=self.weight,
            categories=list(self.categories),
            tags=list(self.categories),
            optional=self.optional,
            context=list(self.context),
        )


class CaseRubric(NamedTuple):
    """A case's own criteria, as one judge is handed them."""

    column: str
    criteria: Sequence[CaseCriterion]
    part: int = 0
    """The part that this judge must have the judge model grade, if any."""


NO_RUBRIC = CaseRubric("", ())


class _Node(NamedTuple):
    """An item as it is written. `own.id` is empty unless the item gives one."""

    place: str
    own: CaseCriterion
    children: Sequence["_Node"]


def case_criteria(row: Mapping[str, Json], column: str) -> list[CaseCriterion]:
    """Return a case's criteria in the order written. Raise `InputError`, naming a faulty item."""
    data = CaseData(row)
    if column not in data:
        raise InputError(f"It has no '{column}'. {suggestion(column, row)}")
    value = _decoded(data[column], column)
    if value in (None, "", [], {}):
        raise InputError(f"'{column}' holds no criterion. Give it one, or remove the case.")
    if isinstance(value, list):
        nodes = [_node(item, f"{column}[{n}]", (), ()) for n, item in enumerate(value)]
    else:
        nodes = [_node(value, column, (), ())]
    if any(node.children for node in nodes):
        root = _Node(column, CaseCriterion("", column, 1, (), False, (), {}), nodes)
        nodes = list(_leaves(root if isinstance(value, list) else nodes[0], 1))
    return _in_parts(_identified(nodes))


def questions(criteria: Sequence[CaseCriterion], part: int) -> list[CaseCriterion]:
    """Return the criteria of one request, in an order that the file's own does not change."""
    return sorted((each for each in criteria if each.part == part), key=lambda each: each.question)


def _decoded(value: Json, column: str) -> Json:
    """Decode the JSON that a table's cell holds as text. Any other value stays."""
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "{", '"[', '"{'))):
        return value
    try:
        return _decoded(json.loads(value), column)
    except (RecursionError, ValueError) as error:
        raise InputError(f"'{column}' is not valid JSON: {error}.") from None


def _item(item: Json) -> Json:
    """Read an item of a list. Text is a criterion, unless it is JSON."""
    if not isinstance(item, str):
        return item
    if not (_JSON_START.match(item) or _JSON_ITEM.search(item)):
        return {"criterion": item}
    try:
        return json.loads(item)
    except (RecursionError, ValueError) as error:
        raise InputError(
            f"It looks like JSON, and is not valid: {error}. If it is the text, give it as "
            "`criterion`."
        ) from None


def _node(item: Json, place: str, context: tuple[str, ...], inherited: tuple[str, ...]) -> _Node:
    try:
        written = _item(item)
        if not isinstance(written, dict):
            raise InputError(f"It is {reprlib.repr(item)}, and must be text or an object.")
        if place.count("].") > _DEEPEST:
            raise InputError(f"The tree nests deeper than {_DEEPEST} levels.")
        # Parquet gives every item every key, with nulls.
        given = {key.lower(): value for key, value in written.items() if value is not None}
        _refuse_near_misses(given)
        text, children = _one_of(given, _TEXT, ""), _one_of(given, _CHILDREN, [])
        if not isinstance(children, list):
            raise InputError("Its children must be a list.")
        if not isinstance(text, str) or not (text.strip() or children):
            raise InputError("It has no text. Give that as `criterion` or `requirement`.")
        if not isinstance(optional := given.get("optional", False), bool):
            raise InputError("`optional` is true or false.")
        categories = category_names([*inherited, *_categories(given)])
        text, weight = text.strip(), _weight(_one_of(given, _WEIGHT, 1))
        own = CaseCriterion(_id(given), text, weight, categories, optional, context, written)
    except InputError as error:
        raise InputError(f"{place}: {error.message}") from None
    if not children:
        return _Node(place, own, ())
    key, inside = (
        next(key for key in _CHILDREN if key in given),
        (*context, text) if text else context,
    )
    below = [_node(c, f"{place}.{key}[{n}]", inside, categories) for n, c in enumerate(children)]
    return _Node(place, own, below)


def _refuse_near_misses(given: Mapping[str, Json]) -> None:
    """Refuse a mistyped key, which would silently leave a weight at 1. Other keys are allowed."""
    for key in given:
        if (meant := _NEAR_MISSES.get(key.strip())) and meant != key and meant not in given:
            raise InputError(f"It has `{key}`, which would change no score. Write `{meant}`.")


def _one_of(given: Mapping[str, Json], spellings: Sequence[str], default: Json) -> Json:
    first, *others = [key for key in spellings if key in given] or [""]
    if other := next((key for key in others if given[key] != given[first]), None):
        raise InputError(f"Its `{first}` and `{other}` differ. Keep one.")
    return given[first] if first else default


def _weight(written: Json) -> float:
    typed = weight_in(written) if isinstance(written, str) else None
    return checked_weight(written if typed is None else typed, "this item")


def _categories(given: Mapping[str, Json]) -> Iterator[Json]:
    for names in (given[key] for key in _CATEGORIES if key in given):
        names = _item(names) if isinstance(names, str) and _JSON_START.match(names) else names
        yield from (name for name in (names if isinstance(names, list) else [names]) if name != "")


def _id(given: Mapping[str, Json]) -> str:
    written = given.get("id", "")
    if type(written) not in (str, int, float):
        raise InputError(f"Its id is {reprlib.repr(written)}, and must be text or a number.")
    return spelt_id(written)


def spelt_id(written: str | float) -> str:
    """Return a given id as the ledger spells it."""
    is_whole = isinstance(written, float) and written.is_integer()
    return clean_id(str(int(written) if is_whole else written).strip())


def _leaves(node: _Node, share: float) -> Iterator[_Node]:
    """Yield a tree's leaves, each weighing the product of the normalised weights above it."""
    if node.own.optional:
        raise InputError(
            f"{node.place}: It is `optional`. Only a flat list may have optional criteria."
        )
    if not node.children:
        yield node._replace(own=node.own._replace(weight=share, in_tree=True))
        return
    if penalty := next((each for each in node.children if each.own.weight < 0), None):
        raise InputError(
            f"{penalty.place}: Its weight is negative. Only a flat list may have penalties."
        )
    total = fsum(each.own.weight for each in node.children)
    if share and not total:
        text = f"{node.own.text} (Nothing under this has any weight, so it scores 0.)".lstrip()
        void = node.own._replace(text=text, weight=share, part=0, in_tree=True)
        yield node._replace(own=void)
    for child in node.children:
        yield from _leaves(child, share * child.own.weight / total if total else 0)


def _identified(nodes: Sequence[_Node]) -> list[CaseCriterion]:
    """Give each criterion an id.

    Equal texts are numbered in the order of their weights and tags, and not the file's.
    """
    criteria, places, seen = [node.own for node in nodes], dict[str, str](), Counter[str]()
    for at in sorted(range(len(nodes)), key=lambda at: criteria[at].rank):
        if not (own := criteria[at]).id:
            name = f"c_{address_of(dumps([*own.context, own.text]))[:_HASH_CHARS]}"
            seen[name] += 1
            criteria[at] = own._replace(id=name if seen[name] == 1 else f"{name}_{seen[name]}")
    for node, own in zip(nodes, criteria, strict=True):
        if (first := places.setdefault(own.id, node.place)) != node.place:
            raise InputError(
                f"{node.place}: The id '{own.id}' is also that of {first}. Change one."
            )
    return criteria


def _in_parts(criteria: list[CaseCriterion]) -> list[CaseCriterion]:
    if len(criteria) <= CRITERIA_A_PART:
        return criteria
    parts = {each.id: n // CRITERIA_A_PART + 1 for n, each in enumerate(questions(criteria, 1))}
    return [each._replace(part=parts.get(each.id, 0)) for each in criteria]
