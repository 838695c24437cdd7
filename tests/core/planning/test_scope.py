import pytest

from openeval.core.planning.scope import matches_eval

EVALS = ["a-001", "a-002", "a-010", "b-001", "c-001/row", "t[1]", "t[1]/row", "why?", "x["]


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("a-00?", ["a-001", "a-002"]),
        ("[ab]-001", ["a-001", "b-001"]),
        ("[!a]-00?", ["b-001", "c-001/row"]),
        ("a*0", ["a-010"]),
        ("c-001/", ["c-001/row"]),
        ("t[1]", ["t[1]", "t[1]/row"]),
        ("why?", ["why?"]),
        ("x[", ["x["]),
        ("a-00", []),
    ],
)
def test_a_pattern_is_an_id_a_folder_or_a_whole_glob(pattern, matched):
    assert [each for each in EVALS if matches_eval(each, pattern)] == matched
