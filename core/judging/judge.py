"""What a judge plugin is."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

from openeval.core.benchmark.contracts import JudgeFileReader
from openeval.core.codec import Json
from openeval.core.judging.context import JudgeContext


class Judge(Protocol):
    """Enabled by `[judges.<name>]`. Its `version` and options are its fingerprint.

    Three members are optional. `criteria(options)` declares `{id: {"name", "categories"}}`.
    `uses_model = True` gives it the judge model. `in_process = True` runs it in the event loop
    instead of a worker process, and suits only async code that never blocks.
    """

    name: str
    version: str

    def judge(self, ctx: JudgeContext, options: Mapping[str, Json]) -> Json:
        """Return what `judge.py` returns. This may be async."""


@runtime_checkable
class FileJudge(Judge, JudgeFileReader, Protocol):
    """Enabled by a file called `name`, which is `judge.<suffix>`. It reads `ctx.source`."""
