"""An executor with no worker process, so that a debugger can stop in a plugin's judge.

A job's failure is an outcome, never an exception. A pool may also define `judge_chunk`, to get
many code judgments at once.
"""

from openeval import judge_in_process, run_candidate


class Inline:
    name = "inline"

    async def open(self, address, host, concurrency):
        return InlinePool(host)


class InlinePool:
    capacity = 1

    def __init__(self, host):
        self._host = host

    async def judge(self, job):
        return await judge_in_process(job, self._host)

    async def record(self, job):
        return await run_candidate(job, self._host)

    async def close(self):
        pass
