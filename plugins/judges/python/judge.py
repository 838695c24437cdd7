"""`judge.py`: a function of the recording, run in a copy of the benchmark."""

import gc
import linecache
import os
import sys
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from openeval import FileJudge, InputError, Json, JudgeContext, JudgeFile
from openeval.plugins.judges.frozen_copy import FrozenCopy
from openeval.plugins.judges.python.databases import KeptDatabases
from openeval.unstable import FrozenSource, decode_text, is_user_file


class PythonJudge(FileJudge):
    """Calls the file's `judge(ctx)`, plain or async, in a worker process and a copy of the
    benchmark.

    It returns `{"scores": …, "tags": …}`, and other keys are kept ungraded. A score is a boolean, a
    number from 0 to 1, None, `"n/a"` for an optional criterion, or an object with `value`,
    `reason`, `evidence`, `measurements` and `sources`. A tag is a text of up to 200 characters, a
    number or a boolean, or such an object. The module may set `criteria`, as a literal, and
    `uses_model`.

    `evidence` lists citations, each with a `kind`. A `quote` must occur exactly in what is cited,
    at or after any `offset`.

    - `response`, `prompt` and `recording` cite the last answer, the task and the whole run.
    - `message`, `tool` and `event` take the `id` that `openeval show` prints.
    - `data`, `metric` and `verification` take an `id`, such as `target`, `tools.error_rate` or a
      receipt's.
    - `artifact` takes a `path` and a `revision`.

    A change to any of these rejudges, comments, docstrings, labels, weights and categories aside:

    - the modules that it imports from the benchmark, and your own from elsewhere, which are stored
      whole;
    - the files and folders that its code names, and `[judge] inputs`, which are stored whole unless
      they are credentials or git-ignored;
    - any other file that it opens, folder that it lists, or path in the benchmark that it tests
      for;
    - the versions of the installed packages that it or those modules import;
    - a variable that it names, unless that is a secret or the machine's own, such as `PATH`.

    Another program that it starts sees the stored files, and those that its command names. List any
    others under `[judge] inputs`. Module-level state lasts between judgments, until one changes a
    file other than by appending to a log.
    """

    name = "judge.py"
    version = "1"

    def __init__(self) -> None:
        self._copy: FrozenCopy | None = None
        self._programs: dict[str, _Program] = {}
        self._active: _Program | None = None

    def read(self, path: Path, root: Path) -> JudgeFile:
        from openeval.plugins.judges.python.source import declaration

        return declaration(path, root)

    def essence(self, entry: str, files: Mapping[str, bytes]) -> Json:
        from openeval.plugins.judges.python.essence import essence

        return {path: essence(path, data, path == entry) for path, data in files.items()}

    def data_essence(self, source: bytes, row: Mapping[str, Json]) -> Json:
        from openeval.plugins.judges.python.columns import named_columns

        if (named := named_columns(source)) is None:
            return None
        # As text, since Python finds 1, 1.0 and True equal.
        return sorted([k.lower(), repr(v)] for k, v in row.items() if k.lower() in named)

    def judge(self, ctx: JudgeContext, options: Mapping[str, Json]) -> Json:
        assert ctx.source is not None
        program = self._activate(ctx.source)
        with program.watched(ctx):
            result = program.module().judge(ctx)
        return program.awaited(result, ctx) if isinstance(result, Awaitable) else result

    def _activate(self, source: FrozenSource) -> "_Program":
        copy = self._copy = self._copy or FrozenCopy(source.root)
        changed = self._active.view.changes() if self._active else []
        if self._active and (changed or self._active.databases.have_changed()):
            # A module may hold a changed file open, so all start again, once they have let go.
            self._active.leave()
            view = self._active.view
            self._programs, self._active = {}, None
            gc.collect()
            # A database that has just been closed may have been written to only now.
            copy.discard([*changed, *view.changes()])
        if (program := self._programs.get(source.address)) is None:
            program = self._programs[source.address] = _Program(copy, source)
        if program is not self._active:
            if self._active:
                self._active.leave()
            program.enter()
            self._active = program
        os.chdir(program.folder)
        return program


class _Program:
    """One judge's modules. Two judges may each have their own `helpers.py`."""

    def __init__(self, copy: FrozenCopy, source: FrozenSource) -> None:
        from openeval.plugins.judges.python.watching import watch
        from openeval.plugins.judges.view import View

        self._copy, self._source, self.view, self._watch = copy, source, View(copy, source), watch
        self.folder = os.path.dirname(self.view.entry)
        self._path = [self.folder, copy.root, *sys.path]
        self._modules: dict[str, ModuleType] = {}
        self._module: ModuleType | None = None
        self.databases = KeptDatabases([])

    def enter(self) -> None:
        self._copy.add_source(self._source)
        self._outer_path, sys.path = sys.path, self._path
        self._outer_modules = set(sys.modules)
        sys.modules.update(self._modules)

    def leave(self) -> None:
        self._path, sys.path = sys.path, self._outer_path
        self._modules = {name: sys.modules.pop(name) for name in self._own_modules()}

    def _own_modules(self) -> dict[str, ModuleType]:
        """The user's modules, wherever they lie, so that each judge is seen to load their data."""
        new = {name: sys.modules[name] for name in sys.modules.keys() - self._outer_modules}
        files = {
            name: str(vars(module).get("__file__") or "")
            for name, module in new.items()
            if isinstance(module, ModuleType)
        }
        own = {
            name.partition(".")[0] for name, file in files.items() if file and is_user_file(file)
        }
        # A compiled module may not survive a second import.
        own -= {
            name.partition(".")[0] for name, file in files.items() if file.endswith((".so", ".pyd"))
        }
        return {
            name: module
            for name, module in new.items()
            if name.partition(".")[0] in own
            or self._copy.top in str(getattr(module, "__spec__", ""))
        }

    @contextmanager
    def watched(self, ctx: JudgeContext) -> Iterator[None]:
        self._watch(self.view)
        try:
            yield
        except OSError as error:
            if error.filename:
                error.filename = str(error.filename).removeprefix(f"{self._copy.root}{os.sep}")
            raise
        finally:
            self._watch(None)
            ctx.reads.files = self.view.reads()

    async def awaited(self, result: Awaitable[Json], ctx: JudgeContext) -> Json:
        with self.watched(ctx):
            return await result

    def module(self) -> ModuleType:
        if self._module is None:
            entry, text = self._source.entry, decode_text(self._source.read(self._source.entry))
            module = sys.modules["judge"] = ModuleType("judge")
            module.__file__ = self.view.entry
            # Tracebacks then name the file as the user knows it, and still show its lines.
            linecache.cache[entry] = (len(text), None, text.splitlines(keepends=True), entry)
            if processes := sys.modules.get("multiprocessing"):
                # A module may choose this once, and an earlier load may have.
                processes.set_start_method(None, force=True)
            exec(compile(text, entry, "exec", dont_inherit=True), vars(module))
            if not callable(getattr(module, "judge", None)):
                raise InputError("`judge` must be a function of the context.")
            self._module = module
            self.databases = KeptDatabases(self._own_modules().values())
        return self._module
