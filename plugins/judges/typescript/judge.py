"""`judge.ts`: a function of the recording, run on Bun or Deno from a frozen copy of its files."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from openeval import FileJudge, Json, JudgeContext, JudgeFile

if TYPE_CHECKING:
    from openeval.plugins.judges.typescript.runner import Runner


class TypeScriptJudge(FileJudge):
    """Calls the file's default export with a context, on Bun or Deno, in a copy of the benchmark.

    It returns what `judge.py` does, as plain JSON: `undefined`, `NaN` or a `Date` fails the
    judgment. An exported `criteria` is read without running the file, so it may use types and
    literal constants, but no call or import. Each judgment gets your modules evaluated anew, while
    packages and `globalThis` keep their state. It must not read standard input.

    The context has these members. A `revision` is `"final"` or `"initial"`.

    - `prompt`, `response.text`, `data` and `criteria` are as in Python. So is `metrics`, in
      camelCase, such as `tools.errorRate`.
    - `run` has `id`, `state`, `startedAt`, `elapsedMs` and `input.{evalId, model, repetition}`. A
      migrated run gives OpenEval's whole record.
    - `recording.tools({name, sessionID})` lists tool calls, and `recording.events({type,
      sessionID})` the source's own events, as `{sequence, time, event}`.
    - `await recording.messages(sessionID)` lists `{sessionID, message}`. A message's `type` is
      `user`, with `text`, or `assistant`, with `content`: parts of type `reasoning`, `text` and
      `tool`.
    - `await recording.sessions()` lists the sessions, and `await recording.export(sessionID)` gives
      one as `{info, messages}`. A root without a name is `root`, and a subagent's has a `parentID`.
    - `recording.sessionID`, `.coverage`, `.evidence` and `.gaps` say what was captured.
    - `workspace.files(revision)` lists `path`, `bytes`, and `sha256` or `symlink`.
      `workspace.text(path, revision)`, `.read`, `.diff(path)` and `.materialize(revision)` need
      `await`.
    - `await verification.run({commands, revision, cwd, files, artifacts, timeoutMs})` gives a
      receipt, whose `stdout` and `stderr` are paths. `await verification.text(receipt, path)` and
      `.read` give those or an artifact.
    - `await native.database()` is a read-only copy of a migrated run's OpenCode database:
      `bun:sqlite` on Bun, and `node:sqlite` with `query` added on Deno. `native.sdk()` and
      `native.schema()` throw.

    A change to a file that it imports or reads rejudges, as does upgrading a package that it
    imports from `node_modules`. Comments, spacing, labels, categories and files of types do not.
    The `paths` of a `tsconfig.json` do not apply.
    """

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
