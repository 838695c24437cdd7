import json

import pytest

from openeval.core.codec import strict_json
from openeval.core.planning.packed import Packed, pack


def test_it_reads_as_the_list_of_its_parts():
    packed = Packed(map(pack, [[], [0, 1, 2], [], [3], ["\ud800"]]))
    plain = [0, 1, 2, 3, "\ud800"]
    assert [packed[index] for index in range(-5, 5)] == plain * 2
    assert (packed, packed[1:4], len(packed), repr(packed)) == (plain, plain[1:4], 5, repr(plain))
    assert json.loads(strict_json(packed)) == plain and Packed() == []
    with pytest.raises(IndexError):
        packed[5]
