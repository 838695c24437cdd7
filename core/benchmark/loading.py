"""Reads and validates a benchmark folder. It runs no judge and calls no model."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from openeval.core.benchmark.agents import read_settings, serving_agent, untaken
from openeval.core.benchmark.box_limits import BOX_DEFAULTS
from openeval.core.benchmark.case_graders import GRADER, graders, refuse_taken_ids
from openeval.core.benchmark.cases import CASE_FILES, FRAME_FILES
from openeval.core.benchmark.contracts import AgentSettings, Loader
from openeval.core.benchmark.definition import Definition, Environment, Folder, JudgeRef, Setup
from openeval.core.benchmark.early_stop import EarlyStop
from openeval.core.benchmark.early_stop_settings import read_early_stops
from openeval.core.benchmark.extension_tables import KINDS, check_table, read_files, with_tables
from openeval.core.benchmark.judge_specs import SWITCHED_OFF, JudgeSpecs
from openeval.core.benchmark.layout import (
    CONTROL_FILES,
    NO_BENCHMARK,
    EvalFolder,
    eval_folders,
    known_files,
    require_benchmark,
)
from openeval.core.benchmark.misnamed import refuse_misnamed, refuse_unclaimed
from openeval.core.benchmark.model_names import given_names
from openeval.core.benchmark.prompt_files import PromptFiles, cases_path, cases_table
from openeval.core.benchmark.rubric import NO_CRITERION
from openeval.core.benchmark.settings import ContainerTable, EvalSettings, Settings, Table
from openeval.core.benchmark.settings_errors import SettingsFiles
from openeval.core.benchmark.settings_secrets import machine_secrets, settings_secrets
from openeval.core.benchmark.user_code import code_of
from openeval.core.benchmark.withholding import BenchmarkBuffer
from openeval.core.benchmark.workspace_files import WorkspaceFiles, shown_files
from openeval.core.codec import Address, Json, compact, decode_text, loads
from openeval.core.errors import InputError, OpenEvalError, suggestion
from openeval.core.events.secrets import environment_secrets
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry
from openeval.core.models.types import ModelConfig
from openeval.core.text import read_bytes, read_text

DEFAULT_TIMEOUT_S = 2700
_SHARED_INSTRUCTIONS = (
    " If it tells the judge how to grade the cases' own criteria, move it into their eval's folder."
)
_LIMITS = ("timeout_s", "max_cost_usd", "max_output_mib", *BOX_DEFAULTS)


@dataclass(frozen=True)
class Benchmark:
    """A benchmark folder, read and validated."""

    root: Path
    settings: Settings
    files: SettingsFiles
    definition: Definition
    blobs: dict[Address, bytes]
    """All that the definition names, as it is stored: with marks in place of secrets."""
    registry: Registry
    """The extensions, each with the options that the settings give it."""
    notices: list[str] = field(default_factory=list)
    switched_off: Collection[JudgeRef] = ()
    """The judges that `[judge] model = false` leaves out."""
    controls: dict[str, list[Path]] = field(default_factory=dict)
    """Each folder's files of labelled controls."""
    key_variables: list[str] = field(default_factory=list)
    """The environment variables that hold secrets: the providers', and those that agents name."""
    unrunnable: dict[str, InputError] = field(default_factory=dict)
    """Why no candidate may start on a folder's evals. What they have recorded is still judged."""
    case_files: Collection[Path] = ()
    """The files that hold cases, wherever they are. No candidate may read one."""
    withheld: BenchmarkBuffer = field(kw_only=True, repr=False)
    """The secrets, and the files that `blobs` has only with marks."""
    early_stops: Mapping[str, EarlyStop] = field(kw_only=True, default_factory=dict)
    """By folder, whose runs are checked as they go on. That is in no fingerprint."""

    def original(self, address: Address) -> bytes:
        """Return one of `blobs` as it is on disk, for the work itself and never for the store."""
        return self.withheld.originals.get(address, self.blobs[address])


