"""Freezes each judge that a folder enables into a spec."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from openeval.core.benchmark.contracts import FileJudges, JudgeFile, JudgeSettings
from openeval.core.benchmark.criteria import (
    CRITERION_ID,
    CriterionDefinition,
    bad_id,
    checked_weight,
    declared_criteria,
    optional_ids,
    scaled,
)
from openeval.core.benchmark.definition import JudgeRef, JudgeSpec
from openeval.core.benchmark.documents import unread_documents
from openeval.core.benchmark.judge_names import renamed
from openeval.core.benchmark.releases import Releases
from openeval.core.benchmark.settings import Settings
from openeval.core.benchmark.settings_errors import SettingsFiles
from openeval.core.benchmark.user_code import code_of, stored_modules
from openeval.core.benchmark.withholding import BenchmarkBuffer
from openeval.core.codec import Address, Json, compact, encode_text
from openeval.core.errors import InputError, OpenEvalError, PluginError
from openeval.core.events.slots import IMPORTED
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry
from openeval.core.models.types import ModelConfig
from openeval.core.recording.file_trees import files_under
from openeval.core.text import read_bytes, read_text

SWITCHED_OFF = "off"
"""The model of a judge that `[judge] model = false` leaves out."""


class JudgeSpecs:
    """Freezes a benchmark's judges, and puts their files and specs in `buffer`."""

    def __init__(self, settings: Settings, registry: Registry, buffer: BenchmarkBuffer) -> None:
        self._root, self._settings = buffer.root, settings
        self._registry, self._buffer = registry, buffer
        table = settings.judge.verification
        self._verification = table.model_dump(exclude_none=True) if table else {}
        inherited = None if "image" in self._verification else settings.container
        self._image = inherited.image if inherited else None
        self.kinds = FileJudges(registry)
        self.read = cache(self._read)
        self._modules = cache(lambda names: stored_modules(names, buffer))
        self._frozen = cache(buffer.put_file)
        self._shared, self._model = cache(self._shared_inputs), cache(self._model_named)
        self._unshared = cache(self._unshared_files)
        self._releases, self._imported = Releases(), cache(self._imported_releases)

    def _read(self, kind: str, path: Path) -> JudgeFile:
        return self.kinds[kind].read(path, self._root)

    def less_documents(
        self, kind: str, path: Path, inputs: list[Path], cases: Iterable[Path]
    ) -> list[Path]:
        """Leave out of a paid judge's default `inputs` the documents that nothing leads it to.

        Should a judgment open one all the same, its `reads` say so.
        """
        declared = self.read(kind, path)
        if not (declared.is_code and declared.uses_model):
            return inputs
        stored = {f"{name}.py": at for name, at in self._modules(tuple(declared.imports)).items()}

        def read(name: str) -> bytes:
            return self._buffer.blobs[stored[name]] if name in stored else read_bytes(Path(name))

        needs = (file for each in declared.needs for file in self._unshared(each, ()))
        own = [each.as_posix() for each in [path, *needs, *inputs, *cases]]
        unread = unread_documents(kind, [*own, *stored], read)
        return [each for each in inputs if each.as_posix() not in unread]

    def from_file(
        self, kind: str, path: Path, patterns: tuple[str, ...] = (), unlisted: Iterable[Path] = ()
    ) -> JudgeRef:
        """Freeze a judge's file. One that is code also gets its inputs.

        Those are what the glob `patterns` match in the benchmark's folder or in the judge's, and
        the `unlisted` files. Any of the latter that git ignores is withheld from the store.
        """
        declared, name_of = self.read(kind, path), self._buffer.name_of
        if not declared.is_code:
            patterns = unlisted = ()
        beside = _matches(patterns, path.parent) if path.parent != self._root else ()
        named = {*beside, *(f for each in declared.needs for f in self._unshared(each, patterns))}
        entry, keeps_all = name_of(path.with_name(kind)), self._buffer.git.ignores(path)
        shared_paths, shared = self._shared(patterns)
        needs = sorted({*named, *unlisted} - shared_paths - {path})
        files = {name_of(p): self._frozen(p, keeps_all or p in named) for p in needs}
        files[entry] = self._buffer.put_code(encode_text(read_text(path)))
        keys = {f"${each.api_key_env}" for each in self._settings.providers.values()}
        used = sorted(pair for pair in declared.packages.items() if pair[0] not in keys)
        versions = {name: self._buffer.put_json([version]) for name, version in used}
        spec = JudgeSpec(
            kind,
            entry,
            files,
            verification=self._verification if declared.is_code else {},
            distribution=str(self._registry.origin("judges", kind)),
            code=self._modules(tuple(declared.imports)) | versions,
            releases=self._imported(tuple(declared.imports)) if declared.imports else None,
            shared_inputs=shared,
            image=self._image if declared.is_code else None,
        )
        try:
            ref = self._finish(spec, declared.criteria, declared.uses_model, declared.model)
        except InputError as error:
            raise InputError(error.message, path, 1) from None
        return replace(ref, tags=declared.tags)

    def _shared_inputs(self, patterns: tuple[str, ...]) -> tuple[set[Path], Address | None]:
        """Freeze what the patterns match in the benchmark's folder, once for all its judges."""
        paths = set(_matches(patterns, self._root))
        files = {self._buffer.name_of(path): self._frozen(path, True) for path in sorted(paths)}
        return paths, self._buffer.put_json(files) if files else None

    def _unshared_files(self, need: Path, patterns: tuple[str, ...]) -> set[Path]:
        """Return the files that a need stands for, less the shared inputs."""
        return set(files_under(need) if need.is_dir() else [need]) - self._shared(patterns)[0]

    def fileless(self, kind: str) -> JudgeRef:
        """Freeze a rubric's judge that has no file, and so declares nothing."""
        origin = self._registry.origin("judges", kind)
        return self._finish(JudgeSpec(kind, distribution=str(origin), code={}), (), True)

    def from_plugins(self, tables: Mapping[str, Json], files: SettingsFiles) -> Iterator[JudgeRef]:
        """Freeze the judges that `[judges.NAME]` tables enable."""
        for name, table in tables.items():
            plugin = table.get("use", name)
            try:
                yield self._from_plugin(name, plugin, table)
            except OpenEvalError as error:
                raise files.error(str(error), "judges", name) from None
            except Exception as error:
                origin = self._registry.origin("judges", plugin)
                message = f"The judge '{plugin}' of {origin} raised {error!r} on these options."
                raise files.error(message, "judges", name) from None

    def _from_plugin(self, name: str, plugin: Json, table: Json) -> JudgeRef:
        judge, alias = self._plugin(name, plugin, table), name if "use" in table else None
        options = {key: value for key, value in table.items() if key != "use"}
        weight = checked_weight(options.pop("weight", 1), f"'{name}'") if alias else 1
        uses_model, model = member(judge, JudgeSettings, "needs_model")(options), None
        if uses_model and "model" in options:
            model = str(options.pop("model"))
        declared = member(judge, JudgeSettings, "criteria")(options)
        origin = self._registry.origin("judges", plugin)
        modules = tuple(member(judge, JudgeSettings, "modules")(options))
        spec = JudgeSpec(
            plugin,
            version=str(judge.version),
            options=options,
            verification=self._verification,
            distribution=str(origin),
            code=code_of(judge, origin, self._buffer) | self._code_or_releases(modules),
            alias=alias,
            image=self._image,
        )
        criteria = None if declared is None else declared_criteria(declared)
        criteria = scaled(criteria, weight)
        ref = self._finish(spec, criteria, uses_model, model)
        if alias and criteria:
            ref = replace(ref, criteria=renamed(alias, criteria))
        return replace(ref, kind=name, is_plugin="." in name)

    def _plugin(self, name: str, plugin: Json, table: Json) -> JudgeSettings:
        """Return the judge that a table enables, or raise if it cannot have that name."""
        if not isinstance(plugin, str):
            raise InputError('`use` names a plugin judge, as in use = "match".')
        if "use" in table and not CRITERION_ID.fullmatch(name):
            raise InputError(f"With `use`, the table's name is its criterion. {bad_id(name)}")
        try:
            judge: JudgeSettings = self._registry.get("judges", plugin)
        except PluginError as error:
            if "use" in table or not table:
                raise
            raise PluginError(f'{error} To use one under this name, add use = "NAME".') from None
        if name == IMPORTED:
            raise InputError(f"The name '{name}' stands for other tools' scores. Rename the judge.")
        if plugin in self.kinds:
            raise InputError(f"A file named {plugin} enables that judge. Remove this table.")
        return judge

    def _code_or_releases(self, modules: tuple[str, ...]) -> dict[str, Address]:
        """Store the code of those modules that are the user's, and the releases of the rest."""
        code = self._modules(modules)
        installed = {name.partition(".")[0] for name in modules if name not in code}
        return code | {
            name: self._buffer.put_json(self._releases.of(name)) for name in sorted(installed)
        }

    def _imported_releases(self, modules: tuple[str, ...]) -> list[str]:
        """List the releases behind some imports, and behind those of the user's among them."""
        code = {name: self._buffer.blobs[at] for name, at in self._modules(modules).items()}
        return self._releases.behind(modules, code)

    def _model_named(self, ref: str) -> ModelConfig:
        tables = self._settings.model_dump(include={"providers"}, exclude_none=True)
        return ModelConfig.resolve(ref, tables["providers"])

    def _finish(
        self,
        spec: JudgeSpec,
        criteria: tuple[CriterionDefinition, ...] | None,
        uses_model: bool,
        own_model: str | None = None,
    ) -> JudgeRef:
        if criteria is not None:
            spec = replace(spec, criteria=[c.id for c in criteria], optional=optional_ids(criteria))
        if uses_model and self._settings.judge.model is False:
            return JudgeRef("", spec.kind, criteria, SWITCHED_OFF)
        if uses_model:
            if not (ref := self._settings.judge.model if own_model is None else own_model):
                raise InputError(
                    f"{spec.kind} needs a judge model. In benchmark.toml, under [judge], set "
                    'model = "provider/model".'
                )
            spec = spec.asking(self._model(ref))
            spec = replace(spec, websearch=bool(self._settings.judge.websearch))
        address = self._buffer.put_json(compact(spec))
        return JudgeRef(address, spec.kind, criteria, spec.model, websearch=spec.websearch)


def _matches(patterns: Sequence[str], home: Path) -> Iterator[Path]:
    """Yield the files that glob patterns match in a folder, or that are under a match."""
    found = (each for pattern in patterns for each in home.glob(pattern))
    return (file for each in found for file in files_under(each))
