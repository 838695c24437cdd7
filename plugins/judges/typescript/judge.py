"""`judge.ts`: a function of the recording, run on Bun or Deno from a frozen copy of its files."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from openeval import FileJudge, Json, JudgeContext, JudgeFile

if TYPE_CHECKING:
    from openeval.plugins.judges.typescript.runner import Runner


class TypeScriptJudge(FileJudge):
    name = "judge.ts"
    version = "1"

    def __init__(self) -> None:
        self._runner: Runner | None = None

    def read(self, path: Path, root: Path) -> JudgeFile:
        from openeval.plugins.judges.typescript.source import declaration

        return declaration(path, root)

    def essence(self, entry: str, files: Mapping[str, bytes]) -> Json:
        from openeval.plugins.judges.typescript.essence import essence

        return essence(entry, files)

    def judge(self, ctx: JudgeContext, options: Mapping[str, Json]) -> Json:
        from openeval.plugins.judges.typescript.runner import Runner

        self._runner = self._runner or Runner()
        return self._runner.judge(ctx)
