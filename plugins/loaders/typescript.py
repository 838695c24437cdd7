"""`benchmark.ts` and `eval.ts`, which are programs that export their settings."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from openeval import InputError, Json, Loader, read_text

if TYPE_CHECKING:
    from openeval.plugins._shared.typescript.runtime import Runtime

DEADLINE_S = 30


class TypeScriptLoader(Loader):
    """Runs `benchmark.ts` and `eval.ts`, each of which has 30 seconds to export its settings.

    - The keys are those of the TOML files, but `timeoutMs` and `minIntervalMs` are in milliseconds,
      and these are in camelCase: `maxCostUSD`, `maxOutputMiB`, `memoryMiB`, `workspaceMiB`,
      `inputMiB`, `earlyStop`, `maxChecks`, `onlyModels`, `importedScores` and `inlineChars`.
    - An unknown key is an error, even where OpenEval ignores it. An `openeval-runtime:` image
      stands for the default image. `earlyStop` cannot be used with a `judge.ts`.
    - A TOML file beside one adds to it, and a key that is set in both is an error. `import`,
      `export` and `migrate` run no TypeScript, so they read their tables from TOML alone.
    """

    name = "ts"
    is_foreign = True
    default_agent = "opencode"

    def spell(self, key: str) -> str:
        from openeval.plugins._shared.typescript.spelling import camel_case

        return camel_case(re.sub("_s$", "_ms", key))

    def load(self, paths: Sequence[Path]) -> list[dict[str, Json]]:
        from openeval.plugins._shared.typescript.runtime import Runtime

        with closing(Runtime(paths[0])) as runtime:
            return [_load(path, runtime) for path in paths]


def _load(path: Path, runtime: "Runtime") -> dict[str, Json]:
    from threading import Timer
    from time import monotonic

    from openeval.plugins._shared.typescript.runtime import ScriptError
    from openeval.plugins._shared.typescript.settings import as_settings

    text, file = read_text(path), path.resolve()
    start, deadline = monotonic(), Timer(DEADLINE_S, runtime.kill)
    deadline.start()
    try:
        return as_settings(runtime.run({"kind": "settings", "file": str(file)}))
    except ScriptError as error:
        if monotonic() - start >= DEADLINE_S:
            raise InputError(f"The file did not finish within {DEADLINE_S} s.", path) from None
        raise error.at(path, file.parent) from None
    except InputError as error:
        raise InputError(error.message, path, _line_of_key(error.message, text)) from None
    finally:
        deadline.cancel()


def _line_of_key(message: str, text: str) -> int | None:
    """The message quotes a dotted path. Its last step is looked for in the file."""
    key = message.split("'")[1].rpartition(".")[2]
    before, found, _ = text.partition(key)
    return before.count("\n") + 1 if found else None
