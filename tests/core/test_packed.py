import json
import pickle
import random

import pytest

from openeval.core.codec import strict_json
from openeval.core.packed import Packed, PackedQueue, packed
from openeval.core.planning.amendments import Amendments
from openeval.core.planning.steps import WorkItem


def test_it_reads_as_the_list_of_its_parts():
    packed = Packed()
    for part in [[], [0, 1, 2], [], [3], ["\ud800"]]:
        packed.add(part)
        assert packed[:1] in ([], [0])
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


def test_amendments_in_any_order_equal_a_dict():
    chance, amendments, plain = random.Random(0), Amendments(), {}
    assert not amendments
    for turn in range(12_000):
        number = chance.randrange(9000)
        plain[number] = WorkItem("e", "m", number, "failed", str(turn))
        amendments.set(number, plain[number])
        if turn % 500 == 0:
            assert amendments.get(other := chance.randrange(9000)) == plain.get(other)
    assert [amendments.get(n) for n in range(9001)] == [plain.get(n) for n in range(9001)]
    assert sorted(amendments, key=lambda item: item.repetition) == [plain[n] for n in sorted(plain)]


@pytest.mark.parametrize("size", [1, 3, 50])
def test_a_packed_queue_gives_its_items_back_in_order(size):
    chance, queue, plain = random.Random(size), PackedQueue(size), []
    for n in range(600):
        if plain and chance.random() < (0.2, 0.8)[n // 100 % 2]:
            assert queue.front().popleft() == plain.pop(0)
        else:
            queue.append(n)
            plain.append(n)
        assert len(queue) == len(plain)
    for n in range(120):
        queue.append(n)
    assert (list(queue.drain()), len(queue)) == ([*plain, *range(120)], 0)
