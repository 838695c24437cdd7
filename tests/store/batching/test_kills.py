"""A kill after any append of a batched run sends nothing twice, and loses no reply or cost."""

import os
import shutil
import signal
from contextlib import contextmanager
from itertools import count

import pytest
from pytest import approx

from openeval.store.ledger.ledger import Ledger
from support.batch_server import LIVE_USD, turns, usual_answer
from support.bench import Bench


def run_until_append(root, last):
    """Run in a child that dies after so many appends. Tell whether it got to the end first."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL
    write, appends = Ledger.write, count(1)

    @contextmanager
    def dying(*arguments):
        with write(*arguments) as writer:
            yield writer
        if next(appends) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        Ledger.write = dying
        Bench(root).results.run(batch=True)
    finally:
        os._exit(0)


@pytest.mark.long
def test_a_kill_after_each_append(each_api, quiz, provider, tmp_path):
    provider.script = lambda r: {} if "tools" in r and turns(r) == 1 else usual_answer(r)
    for last in count(1):
        provider.jobs, provider.usd = [], 0
        root = shutil.copytree(quiz.root, tmp_path / str(last))
        has_ended = run_until_append(root, last)
        with Bench(root) as bench:
            assert bench.results.run(batch=True).ok and bench.percentages() == {"lab/small": 100}
            (run,) = bench.results.runs()
            assert run.spent.usd == approx(provider.usd) == approx(12 * LIVE_USD / 2)
            assert sum(provider.sizes) == 12 and not provider.live and bench.results.verify().ok
        if has_ended:
            break
    assert last > 10
