import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openeval import InputError
from openeval.core.benchmark.case_criteria import CRITERIA_A_PART, case_criteria, questions


def read(value):
    return case_criteria({"Rubrics": value}, "rubrics")


def test_items_are_read_in_every_spelling():
    items = [
        "Is polite",
        {"id": 7, "criterion": "Warns", "points": -6, "tags": ["axis:safety"], "weight": None},
        {
            "id": 8.0,
            "Requirement": " Cites ",
            "weight": "2.5",
            "category": "Code",
            "optional": True,
        },
    ]
    plain, warns, cites = read(items)
    assert (plain.text, plain.weight) == ("Is polite", 1)
    assert warns[:4] == ("7", "Warns", -6, ("axis:safety",))
    assert cites[:5] == ("8", "Cites", 2.5, ("Code",), True)
    assert read(json.dumps(items)) == read(json.dumps(json.dumps(items))) == read(items)
    assert read([items[0], *map(json.dumps, items[1:])]) == read(items)
    assert read([{"criterion": "a", "points": "−6", "tags": '["x", "y"]'}])[0][2:4] == (
        -6,
        ("x", "y"),
    )
    assert [each.text for each in read(["[Safety] Warns", "{x} is set"])] == [
        "[Safety] Warns",
        "{x} is set",
    ]
    assert warns.fields().criterion == warns.fields()["criterion"] == "Warns"


def test_a_leaf_weighs_the_product_of_its_shares():
    leaves = [
        {"requirements": "a", "weight": 1, "sub_tasks": [], "task_category": "Code"},
        {"requirements": "b", "weight": 3, "sub_tasks": []},
    ]
    branch = {"requirements": "Branch", "weight": 4, "sub_tasks": leaves}
    tree = {"requirements": "Root", "sub_tasks": [branch, {"requirements": "a", "weight": 1}]}
    first, second, third = read(tree)
    assert [each.weight for each in (first, second, third)] == pytest.approx([0.2, 0.6, 0.2])
    assert (first.context, first.categories) == (("Root", "Branch"), ("Code",))
    assert first.id != third.id


ITEMS = st.fixed_dictionaries(
    {"criterion": st.text("abc", min_size=1, max_size=3), "points": st.integers(-3, 3)}
)


@given(st.lists(ITEMS, min_size=1, max_size=3 * CRITERIA_A_PART), st.randoms())
def test_neither_order_nor_weights_change_what_is_asked(items, random):
    def asked(items):
        return [[each.question for each in questions(read(items), part)] for part in (1, 2, 3)]

    shuffled = random.sample(items, len(items))
    assert {c.id: c for c in read(shuffled)} == {c.id: c for c in read(items)}
    assert asked([each | {"points": random.randint(1, 9)} for each in shuffled]) == asked(items)
    assert sum(map(len, asked(items))) == len(items)
    assert max(map(len, asked(items))) <= CRITERIA_A_PART


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([], "holds no criterion"),
        (None, "holds no criterion"),
        ("[{'criterion': 'a'}]", "is not valid JSON"),
        (["a", {"points": 1}], r"rubrics\[1\]: It has no text"),
        (["{'criterion': 'a'}"], r"rubrics\[0\]: It looks like JSON"),
        ('```json\n[{"criterion": "a"}]\n```', "It looks like JSON"),
        (['["a", "b"]'], "must be text or an object"),
        ({"children": ["a", {"criterion": "b", "optional": True}]}, r"children\[1\].*`optional`"),
        ([{"children": ["a"], "optional": True}], r"rubrics\[0\].*`optional`"),
        ([5], r"rubrics\[0\]: It is 5"),
        ([{"criterion": "a", "points": "many"}], "The weight of this item"),
        ([{"criterion": "a", "points": True}], "The weight of this item"),
        ([{"criterion": "a", "points": float("nan")}], "The weight of this item"),
        ([{"criterion": "a", "points": 1, "weight": 2}], "differ"),
        ([{"criterion": "a", "id": 1}, {"criterion": "b", "id": "1"}], r"\[1\].*also.*\[0\]"),
        ({"children": ["a", {"criterion": "b", "weight": -1}]}, r"children\[1\].*negative"),
        ([{"criterion": "a", "tags": [1]}], "A category needs a name"),
        ([{"criterion": "a", "Point": -5}], "Write `points`"),
    ],
)
def test_a_bad_item_is_named(value, message):
    with pytest.raises(InputError, match=message):
        read(value)
