"""A Bun or Deno process that runs `host/main.mjs`, one task at a time."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from openeval import InputError, Json, OpenEvalError
from openeval.plugins._shared.processes import ending_of
from openeval.unstable import strict_json

_MAIN = str(Path(__file__).with_name("host") / "main.mjs")
# Neither runtime may download anything. Code has the user's rights, as a judge.py has.
_BUN = ("run", "--no-install")
_DENO = (
    *("run", "--allow-all", "--no-remote", "--no-config", "--no-lock"),
    *("--sloppy-imports", "--node-modules-dir=manual"),
)


class ScriptError(Exception):
    """The user's code threw, or ended its process."""

    def __init__(self, message: str, frames: list[tuple[str, int]] | None = None) -> None:
        super().__init__(message)
        self._frames = [(Path(file), line) for file, line in frames or ()]

    def at(self, entry: Path, root: Path) -> InputError:
        """Return it as an error in `entry`. A fault in another file under `root` is named too."""
        entry_file, message = entry.resolve(), str(self)
        own = [(file, line) for file, line in self._frames if file.is_relative_to(root)]
        if own and own[0][0] != entry_file:
            message += f" (at {own[0][0].relative_to(root).as_posix()}:{own[0][1]})"
        line = next((line for file, line in self._frames if file == entry_file), None)
        return InputError(message, entry, line)


class StrayError(ScriptError):
    """Nothing awaited the code that threw, so an earlier task may have started it."""


def _command(needed_by: Path | str) -> list[str]:
    if bun := shutil.which("bun"):
        return [bun, *_BUN, _MAIN]
    try:
        from deno import find_deno_bin  # type: ignore[import-untyped]

        return [find_deno_bin(), *_DENO, _MAIN]
    except (ImportError, FileNotFoundError):
        raise InputError(
            "TypeScript needs a runtime. Put Bun on PATH, or install openeval-ledger with its "
            "`ts` extra, which brings Deno.",
            needed_by,
        ) from None


class Runtime:
    def __init__(self, needed_by: Path | str) -> None:
        argv = _command(needed_by)
        self._cache = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        # The user's code shares stdout with the host, whose lines carry this mark.
        self._mark = os.urandom(8).hex().encode()
        quiet = {"DENO_DIR": self._cache.name, "DENO_NO_UPDATE_CHECK": "1", "NO_COLOR": "1"}
        try:
            self._process = subprocess.Popen(
                [*argv, self._mark.decode()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | quiet,
            )
        except OSError as error:
            raise InputError(f"{argv[0]} cannot start: {error.strerror}.", needed_by) from None
        self.tasks = 0

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, task: Mapping[str, Json], serve: Callable[..., Json] | None = None) -> Json:
        """The task's value. Until it ends, `serve(member, *arguments)` answers its questions."""
        self.tasks += 1
        self._send(task)
        while "ask" in (message := self._receive()):
            assert serve is not None
            try:
                self._send({"value": serve(*message["ask"])})
            except (OpenEvalError, OSError, ValueError, TypeError) as error:
                self._send({"error": str(error)})
        if message.get("stray"):
            self.close()
            raise StrayError(message["error"], message["frames"])
        if "error" in message:
            raise ScriptError(message["error"], message["frames"])
        return message["value"]

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:
            self.kill()
        self._cache.cleanup()

    def _send(self, message: Mapping[str, Json]) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):  # The process has ended, and `_receive` will say how.
            self._process.stdin.write(f"{strict_json(message)}\n".encode())
            self._process.stdin.flush()

    def _receive(self) -> Json:
        assert self._process.stdout is not None
        for line in self._process.stdout:
            printed, mark, message = line.partition(self._mark)
            sys.stderr.write(printed.decode("utf-8", "replace"))
            if mark:
                return json.loads(message)
        code = self._process.wait()
        self.close()
        raise ScriptError(f"Its process {ending_of(code)}. What it printed may say why.")
