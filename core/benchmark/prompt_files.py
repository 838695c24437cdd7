"""Loads what an eval asks: its prompt, its system message and its cases."""

import os
import posixpath
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from openeval.core.benchmark.case_graders import with_case_criteria
from openeval.core.benchmark.cases import (
    CASE_FILES,
    FRAME_FILES,
    ids_of,
    is_binary,
    kind_of,
    naming_column,
    numbered_rows,
)
from openeval.core.benchmark.contracts import FileJudges, Loader
from openeval.core.benchmark.conversation import PromptPart, conversation_of, is_conversation
from openeval.core.benchmark.definition import Folder
from openeval.core.benchmark.layout import EvalFolder, eval_folders, known_files
from openeval.core.benchmark.rows import Row, Shape
from openeval.core.benchmark.settings import CasesTable, EvalSettings
from openeval.core.benchmark.settings_errors import SettingsFiles
from openeval.core.benchmark.templates import (
    fill,
    is_one_placeholder,
    placeholders,
    require_double_braces,
    sole_value,
)
from openeval.core.benchmark.withholding import BenchmarkBuffer
from openeval.core.codec import Address, address_of, dumps
from openeval.core.errors import InputError, OpenEvalError
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry
from openeval.core.text import read_bytes, read_text

_NO_HEADER = "If its first row is no header, name the columns with `columns` under [cases]."


def cases_table(files: SettingsFiles) -> CasesTable | None:
    """Return an eval's `[cases]`, if its settings have one."""
    return files.validate(EvalSettings).cases if "cases" in files.values else None


def cases_path(found: EvalFolder, files: SettingsFiles) -> Path | None:
    """Return the file of a folder's cases, if it has one."""
    table = cases_table(files)
    paths = [found.known[name] for name in (*CASE_FILES, *FRAME_FILES) if name in found.known]
    if table and table.file:
        named = found.path / os.path.expanduser(table.file)
        if not os.path.isfile(named):
            message = f"There is no file {os.path.normpath(named)}. A path counts from this folder."
            raise files.error(message, "cases", "file")
        paths = [named, *(each for each in paths if not each.samefile(named))]
    if len(paths) > 1:
        where = "is named under [cases]" if table and table.file else "is here"
        raise InputError(f"{paths[0].name} {where} too. Keep one.", paths[1])
    if table and not paths:
        raise files.error("This eval has no cases. Add cases.csv, or name a `file`.", "cases")
    return paths[0] if paths else None


def named_cases(root: Path, registry: Registry, run_code: bool) -> dict[str, Path]:
    """Return each folder's `[cases] file`, as far as a benchmark that may be faulty shows it."""
    loaders = {each.name: each for each in registry.all("loaders")}
    named = {}
    with suppress(OpenEvalError, OSError):
        for found in eval_folders(root, FileJudges(registry), loaders):
            for suffix, loader in loaders.items():
                path = found.known.get(f"eval.{suffix}")
                if path and (run_code or not member(loader, Loader, "is_code")):
                    table = (
                        loader.load([path])[0].get("cases") if "cases" in read_text(path) else {}
                    )
                    if isinstance(table, dict) and isinstance(table.get("file"), str):
                        named[found.id] = found.path / os.path.expanduser(table["file"])
    return named


