"""`judge.py`: a function of the recording, run from a frozen copy of its files."""

import linecache
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from openeval import FileJudge, InputError, Json, JudgeContext, JudgeFile
from openeval.plugins.judges.frozen_copy import NOT_COPIED, FrozenCopy
from openeval.unstable import FrozenSource, decode_text


class PythonJudge(FileJudge):
    name = "judge.py"
    version = "1"

    def __init__(self) -> None:
        self._copies: dict[str, _Copy] = {}
        self._active: _Copy | None = None

    def read(self, path: Path, root: Path) -> JudgeFile:
        from openeval.plugins.judges.python.source import declaration

        return declaration(path, root)

    def essence(self, entry: str, files: Mapping[str, bytes]) -> Json:
        from openeval.plugins.judges.python.essence import essence

        return {path: essence(path, data, path == entry) for path, data in files.items()}

    def judge(self, ctx: JudgeContext, options: Mapping[str, Json]) -> Json:
        assert ctx.source is not None
        if (copy := self._copies.get(ctx.source.address)) is None:
            copy = self._copies[ctx.source.address] = _Copy(ctx.source)
        if copy is not self._active:
            if self._active:
                self._active.leave()
            copy.enter()
            self._active = copy
        os.chdir(copy.file.parent)
        try:
            return copy.module().judge(ctx)
        except FileNotFoundError as error:
            if error.filename:
                error.filename = str(error.filename).removeprefix(f"{copy.root}{os.sep}")
                error.strerror = NOT_COPIED
            raise


class _Copy(FrozenCopy):
    """One judge's files and imports. Two judges may each have their own `helpers.py`."""

    def __init__(self, source: FrozenSource) -> None:
        super().__init__(source)
        self._source = source
        self._path = [str(self.file.parent), str(self.root), *sys.path]
        self._modules: dict[str, ModuleType] = {}
        self._module: ModuleType | None = None

    def enter(self) -> None:
        self._outer_path, sys.path = sys.path, self._path
        sys.modules.update(self._modules)

    def leave(self) -> None:
        self._path, sys.path = sys.path, self._outer_path
        self._modules = {
            name: sys.modules.pop(name)
            for name, module in list(sys.modules.items())
            if str(self.top) in str(getattr(module, "__spec__", "")) or module is self._module
        }

    def module(self) -> ModuleType:
        if self._module is None:
            entry, text = self._source.entry, decode_text(self.file.read_bytes())
            module = sys.modules["judge"] = ModuleType("judge")
            module.__file__ = str(self.file)
            # Tracebacks then name the file as the user knows it, and still show its lines.
            linecache.cache[entry] = (len(text), None, text.splitlines(keepends=True), entry)
            exec(compile(text, entry, "exec", dont_inherit=True), vars(module))
            if not callable(getattr(module, "judge", None)):
                raise InputError("`judge` must be a function of the context.")
            self._module = module
        return self._module
