"""Runs every `judge.ts` of one worker in one lasting Bun or Deno process."""

import os
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

from openeval import InputError, Json, JudgeContext, StopRun
from openeval.plugins._shared.typescript.citations import respell_citations
from openeval.plugins._shared.typescript.context import ServedContext
from openeval.plugins._shared.typescript.runtime import Runtime, ScriptError, StrayError
from openeval.plugins.judges.commands import words_of
from openeval.plugins.judges.frozen_copy import FrozenCopy
from openeval.plugins.judges.view import View
from openeval.unstable import FrozenSource

_JUDGMENTS_A_PROCESS = 2000
"""Each judgment evaluates the judge's modules anew, and Deno never frees a module."""


class Runner:
    def __init__(self) -> None:
        self._runtime: Runtime | None = None
        self._copy: FrozenCopy | None = None
        self._links: dict[str, list[tuple[str, str]]] = {}
        self._views: dict[str, View] = {}
        self._view: View | None = None

    def judge(self, ctx: JudgeContext) -> Json:
        source = ctx.source
        assert source is not None
        runtime = self._running(source.entry)
        copy = self._copy = self._copy or FrozenCopy(source.root)
        if source.address not in self._views:
            self._views[source.address] = View(copy, source)
        if (view := self._views[source.address]) is not self._view:
            # Not every read is watched, so it must not see another judge's files.
            copy.discard(copy.files.keys() - set(map(copy.path, source.files)))
            self._view = view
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
                result = runtime.run(task, partial(_serve, context, view))
            except ScriptError as error:
                if not isinstance(error, StrayError) or runtime.tasks == 1:
                    raise _located(error, copy, source) from None
                print("An earlier judgment may have caused that. Trying again.", file=sys.stderr)
                return self.judge(ctx)
            finally:
                ctx.reads.files = view.reads()
                copy.discard(path for path in view.changes() if not path.endswith("node_modules"))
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


def _serve(context: ServedContext, view: View, member: str, *arguments: Json) -> Json:
    """Answer a question of the context, or prepare for the use of a file."""
    if member != "file":
        return context.serve(member, *arguments)
    use, path, *command = arguments
    for word in (".", *words_of(command)):
        view.hear(use, os.path.normpath(os.path.join(path, word)))
    return None


def _located(error: ScriptError, copy: FrozenCopy, source: FrozenSource) -> InputError:
    """The error, with paths as the user knows them."""
    found = error.at(Path(copy.path(source.entry)), Path(copy.root))
    message = found.message.replace(f"{copy.root}{os.sep}", "")
    return InputError(message, line=found.line)


def _node_modules(copy: FrozenCopy, source: FrozenSource) -> list[tuple[str, str]]:
    """List a link for each `node_modules` that an import could reach. Packages are not frozen."""
    if source.root is None:
        return []
    files = (Path(os.path.normpath(Path(source.root, name))) for name in source.files)
    places = {folder / "node_modules" for file in files for folder in file.parents}
    return [(copy.path(os.path.relpath(p, source.root)), str(p)) for p in places if p.is_dir()]
