import json

import pytest

from openeval.core.benchmark.stored_cases import StoredCases
from openeval.core.codec import dumps

PLAIN = {"1": {"a": "é😀\x85", "b": [{"c": '"},"x":{'}]}, 'q"\\é': {"a": None}, "": {"n": 1.5}}


@pytest.mark.parametrize(
    "cases", [{}, PLAIN, PLAIN | {"odd\ud800": {"a": "\udc00", "big": 10**30, "f": float("inf")}}]
)
def test_stored_cases_equal_their_blob_decoded_whole(cases):
    stored = StoredCases(dumps(cases))
    assert list(stored.items()) == list(cases.items())
    assert "absent" not in stored and stored.get("absent") is None


def test_a_blob_may_have_spaces_between_its_parts():
    assert dict(StoredCases(json.dumps(PLAIN, indent=1).encode())) == PLAIN
