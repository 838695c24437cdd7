import json
import pickle

import pytest

from openeval.core.codec import strict_json
from openeval.core.packed import Packed, pack, packed


def test_it_reads_as_the_list_of_its_parts():
    packed = Packed(map(pack, [[], [0, 1, 2], [], [3], ["\ud800"]]))
    plain = [0, 1, 2, 3, "\ud800"]
    assert [packed[index] for index in range(-5, 5)] == plain * 2
    assert (packed, packed[1:4], len(packed), repr(packed)) == (plain, plain[1:4], 5, repr(plain))
    assert json.loads(strict_json(packed)) == plain and Packed() == []
    with pytest.raises(IndexError):
        packed[5]


@pytest.mark.parametrize("count", [0, 3, 4, 7])
def test_a_collected_stream_reads_as_its_list_from_memory_or_from_disk(count, monkeypatch):
    monkeypatch.setattr("openeval.core.packed._IN_MEMORY", 30)
    items = list(range(count))
    found = packed(iter(items), 3)
    assert found == items == pickle.loads(pickle.dumps(found))
    assert (found[2:5], found[::-2], [*reversed(found)]) == (items[2:5], items[::-2], items[::-1])
    assert [-1] + found + [9] == [-1, *items, 9]  # noqa: RUF005
