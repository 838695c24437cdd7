"""Decides which judges each folder of a benchmark has, and which files they are given."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from openeval.core.benchmark.case_graders import GRADER, graders
from openeval.core.benchmark.definition import Folder, JudgeRef
from openeval.core.benchmark.judge_specs import SWITCHED_OFF, JudgeSpecs
from openeval.core.benchmark.layout import EvalFolder, known_files
from openeval.core.benchmark.rubric import NO_CRITERION
from openeval.core.benchmark.settings import EvalSettings, Settings
from openeval.core.benchmark.settings_errors import SettingsFiles
from openeval.core.benchmark.withholding import BenchmarkBuffer
from openeval.core.benchmark.workspace_files import tree_names
from openeval.core.errors import InputError
from openeval.core.extensions.registry import Registry

_SHARED_INSTRUCTIONS = (
    " If it tells the judge how to grade the cases' own criteria, move it into their eval's folder."
)


class FolderJudges:
    """Finds and freezes the judges of a benchmark's own folder, and of each eval's."""

    def __init__(self, settings: Settings, registry: Registry, buffer: BenchmarkBuffer) -> None:
        self._settings, self._registry, self._buffer = settings, registry, buffer
        self._specs = JudgeSpecs(settings, registry, buffer)
        self.kinds = self._specs.kinds
        self.shared_files = known_files(buffer.root, self.kinds)
        """The judges' files beside the settings, by kind."""
        self.switched_off: list[JudgeRef] = []
        """The judges that `[judge] model = false` has left out."""

    def shared(self, files: SettingsFiles) -> Folder:
        """Return the benchmark's own folder, whose judges grade every eval."""
        patterns, specs = tuple(self._settings.judge.inputs or ()), self._specs
        self._require_criteria(self.shared_files, _SHARED_INSTRUCTIONS)
        judges = [specs.from_file(*each, patterns) for each in self.shared_files.items()]
        judges += specs.from_plugins(self._settings.judges, files)
        return Folder(judges=self._switched_on(judges))

    def own(
        self, found: EvalFolder, own: EvalSettings, files: SettingsFiles, cases: Path | None
    ) -> Folder:
        """Return an eval's folder, with only its name and its judges."""
        specs, paths, grader = self._specs, self._files_in(found), self._grader(own)
        self._require_criteria({kind: path for kind, path in paths.items() if kind != grader})
        patterns = own.judge.inputs if own.judge else self._settings.judge.inputs
        tables, judges = [cases] if cases else [], []
        for kind, path in paths.items():
            unlisted: Sequence[Path] = ()
            if patterns is None:
                beside = found.inputs(tree_names(found.path, own), tables if own.cases else ())
                unlisted = specs.less_documents(kind, path, beside, tables)
            judges.append(specs.from_file(kind, path, tuple(patterns or ()), unlisted))
        judges += specs.from_plugins(own.judges, files)
        titles = (specs.read(kind, path).title for kind, path in paths.items())
        return Folder(own.name or next(filter(None, titles), found.id), self._switched_on(judges))

    def rubrics(self, found: EvalFolder) -> list[Path]:
        """Return the files of an eval's judges that are templates of its cases."""
        files = (*self.shared_files.items(), *self._files_in(found).items())
        return [path for kind, path in files if not self._specs.read(kind, path).is_code]

    def with_graders(
        self, folder: Folder, found: EvalFolder, own: EvalSettings, files: SettingsFiles
    ) -> Folder:
        """Have a folder's rubric, or else a judge with no file, grade its cases' own criteria."""
        if (kind := self._grader(own)) is None:
            return folder
        judges, paths = list(folder.judges), self._files_in(found)
        model = self._settings.judge.model
        if kind not in paths:
            if model is None:
                message = (
                    "These criteria need a judge model. In benchmark.toml, under [judge], set "
                    'model = "provider/model", or model = false to have a judge.py grade them.'
                )
                raise files.error(message, "cases", "criteria")
            files_here = (*self.shared_files.items(), *paths.items())
            if model or not any(self._specs.read(*each).is_code for each in files_here):
                judges += self._switched_on([replace(self._specs.fileless(kind), kind=GRADER)])
        split = (
            graders(judge, folder, self._buffer) if judge.kind in (kind, GRADER) else [judge]
            for judge in judges
        )
        return replace(folder, judges=tuple(part for parts in split for part in parts))

    def _files_in(self, found: EvalFolder) -> dict[str, Path]:
        return {kind: path for kind, path in found.known.items() if kind in self.kinds}

    def _grader(self, own: EvalSettings) -> str | None:
        """Return the kind of judge that grades cases' own criteria, if the eval has any."""
        return self._registry.default("judges") if own.cases and own.cases.criteria else None

    def _require_criteria(self, paths: Mapping[str, Path], hint: str = "") -> None:
        """Refuse a rubric that only instructs, where no case brings criteria for it."""
        for kind, path in paths.items():
            read = self._specs.read(kind, path)
            if read.criteria == () and not read.tags and not read.is_code:
                raise InputError(NO_CRITERION + hint, path, 1)

    def _switched_on(self, judges: list[JudgeRef]) -> tuple[JudgeRef, ...]:
        self.switched_off += [judge for judge in judges if judge.model == SWITCHED_OFF]
        return tuple(judge for judge in judges if judge.model != SWITCHED_OFF)
