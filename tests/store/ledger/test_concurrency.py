"""Several processes on one store."""

import multiprocessing
import threading

import pytest

from support.bench import Bench, wait_until

pytestmark = pytest.mark.usefixtures("each_database")

WRITERS, RECORDS = 8, 12


def start(target, *arguments):
    """Forked, to save each process its imports. The test must not have used the store yet."""
    process = multiprocessing.get_context("fork").Process(target=target, args=arguments)
    process.start()
    return process


def test_eight_writers_and_a_reader_leave_no_gap_or_duplicate(bench):
    together = multiprocessing.get_context("fork").Barrier(WRITERS)

    def write(number):
        with Bench(bench.root, bench.store) as own:
            together.wait()
            for count in range(RECORDS):
                own.record(f"{number} {count}", eval=f"task-{count % 3}")

    writers, seen = [start(write, number) for number in range(WRITERS)], 0
    while any(each.is_alive() for each in writers):
        with bench.results.ledger.read() as reader:
            head = reader.head().position
            assert [event.position for event in reader.events()] == list(range(1, head + 1))
        assert head >= seen
        seen = head
    assert [each.exitcode for each in writers] == [0] * WRITERS

    runs = bench.results.list(selected=True)
    slots = {(run.eval, run.repetition) for run in runs}
    assert slots == {(f"task-{n}", r + 1) for n in range(3) for r in range(WRITERS * RECORDS // 3)}
    assert (len(runs), len(bench.results.runs())) == (WRITERS * RECORDS, 1)
    [(count, last)] = bench.execute("SELECT count(*), max(position) FROM events")
    assert count == last
    assert bench.results.verify().ok


def test_a_read_sees_one_snapshot(bench):
    bench.write({"judge.py": 'def judge(ctx):\n    return {"scores": {"a": 1}}\n'})
    bench.record("First.")
    with bench.results.ledger.read() as reader:
        head, [run] = reader.head(), reader.runs()
        bench.record("Second.")
        bench.results.rebuild()
        assert (reader.head(), len(reader.slots(run.id))) == (head, 1)
    assert len(bench.results.list()) == 2


def test_a_lock_dies_with_its_process(bench):
    held = multiprocessing.get_context("fork").Event()

    def hold():
        with Bench(bench.root, bench.store).results.ledger.lock("spender", lambda: None):
            held.set()
            threading.Event().wait(60)

    holder = start(hold)
    wait_until(held.is_set)
    with bench.results.ledger.lock("another", lambda: pytest.fail("it waited")):
        assert holder.is_alive()
    with bench.results.ledger.lock("spender", waiting=holder.kill):
        holder.join()
    assert holder.exitcode == -9
