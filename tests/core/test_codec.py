import json
import math

from hypothesis import given
from hypothesis import strategies as st

from openeval.core.codec import compact, dumps, loads, restore, strict_json
from openeval.core.events.slots import Slot

TEXT = st.text() | st.sampled_from(["\ud800", "a\udfffb", "\0", "\u2028", "\x1b[2J", "\x9b"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT | st.just(10**30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
def test_every_value_survives(value):
    assert repr(loads(dumps(value))) == repr(value)


def test_nan_survives_in_the_store_and_is_null_outside_it():
    assert math.isnan(loads(dumps({"a": [math.nan]}))["a"][0])
    assert json.loads(strict_json([math.nan, "\ud800"])) == [None, "\ud800"]


@given(TEXT)
def test_json_for_others_holds_no_control_character(text):
    written = strict_json(text)
    assert json.loads(written) == text
    assert not set(written) & set("\0\x1b\x9b\u2028\ud800")


def test_decoded_records_share_no_mutable_default():
    first, second = (restore(Slot, {"group": "g"}) for _ in range(2))
    first.judgments["judge.py"] = "judge_1"
    first.stale.append("judge.py")
    assert second == Slot(group="g") == restore(Slot, compact(second))
    assert compact(first) == {
        "judgments": {"judge.py": "judge_1"},
        "group": "g",
        "stale": ["judge.py"],
    }
