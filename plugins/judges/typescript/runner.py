"""Runs every `judge.ts` of one worker in one lasting Bun or Deno process."""

import os
import sys
from contextlib import closing
from pathlib import Path

from openeval import InputError, Json, JudgeContext, StopRun
from openeval.plugins._shared.typescript.citations import respell_citations
from openeval.plugins._shared.typescript.context import ServedContext
from openeval.plugins._shared.typescript.runtime import Runtime, ScriptError, StrayError
from openeval.plugins.judges.frozen_copy import FrozenCopy
from openeval.unstable import FrozenSource

_JUDGMENTS_A_PROCESS = 2000
"""Each judgment evaluates the judge's modules anew, and Deno never frees a module."""
_NOT_COPIED = "A judge runs in a copy of its files; add this to [judge] inputs"


class Runner:
    def __init__(self) -> None:
        self._runtime: Runtime | None = None
        self._copy: FrozenCopy | None = None
        self._links: dict[str, list[tuple[str, str]]] = {}

    def judge(self, ctx: JudgeContext) -> Json:
        source = ctx.source
        assert source is not None
        runtime = self._running(source.entry)
        copy = self._copy = self._copy or FrozenCopy(source.root)
        files = {copy.path(name) for name in source.files}
        # What it reads cannot be watched, so it must not see another judge's files.
        copy.discard(copy.files.keys() - files)
        copy.add_source(source)
        if source.address not in self._links:
            self._links[source.address] = _node_modules(copy, source)
        with closing(ServedContext(ctx)) as context:
            task = {
                "kind": "judge",
                "file": copy.path(source.entry),
                "folder": copy.top,
                "links": self._links[source.address],
                "context": context.values(),
            }
            try:
                result = runtime.run(task, context.serve)
            except ScriptError as error:
                if not isinstance(error, StrayError) or runtime.tasks == 1:
                    raise _located(error, copy, source) from None
                print("An earlier judgment may have caused that. Trying again.", file=sys.stderr)
                return self.judge(ctx)
            finally:
                changed = copy.changes(files, {os.path.dirname(path) for path in files})
                copy.discard(path for path in changed if not path.endswith("node_modules"))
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


def _located(error: ScriptError, copy: FrozenCopy, source: FrozenSource) -> InputError:
    """The error, with paths as the user knows them."""
    found = error.at(Path(copy.path(source.entry)), Path(copy.root))
    message = found.message.replace(f"{copy.root}{os.sep}", "")
    if "no such file" in message.lower() and not message.startswith("Error: workspace."):
        message += f". {_NOT_COPIED}."
    return InputError(message, line=found.line)


def _node_modules(copy: FrozenCopy, source: FrozenSource) -> list[tuple[str, str]]:
    """Packages are not frozen. Each `node_modules` that an import could reach is linked instead."""
    if source.root is None:
        return []
    files = (Path(os.path.normpath(Path(source.root, name))) for name in source.files)
    places = {folder / "node_modules" for file in files for folder in file.parents}
    return [(copy.path(os.path.relpath(p, source.root)), str(p)) for p in places if p.is_dir()]