def plain(table: Table | None) -> dict[str, Json]:
    """Return a table as JSON, less the keys that are unset."""
    return table.model_dump(exclude_none=True) if table else {}


def load_benchmark(
    root: Path,
    registry: Registry,
    extra_models: Collection[str] = (),
    removed: Collection[str] = (),
) -> Benchmark:
    """Read a benchmark with some models added or removed. Raise `InputError` at a fault."""
    require_benchmark(root)
    return _Loading(root, registry, extra_models).benchmark(removed)


class _Loading:
    def __init__(self, root: Path, registry: Registry, extra_models: Collection[str]) -> None:
        self._root, self._files = root, read_files(root, registry, run_code=True)
        self._registry = registry = with_tables(registry, self._files, KINDS)
        self._loaders = {loader.name: loader for loader in registry.all("loaders")}
        self._own = sorted(self._files.paths)
        # A benchmark that only judges recordings does not pay for importing the candidates.
        judging_keys = Settings.model_fields.keys() - {"models", "candidate"}
        only_judges = not extra_models and self._files.values.keys() <= judging_keys
        agents = [] if only_judges else registry.all("candidates")
        self._settings = settings = read_settings(self._files, agents)
        self._plain = plain(settings)
        for name, provider in settings.providers.items():
            if provider.options is not None:
                keys = ["providers", name, "options"]
                check_table(registry, self._files, "models", name, provider.options, keys)
        self._models = dict.fromkeys([*settings.models, *extra_models])
        self._keys = [each.api_key_env for each in settings.providers.values() if each.api_key_env]
        for agent in agents:
            self._keys += member(agent, AgentSettings, "key_variables")(self._plain)
        self._buffer = BenchmarkBuffer(root)
        self._buffer.mark(environment_secrets(self._keys) | machine_secrets(root, self._files))
        self._learn_secrets(root, self._files)
        self._check_engine(settings.container, "container")
        self._check_engine(settings.judge.verification, "verification")
        judge_model = self._model(settings.judge.model) if settings.judge.model else None
        self._judges = JudgeSpecs(root, settings, judge_model, registry, self._buffer)
        self._tables: dict[str, Path] = {}
        self._named_tables: set[Path] = set()
        self._with_workspace: set[str] = set()
        self._unrunnable: dict[str, InputError] = {}
        self._switched_off: list[JudgeRef] = []
        self._shared = known_files(root, self._judges.kinds)

    def benchmark(self, removed: Collection[str]) -> Benchmark:
        root, settings = self._root, self._settings
        found = eval_folders(root, self._judges.kinds, self._loaders)
        self._check_root(found)
        if not (found or self._own or self._shared):
            raise InputError(NO_BENCHMARK, root.resolve())
        loaded = self._load([p for e in found for n, p in e.known.items() if n.startswith("eval.")])
        own_files = {}
        for each in found:
            own = {path: loaded[path] for path in each.known.values() if path in loaded}
            own_files[each.id] = SettingsFiles(own, self._loaders)
            self._learn_secrets(each.path, own_files[each.id])
        found = self._find_cases(found, own_files)
        self._buffer.material = lambda: self._material(found, own_files)
        for path in [*self._own, *loaded]:  # A key may be in a comment or a constant.
            self._buffer.learn_keys(read_bytes(path))
        setups = {model: self._setup(model) for model in self._models if model not in removed}
        self._prompts = PromptFiles(root, self._buffer, self._shared_sources(setups))
        inputs = self._judges.inputs(settings.judge.inputs or (), root)
        self._require_criteria(self._shared, _SHARED_INSTRUCTIONS)
        shared = [self._judges.from_file(kind, path, inputs) for kind, path in self._shared.items()]
        shared += self._judges.from_plugins(settings.judges, self._files)
        folders = {"": Folder(judges=self._switched_on(shared))}
        for each in found:
            folders[each.id] = self._folder(each, own_files[each.id])
        paths = [*self._own, *self._shared.values()]
        tables = {*CONTROL_FILES, *CASE_FILES, *FRAME_FILES}
        paths += [p for each in found for name, p in each.known.items() if name not in tables]
        definition = Definition(
            settings.name or root.resolve().name,
            settings.suite,
            setups,
            settings.repetitions,
            settings.categories,
            settings.imported_scores,
            folders=folders,
            files={
                path.relative_to(root).as_posix(): self._buffer.put_text(read_text(path))
                for path in paths
            }
            | self._prompts.files,
            model_names=given_names(self._plain["providers"]),
        )
        self._check(definition, found)
        self._check_workspaces(definition, found)
        self._check_parts(definition, found)
        self._check_options(definition, found)
        read = self._buffer.blobs.__getitem__
        early_stops = read_early_stops(own_files, definition, self._registry, read)
        self._unrunnable |= early_stops.refusals
        notices = [*self._prompts.notices, *early_stops.notices]
        if self._switched_off:
            notices.append("Judges that need a model are off. Set [judge] model to use them.")
        homes = {"": known_files(root, CONTROL_FILES)} | {each.id: each.known for each in found}
        controls = {
            home: [known[name] for name in CONTROL_FILES if name in known]
            for home, known in homes.items()
        }
        blobs, off = self._buffer.blobs, self._switched_off
        return Benchmark(
            root,
            settings,
            self._files,
            definition,
            blobs,
            self._registry,
            notices,
            off,
            controls,
            self._keys,
            self._unrunnable,
            list(self._tables.values()),
            withheld=self._buffer,
            early_stops=early_stops.by_folder,
        )

    def _learn_secrets(self, folder: Path, files: SettingsFiles) -> None:
        given = settings_secrets(files)
        self._buffer.given |= dict.fromkeys(given)
        self._buffer.mark(written := given | settings_secrets(files, of_judges=True))
        self._buffer.of_settings.update(written)
        self._buffer.learn_from_credentials(folder)

    def _material(
        self, found: list[EvalFolder], own_files: Mapping[str, SettingsFiles]
    ) -> Iterator[Path]:
        """Yield the prompts, cases and fixtures."""
        yield from self._tables.values()
        for folder in {self._root, self._root / "evals", *(each.path for each in found)}:
            if folder.is_dir():
                yield from known_files(folder, ["prompt.md", "system.md"]).values()
        for each in found:
            own = own_files[each.id].validate(EvalSettings)
            for tree in _tree_names(each, own):
                yield from shown_files(each.path, tree, own, self._buffer.git)

    def _find_cases(
        self, found: list[EvalFolder], own_files: Mapping[str, SettingsFiles]
    ) -> list[EvalFolder]:
        """Note each folder's cases, and leave out a folder that only holds another's."""
        named = self._named_tables
        for each in found:
            files = own_files[each.id]
            if path := cases_path(each, files):
                self._tables[each.id] = path
                if (table := cases_table(files)) and table.file:
                    named.add(path.resolve())
        return [
            e for e in found if not (named and {p.resolve() for p in e.known.values()} <= named)
        ]

    def _less_cases(self, paths: list[Path]) -> list[Path]:
        named = self._named_tables
        return [path for path in paths if path.resolve() not in named] if named else paths

    def _shared_sources(self, setups: Mapping[str, Address]) -> set[str]:
        """Return the names of the files that are sources of every model's agent."""
        each = [set(loads(self._buffer.blobs[at]).get("sources", ())) for at in setups.values()]
        return set.intersection(*each) if each else set()

    def _load(self, paths: list[Path]) -> dict[Path, dict[str, Json]]:
        loaded: dict[Path, dict[str, Json]] = {}
        for suffix, loader in self._loaders.items():
            if own := [path for path in paths if path.suffix.lower() == f".{suffix}"]:
                loaded.update(zip(own, loader.load(own), strict=True))
        return loaded

    def _model(self, ref: str) -> ModelConfig:
        return ModelConfig.resolve(ref, self._plain["providers"])

    def _check_engine(self, table: ContainerTable | None, key: str) -> None:
        if table and table.engine is not None:
            engines = [each.name for each in self._registry.all("sandboxes") if each.has_images]
            if table.engine not in engines:
                hint = suggestion(table.engine, engines)
                message = f"'{table.engine}' is no container engine. {hint}"
                raise self._files.error(message, key, "engine")

    def _chosen_agent(self) -> str:
        implied = (member(self._files.loader(p), Loader, "default_agent") for p in self._own)
        named = self._settings.candidate.agent or next(filter(None, implied), None)
        return named or self._registry.default("candidates")

    def _setup(self, ref: str) -> Address:
        server = serving_agent(self._registry, ref)
        name = server or self._chosen_agent()
        try:
            agent = self._registry.get("candidates", name)
            inputs = member(agent, AgentSettings, "inputs")(ref, self._plain, self._root)
        except OpenEvalError as error:
            raise self._files.error(str(error), ref if server else "agent") from None
        sources = {
            Path(os.path.relpath(path, self._root)).as_posix(): self._buffer.put_file(
                path, for_agent=True
            )
            for path in self._less_cases(sorted(inputs.sources))
        }
        table = self._registry.options("candidates", name)
        setup = Setup(ref, name, {}, inputs.options, sources, table, server=inputs.server)
        code = code_of(
            agent, self._registry.origin("candidates", name), self._buffer, for_agent=True
        )
        setup = replace(setup, code=code, access=inputs.access, variables=inputs.variables)
        modules = (Path(os.path.relpath(path, self._root)).as_posix() for path in inputs.modules)
        setup = replace(setup, modules=sorted(modules))
        if member(agent, AgentSettings, "uses_model"):
            model = self._model(ref)
            setup = replace(setup, settings=model.settings, provider_options=model.options)
            setup = replace(setup, server=model.server)
        return self._buffer.put_json(compact(setup))

    def _folder(self, found: EvalFolder, files: SettingsFiles) -> Folder:
        own = files.validate(EvalSettings)
        trees = _tree_names(found, own)
        patterns = own.judge.inputs if own.judge else self._settings.judge.inputs
        tables = [self._tables[found.id]] if found.id in self._tables else []
        paths = {kind: path for kind, path in found.known.items() if kind in self._judges.kinds}
        grader = self._registry.default("judges") if own.cases and own.cases.criteria else None
        self._require_criteria({kind: path for kind, path in paths.items() if kind != grader})
        judges = []
        for kind, path in paths.items():
            if patterns is None:
                inputs = found.inputs(trees, tables if own.cases else ())
                inputs = self._judges.less_documents(kind, path, inputs, tables)
            else:
                inputs = self._judges.inputs(patterns, self._root, found.path)
            judges.append(self._judges.from_file(kind, path, inputs, patterns is not None))
        judges += self._judges.from_plugins(own.judges, files)
        titles = (self._judges.read(kind, path).title for kind, path in paths.items())
        folder = Folder(own.name or next(filter(None, titles), found.id), self._switched_on(judges))
        rubrics = [
            path
            for kind, path in (*self._shared.items(), *paths.items())
            if tables and not self._judges.read(kind, path).is_code
        ]
        folder = self._prompts.load(folder, found, files, self._tables.get(found.id), rubrics)
        if grader:
            folder = self._with_graders(folder, grader, paths, files)
        if not folder.prompt:
            return folder
        # Another tool's prompts are no templates, and must go on working there.
        is_foreign = any(member(self._files.loader(p), Loader, "is_foreign") for p in self._own)
        if found.id in self._prompts.unfilled and not is_foreign:
            self._unrunnable[found.id] = self._prompts.unfilled[found.id]
        for path in (*tables, *self._named_tables) if trees else ():
            if any(path.resolve().is_relative_to((found.path / each).resolve()) for each in trees):
                message = "The agent would be given these cases. Move them out of the workspace."
                self._unrunnable[found.id] = InputError(message, path)
        if self._settings.candidate.websearch:
            message = "No agent is given a search tool. Remove this to run without one."
            self._unrunnable[found.id] = self._files.error(message, "candidate", "websearch")
        if trees or own.workspace or own.prepare:
            self._with_workspace.add(found.id)
        limits = {"timeout_s": DEFAULT_TIMEOUT_S} | self._plain["candidate"] | plain(own.candidate)
        limits |= plain(self._settings.container)
        return replace(
            folder,
            environment=self._environment(found, own, trees),
            limits={name: limits[name] for name in _LIMITS if name in limits},
        )

    def _require_criteria(self, paths: Mapping[str, Path], hint: str = "") -> None:
        """Refuse a rubric that only instructs, where no case brings criteria for it."""
        for kind, path in paths.items():
            read = self._judges.read(kind, path)
            if read.criteria == () and not read.tags and not read.is_code:
                raise InputError(NO_CRITERION + hint, path, 1)

    def _with_graders(
        self, folder: Folder, kind: str, paths: Mapping[str, Path], files: SettingsFiles
    ) -> Folder:
        """Have the folder's judge of this kind, or else one with no file, grade its cases."""
        judges = list(folder.judges)
        if kind not in paths:
            if self._settings.judge.model is None:
                message = (
                    "These criteria need a judge model. In benchmark.toml, under [judge], set "
                    'model = "provider/model", or model = false to have a judge.py grade them.'
                )
                raise files.error(message, "cases", "criteria")
            files_here = (*self._shared.items(), *paths.items())
            has_code = any(self._judges.read(*each).is_code for each in files_here)
            if self._settings.judge.model or not has_code:
                judges += self._switched_on([replace(self._judges.fileless(kind), kind=GRADER)])
        split = (
            graders(judge, folder, self._buffer) if judge.kind in (kind, GRADER) else [judge]
            for judge in judges
        )
        return replace(folder, judges=tuple(part for parts in split for part in parts))

    def _check_root(self, found: list[EvalFolder]) -> None:
        """Refuse what is misplaced, or misnamed beside the settings, or lacks its plugin."""
        files = [path for path in self._root.iterdir() if path.is_file()]
        known = [*self._shared, *(path.name.lower() for path in self._own)]
        refuse_misnamed(files, known, self._shared.values(), ("benchmark", "judge"))
        read = [*self._own, *self._shared.values()]
        unread = [path for path in files if path not in read]
        if faults := self._registry.faults("loaders"):
            unread += (path for each in found for path in each.others if path.parent == each.path)
        refuse_unclaimed(unread, self._shared.values(), faults)
        stray = known_files(self._root, ("prompt.md", *CASE_FILES))
        may_ask = {"prompt.md", *(f"eval.{suffix}" for suffix in self._loaders)}
        if stray and self._models and not any(each.known.keys() & may_ask for each in found):
            message = "Move this into an eval's folder, such as evals/first/."
            raise InputError(message, min(stray.values()))

    def _check_workspaces(self, definition: Definition, found: list[EvalFolder]) -> None:
        """Refuse a workspace that one of the models would never see."""
        given = [each for each in found if each.id in self._with_workspace]
        for model in definition.models if given else ():
            name = serving_agent(self._registry, model) or self._chosen_agent()
            if not member(self._registry.get("candidates", name), AgentSettings, "uses_workspace"):
                message = (
                    f"This eval has a workspace, but the agent '{name}' of {model} sees no files. "
                    "Name another with `agent` under [candidate], or remove the workspace."
                )
                self._unrunnable |= {each.id: InputError(message, each.path) for each in given}

    def _check_options(self, definition: Definition, found: list[EvalFolder]) -> None:
        """Refuse `[candidate.options]` that no model's agent would read."""
        models = definition.models if self._settings.candidate.options else ()
        names = sorted({serving_agent(self._registry, m) or self._chosen_agent() for m in models})
        agents = (self._registry.get("candidates", name) for name in names)
        if names and not any(member(each, AgentSettings, "uses_options") for each in agents):
            message = f"The agent '{names[0]}' takes no `options` under [candidate]. Remove them."
            refusal = self._files.error(message, "candidate", "options")
            self._unrunnable |= dict.fromkeys((each.id for each in found), refusal)

    def _check_parts(self, definition: Definition, found: list[EvalFolder]) -> None:
        """Refuse a system message, a conversation or turns that a model would never be sent."""
        given = [each for each in found if self._prompts.parts.get(each.id)]
        for model in definition.models if given else ():
            name = serving_agent(self._registry, model) or self._chosen_agent()
            agent = self._registry.get("candidates", name)
            for each in given:
                if problem := untaken(agent, model, self._prompts.parts[each.id]):
                    self._unrunnable[each.id] = InputError(problem, each.path)

    def _switched_on(self, judges: list[JudgeRef]) -> tuple[JudgeRef, ...]:
        self._switched_off += [judge for judge in judges if judge.model == SWITCHED_OFF]
        return tuple(judge for judge in judges if judge.model != SWITCHED_OFF)

    def _environment(self, found: EvalFolder, own: EvalSettings, trees: list[str]) -> Address:
        for name in trees:
            if not (found.path / name).is_dir():
                raise InputError(f"The workspace needs the folder '{name}'.", found.path)
        beside = [*found.known.values(), *self._shared.values(), *self._named_tables]
        files = WorkspaceFiles(found.path, own, beside, self._buffer)
        snapshots = {name: files.snapshot(name) for name in trees}
        if files.refusal:
            self._unrunnable[found.id] = files.refusal
        environment = Environment(
            snapshots,
            own.model_dump(include={"workspace", "prepare"}, exclude_none=True),
            self._settings.container.image if self._settings.container else None,
        )
        return self._buffer.put_json(compact(environment))

    def _check(self, definition: Definition, found: list[EvalFolder]) -> None:
        """The rules that span files."""
        places: Mapping[str, Path] = {"": self._root} | {each.id: each.path for each in found}
        for name, folder in definition.folders.items():
            judges = definition.judges(definition.lineage(name))
            if folder.prompt and not judges:
                raise InputError(
                    "This eval has no judge. Add judge.md, judge.py or judge.ts.", places[name]
                )
            owners: dict[str, str] = {}
            for judge, ref in judges.items():
                for each in ref.criteria or ():
                    if owners.setdefault(each.id, judge) != judge:
                        raise self._declared_twice(
                            definition, places[name], each.id, owners[each.id], judge
                        )
            self._check_tags(definition, places[name], judges)
            if folder.case_criteria:
                refuse_taken_ids(folder, owners, self._tables[name])
        if not any(map(definition.composes, definition.folders)):
            raise self._files.error("No criterion is in any of these categories.", "categories")

    def _check_tags(
        self, definition: Definition, folder: Path, judges: Mapping[str, JudgeRef]
    ) -> None:
        owners: dict[str, str] = {}
        for judge, ref in judges.items():
            for tag in ref.tags:
                if owners.setdefault(tag.id, judge) != judge:
                    raise self._declared_twice(definition, folder, tag.id, owners[tag.id], judge)

    def _declared_twice(
        self, definition: Definition, folder: Path, criterion: str, first: str, second: str
    ) -> InputError:
        message = f"Both {first} and {second} declare '{criterion}'. An id belongs to one judge."
        path = folder / first
        source = definition.files.get(path.relative_to(self._root).as_posix())
        if source is None:
            return InputError(message, folder)
        before = decode_text(self._buffer.blobs[source]).partition(criterion)[0]
        return InputError(message, path, before.count("\n") + 1)


def _tree_names(found: EvalFolder, own: EvalSettings) -> list[str]:
    """The folders that the candidate's starting files come from."""
    if own.workspace is None:
        return ["workspace"] if (found.path / "workspace").is_dir() else []
    layers = [revision.directory for revision in own.workspace.revisions or ()]
    return [*layers, own.workspace.overlay] if own.workspace.overlay else layers