class PromptFiles:
    """Freezes the prompts and cases of a benchmark's folders, and checks that they fit.

    `agents_own` are the names of files that every model's agent reads for itself.
    """

    def __init__(self, root: Path, buffer: BenchmarkBuffer, agents_own: Collection[str]) -> None:
        self._root, self._buffer, self._agents_own = root, buffer, agents_own
        self._system_in = cache(self._nearest_system)
        self.files: dict[str, Address] = {}
        """The system messages and cases, for `Definition.files`."""
        self.parts: dict[str, set[PromptPart]] = {}
        """What each folder gives its candidates beside a prompt."""
        self.unfilled: dict[str, InputError] = {}
        """The folders that have placeholders and no cases, or cases and mistyped placeholders."""
        self.notices: list[str] = []

    def load(
        self,
        folder: Folder,
        found: EvalFolder,
        files: SettingsFiles,
        path: Path | None,
        rubrics: Sequence[Path],
    ) -> Folder:
        """Give a folder its prompt, and the cases at `path`, which must also fill the `rubrics`."""
        table = cases_table(files) or CasesTable.model_construct()
        turns, prompt_file = table.turns, found.known.get("prompt.md")
        prompt = read_text(prompt_file) if prompt_file else f"{{{{{turns}[0]}}}}" if turns else ""
        if prompt_file and not prompt.strip():
            raise InputError("The prompt is blank.", prompt_file, 1)
        system_file = self._system_in(found.path) if prompt else None
        texts = {each: read_text(each) for each in (system_file, prompt_file) if each}
        system = texts[system_file] if system_file and texts[system_file].strip() else ""
        folder = replace(
            folder,
            prompt=self._buffer.put_text(prompt) if prompt else None,
            system=self._buffer.put_text(system) if system else None,
            turns=turns,
        )
        self.parts[found.id] = {"system"} if system else set()
        if path is None:
            self._note_unfilled(found.id, texts)
            return folder
        asked = "\n".join([*texts.values(), f"{{{{{turns}}}}}" if turns else ""])
        rows = _read(path, table, asked)
        try:
            require_double_braces(asked, rows[0].values)
        except InputError as error:
            self.unfilled[found.id] = InputError(error.message, prompt_file or system_file)
        if turns or is_one_placeholder(prompt):
            self.parts[found.id] |= _parts(prompt, prompt_file, turns, rows, path)
            has_messages = any(is_conversation(sole_value(prompt, row.values)) for row in rows)
            folder = replace(folder, has_messages=has_messages)
        for file, text in (texts | {each: read_text(each) for each in rubrics}).items():
            if not (turns and file == prompt_file):
                _check_template(text, file, rows, path)
        # The cases of imported evals are found by their ids, which nothing can make up.
        column = (naming_column(rows) or "id") if table.id is None and not prompt else table.id
        cases = dict(zip(ids_of(rows, asked, column, path), rows, strict=True))
        encoded = dumps({case: row.values for case, row in cases.items()})
        folder = replace(folder, cases=self._buffer.put(encoded))
        if table.criteria:
            folder = with_case_criteria(folder, table.criteria, cases, path, self._buffer)
        if is_binary(path.name) and folder.cases != address_of(encoded):
            return folder  # It holds a secret, which cannot be masked in a packed file.
        return self._keep(folder, found, files, path, table.file)

    def _keep(
        self, folder: Folder, found: EvalFolder, files: SettingsFiles, path: Path, named: str | None
    ) -> Folder:
        """Store a cases file. A `named` one gets stand-ins, since it may lie out of reach."""
        put, put_text = self._buffer.put, self._buffer.put_text
        address = put(read_bytes(path)) if is_binary(path.name) else put_text(read_text(path))
        if named is None:
            self.files[self._name(path)] = address
            return folder
        home, is_placed = self._name(found.path), named.startswith("~") or os.path.isabs(named)
        name = named if is_placed else posixpath.normpath(f"{home}/{named}")
        self.files[name] = address
        copy, stand_ins = f"cases.{kind_of(path.name).replace('ndjson', 'jsonl')}", {}
        quoted = re.compile(rf"""(?<=["']){re.escape(named)}(?=["'])""")
        for settings in files.paths:
            if quoted.search(text := read_text(settings)):
                stand_ins[self._name(settings)] = put_text(quoted.sub(copy, text))
                stand_ins[f"{home}/{copy}"] = address
        return replace(folder, cases_file=name, stand_ins=stand_ins)

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    def _nearest_system(self, folder: Path) -> Path | None:
        if not (path := known_files(folder, ["system.md"]).get("system.md")):
            return None if folder == self._root else self._system_in(folder.parent)
        if self._name(path) in self._agents_own:
            self.notices.append(
                f"{self._name(path)} is among the agents' own sources, so it is not sent as a "
                "system message. One in evals/ would be."
            )
            return None
        self.files[self._name(path)] = self._buffer.put_text(read_text(path))
        return path

    def _note_unfilled(self, folder: str, texts: dict[Path, str]) -> None:
        for file, text in texts.items():
            if found := placeholders(text):
                name, line = found[0]
                self.unfilled[folder] = InputError(
                    f"{{{{{name}}}}} has no value, since this eval has no cases. Put cases.csv "
                    f"beside the prompt, or write \\{{{{{name}}}}} to send the braces as text.",
                    file,
                    line,
                )


def _read(path: Path, table: CasesTable, asked: str) -> list[Row]:
    reads = [name for name, _ in placeholders(asked)]
    shape = Shape((table.id or "id").lower(), reads=reads, rows=table.rows, columns=table.columns)
    if not (rows := list(numbered_rows(path, shape))):
        raise InputError("The file holds no case. Add a row, or delete the file.", path, 1)
    return rows


def _parts(
    prompt: str, file: Path | None, turns: str | None, rows: list[Row], path: Path
) -> set[PromptPart]:
    """Check each row's conversation, and return what they hold beside their prompts."""
    parts: set[PromptPart] = set()
    for row in rows:
        try:
            if turns or is_conversation(sole_value(prompt, row.values)):
                parts |= conversation_of(prompt, row.values, "", turns).parts
        except InputError as error:
            if error.line and file:
                raise _in_template(error, file, row, path) from None
            raise row.error(error.message, path) from None
    return parts


def _check_template(text: str, file: Path, rows: list[Row], path: Path) -> None:
    # Rows with the same keys fill alike, unless a placeholder reaches into their values.
    if not any({".", "["} & set(name) for name, _ in placeholders(text)):
        rows = list({tuple(row.values): row for row in reversed(rows)}.values())
    for row in rows:
        try:
            fill(text, row.values)
        except InputError as error:
            raise _in_template(error, file, row, path) from None


def _in_template(error: InputError, template: Path, row: Row, path: Path) -> InputError:
    shown = os.path.normpath(path)
    place = f"{shown}:{row.number}" if row.unit == "line" else f"{row.place} of {shown}"
    may_lack_header = row.number == 2 and kind_of(path.name) in ("csv", "tsv", "xlsx")
    hint = f" {_NO_HEADER}" if may_lack_header and "Did you mean" not in error.message else ""
    return InputError(f"{error.message} The case is at {place}.{hint}", template, error.line)
