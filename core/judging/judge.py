"""What a judge plugin is."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Protocol

from openeval.core.benchmark.contracts import JudgeFileReader, JudgeSettings
from openeval.core.codec import Json
from openeval.core.judging.context import JudgeContext


class Judge(JudgeSettings, Protocol):
    """A grader of recordings, enabled by `[judges.<name>]`."""

    in_process: bool = False
    """Whether it runs in the event loop, not a worker. That suits only code that never blocks."""
    can_batch: bool = False
    """Whether `--batch` may batch its requests, if it is `in_process`. It is then run anew for each
    round of replies, so the same replies must lead it to the same requests."""

    @abstractmethod
    def judge(self, ctx: JudgeContext, options: Mapping[str, Json]) -> Json:
        """Grade the recording in `ctx`, and return what `judge.py` returns. This may be async.

        `options` is its table, which is shared and must not be changed. Any exception fails this
        one judgment, which is then unresolved.
        """


class FileJudge(Judge, JudgeFileReader, Protocol):
    """A judge enabled by a file called `name`, which is `judge.<suffix>`. It reads `ctx.source`."""

    def fix(self, text: str) -> str:
        """Return a file's text with outdated spelling mended, for `check --fix`."""
        return text
