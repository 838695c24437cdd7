"""Runs every `judge.ts` of one worker in one lasting Bun or Deno process."""

import os
import sys
from contextlib import closing
from pathlib import Path

from openeval import InputError, Json, JudgeContext, StopRun
from openeval.plugins._shared.typescript.citations import respell_citations
from openeval.plugins._shared.typescript.context import ServedContext
from openeval.plugins._shared.typescript.runtime import Runtime, ScriptError, StrayError
from openeval.plugins.judges.frozen_copy import NOT_COPIED, FrozenCopy
from openeval.unstable import FrozenSource

_JUDGMENTS_A_PROCESS = 2000
"""Each judgment evaluates the judge's modules anew, and Deno never frees a module."""


class Runner:
    def __init__(self) -> None:
        self._runtime: Runtime | None = None
        self._copies: dict[str, _Copy] = {}

    def judge(self, ctx: JudgeContext) -> Json:
        source = ctx.source
        assert source is not None
        runtime = self._running(source.entry)
        if (copy := self._copies.get(source.address)) is None:
            copy = self._copies[source.address] = _Copy(source)
        with closing(ServedContext(ctx)) as context:
            task = {
                "kind": "judge",
                "file": str(copy.file),
                "folder": str(copy.top),
                "links": copy.links,
                "context": context.values(),
            }
            try:
                result = runtime.run(task, context.serve)
            except ScriptError as error:
                if not isinstance(error, StrayError) or runtime.tasks == 1:
                    raise copy.located(error) from None
                print("An earlier judgment may have caused that. Trying again.", file=sys.stderr)
                return self.judge(ctx)
        respell_citations(result, ctx)
        return result

    def _running(self, entry: str) -> Runtime:
        if self._runtime and (
            not self._runtime.alive or self._runtime.tasks >= _JUDGMENTS_A_PROCESS
        ):
            self._runtime.close()
            self._runtime = None
        try:
            self._runtime = self._runtime or Runtime(entry)
        except InputError as error:
            raise StopRun(str(error)) from None
        return self._runtime


class _Copy(FrozenCopy):
    """Packages are not frozen. Each `node_modules` that an import could reach is linked instead."""

    def __init__(self, source: FrozenSource) -> None:
        installed = _node_modules(source)
        super().__init__(source, max((name.parts.count("..") for name in installed), default=0))
        self.links = [
            (os.path.normpath(self.root / name), str(folder)) for name, folder in installed.items()
        ]

    def located(self, error: ScriptError) -> InputError:
        """The error, with paths as the user knows them."""
        found = error.at(self.file, self.root)
        message = found.message.replace(f"{self.root}{os.sep}", "")
        if "no such file" in message.lower() and not message.startswith("Error: workspace."):
            message += f". {NOT_COPIED}."
        return InputError(message, line=found.line)


def _node_modules(source: FrozenSource) -> dict[Path, Path]:
    """Those beside or above any of the judge's files, by their path from the benchmark."""
    if source.root is None:
        return {}
    files = (Path(os.path.normpath(Path(source.root, name))) for name in source.files)
    places = {folder / "node_modules" for file in files for folder in file.parents}
    return {Path(os.path.relpath(each, source.root)): each for each in places if each.is_dir()}
