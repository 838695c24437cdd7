"""The filter language: what parses, and which values meet a condition."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openeval.core.errors import InputError
from openeval.core.slicing.conditions import answers
from openeval.core.slicing.filters import Condition, Key, parse_filter
from openeval.core.slicing.ordering import in_order
from openeval.core.slicing.values import Unknown, names_of

LETTERS = {"yes": "y", "no": "n", "unresolved": "?", "incomparable": "-"}


def answered(text, values):
    column = names_of(values)
    answer = answers(parse_filter(text)[0], set(column))
    return "".join(LETTERS[answer[each]] for each in column)


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        ("data.n=10", [10, 10.0, "10", "10.0", " 10 ", 100, True], "yyyyynn"),
        ("data.n=10.00", [10, "10"], "yy"),
        ("data.n=0.5", [0.5, "0.50"], "yy"),
        ("data.n=0", [0, -0.0, False], "yyn"),
        ("data.v=3.10", ["3.10", "3.1"], "yn"),
        ("data.id=9007199254740993", [9007199254740993, 9007199254740992], "yn"),
        ("data.n<10", ["9", 9.5, "10", "many", None, float("nan"), Unknown.VALUE], "yyn---?"),
        ("data.n >= 1e1", ["9", "10"], "ny"),
        ("data.on<2027-02", ["2027-01-31", "2027-02-01"], "yn"),
        ("data.v>=v3.9", ["3.8", "3.9", "3.10", "3.9.1", "4", "next"], "nyyyy-"),
        ("data.v<3.10.0", ["3.9", "3.10", "v3.1"], "yny"),
        ("data.v>=3.9", ["3.8.18", "3.9.0", "3.10.2", "3.10"], "nyyy"),
        ("data.v>v1.9", ["v1.9", "v1.10"], "ny"),
        ("data.v>=+3.9", ["3.9", "3.10"], "yn"),
        ("data.v>=4", ["3.9", "3.10", "4.1"], "nny"),
        ("data.p>=0.5", ["0.25", "0.50", "1.00"], "nyy"),
        ("data.p>=0.10", ["0.05", "0.2", "0.125"], "nyy"),
        ("data.price>=3.50", ["3.10", "3.75", "-1.5"], "nyn"),
        ("metric.cost.usd>=1.10", [1.2, 1.05], "yn"),
        ("data.ok=True", [True, "true", "TRUE", False, 1], "yyynn"),
        ("data.x!=a", ["a", "b", None, "", Unknown.VALUE], "nyyy?"),
        ("data.x=(missing)", ["a", None, "", [], "(missing)"], "nyyyn"),
        ("data.x=null", ["a", None], "ny"),
        ("data.x=a", [["a", "b"], '["b", "a"]', ["b"], "a, b"], "yynn"),
        ("data.x!=a", [["a", "b"], ["b"]], "ny"),
        ("data.x=a=b, c<d", ["a=b, c<d", "a"], "yn"),
        ('data.x == "New York"', ["New York"], "y"),
        ("score.c!=1", [1, 0, 0.5, "n/a", None, Unknown.VALUE], "nyy--?"),
        ("score.c<1", [1, 0, "n/a", Unknown.VALUE], "ny-?"),
        ("score.c=null", [1, "n/a", Unknown.VALUE], "nny"),
        ("score.c=n/a", [1, "n/a", Unknown.VALUE], "ny?"),
        ("tag.t!=none", ["none", "refund", None, Unknown.VALUE], "ny-?"),
        ("eval=qa", ["qa/1", "qa", "qb/1"], "yyn"),
    ],
)
def test_a_condition_is_answered_alike_for_any_spelling(text, values, expected):
    assert answered(text, values) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("dta.topic=a", "Did you mean 'data.topic'"),
        ("topic=a", "data.topic"),
        ("modle=a", "Did you mean 'model'"),
        ("data.topic", "no condition"),
        ("data.topic=", "has no value"),
        ("state=complete", "Did you mean 'completed'"),
        ("state>failed", "only = and !="),
        ("score.c<50", "from 0 to 1"),
        ("score.c=>0.5", "from 0 to 1"),
        ("day=31/01/2027", "2027-01-31"),
        ({"data.topic": "a"}, "a list of them"),
    ],
)
def test_a_slip_is_an_error_that_says_what_to_write(text, said):
    with pytest.raises(InputError, match=said):
        parse_filter(text)


def test_a_text_is_no_bound_for_numbers():
    with pytest.raises(InputError, match="holds numbers"):
        answered("data.n<1,000", [1, 2])


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("data.x>=3.9", ["3.9", "3.10"]),
        ("data.x>=3.9", ["3.10", "3.11"]),
        ("data.x<3.10", ["3.9", "3.11"]),
        ("data.x>0.9", ["0.9", "0.10"]),
        ("data.x>=3.9", ["3.8", "3.9", "3.9.1"]),
        ("tag.py_version>=3.9", ["3.9", "3.11"]),
    ],
)
def test_what_may_be_a_version_or_a_number_is_refused(text, values):
    with pytest.raises(InputError, match="may hold versions or numbers"):
        answered(text, values)


def test_versions_sort_as_versions():
    assert in_order(["3.10", "3.9", "3.11"]) == ["3.9", "3.10", "3.11"]
    assert in_order(["1.10.0", "1.9", "1.9.1"]) == ["1.9", "1.9.1", "1.10.0"]
    assert in_order(["3.90", "3.10", "3.25"]) == ["3.10", "3.25", "3.90"]


def test_numbers_sort_by_size_and_what_is_missing_comes_last():
    assert in_order(["(missing)", "b", "10", "A", "9"]) == ["9", "10", "A", "b", "(missing)"]


@settings(max_examples=150)
@given(st.lists(st.text("=<>\"'01.e (a", max_size=4) | st.floats() | st.booleans(), max_size=6))
def test_the_name_of_a_row_selects_just_that_row(values):
    column = names_of(values)
    for names in column:
        (condition,) = parse_filter(str(Condition(Key("data", "x"), "=", names[0])))
        answer = answers(condition, set(column))
        assert [answer[each] == "yes" for each in column] == [each == names for each in column]
