"""Reads and validates a benchmark folder. It runs no judge and calls no model."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from openeval.core.benchmark.agents import read_settings
from openeval.core.benchmark.box_limits import BOX_DEFAULTS
from openeval.core.benchmark.cases import CASE_FILES, FRAME_FILES
from openeval.core.benchmark.consistency import check_folders
from openeval.core.benchmark.contracts import AgentSettings
from openeval.core.benchmark.definition import Definition, Environment, Folder, JudgeRef
from openeval.core.benchmark.early_stop import EarlyStop
from openeval.core.benchmark.early_stop_settings import read_early_stops
from openeval.core.benchmark.extension_tables import KINDS, check_table, read_files, with_tables
from openeval.core.benchmark.folder_judges import FolderJudges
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
from openeval.core.benchmark.settings import ContainerTable, EvalSettings, Settings, Table
from openeval.core.benchmark.settings_errors import SettingsFiles
from openeval.core.benchmark.settings_secrets import machine_secrets, settings_secrets
from openeval.core.benchmark.setups import Setups
from openeval.core.benchmark.withholding import BenchmarkBuffer
from openeval.core.benchmark.workspace_files import WorkspaceFiles, shown_files, tree_names
from openeval.core.codec import Address, Json, compact
from openeval.core.errors import InputError, suggestion
from openeval.core.events.secrets import environment_secrets
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry
from openeval.core.text import read_bytes, read_text

DEFAULT_TIMEOUT_S = 2700
_LIMITS = ("timeout_s", "max_cost_usd", "max_output_mib", "cpus", *BOX_DEFAULTS)
_OF_A_PROMPT = ("candidate", "prepare", "workspace", "credentials", "fixtures")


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
        return self.withheld.original(address)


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
        self._judges = FolderJudges(settings, registry, self._buffer)
        self._shared = list(self._judges.shared_files.values())
        self._tables: dict[str, Path] = {}
        self._named_tables: set[Path] = set()
        self._unrunnable: dict[str, InputError] = {}
        self._misplaced: dict[str, InputError] = {}
        """By folder without a prompt, the error for a setting that only a prompt can use."""

    def benchmark(self, removed: Collection[str]) -> Benchmark:
        root, buffer = self._root, self._buffer
        found, own_files = self._find_evals()
        models = (model for model in self._models if model not in removed)
        self._setups = Setups(
            models, self._plain, self._files, self._named_tables, self._registry, buffer
        )
        self._prompts = PromptFiles(root, buffer, self._setups.shared_sources())
        folders = {"": self._judges.shared(self._files)}
        folders |= {each.id: self._folder(each, own_files[each.id]) for each in found}
        definition = self._definition(found, folders)
        places = {"": root} | {each.id: each.path for each in found}
        check_folders(definition, places, self._tables, buffer.blobs.__getitem__)
        if not any(map(definition.composes, definition.folders)):
            raise self._files.error("No criterion is in any of these categories.", "categories")
        if refusal := self._setups.unread_options():
            self._unrunnable |= dict.fromkeys((each.id for each in found), refusal)
        stops = read_early_stops(own_files, definition, self._registry, buffer.blobs.__getitem__)
        notices = [*self._prompts.notices, *stops.notices]
        if self._models and not any(folder.prompt for folder in folders.values()):
            notices.append("The models have nothing to run: no folder in evals/ has a prompt.md.")
        if self._judges.switched_off:
            notices.append("Judges that need a model are off. Set [judge] model to use them.")
        homes = {"": known_files(root, CONTROL_FILES)} | {each.id: each.known for each in found}
        controls = {
            home: [known[name] for name in CONTROL_FILES if name in known]
            for home, known in homes.items()
        }
        return Benchmark(
            root,
            self._settings,
            self._files,
            definition,
            buffer.blobs,
            self._registry,
            notices,
            self._judges.switched_off,
            controls,
            self._keys,
            self._unrunnable | stops.refusals,
            list(self._tables.values()),
            withheld=buffer,
            early_stops=stops.by_folder,
        )

    def _find_evals(self) -> tuple[list[EvalFolder], dict[str, SettingsFiles]]:
        """Return the evals' folders and their settings, and learn the secrets in those."""
        found = eval_folders(self._root, self._judges.kinds, self._loaders)
        self._check_root(found)
        if not (found or self._own or self._shared):
            raise InputError(NO_BENCHMARK, self._root.resolve())
        loaded = self._load([path for each in found for path in each.settings_files])
        own_files = {}
        for each in found:
            own = {path: loaded[path] for path in each.known.values() if path in loaded}
            own_files[each.id] = SettingsFiles(own, self._loaders)
            self._learn_secrets(each.path, own_files[each.id])
        found = self._find_cases(found, own_files)
        self._buffer.material = lambda: self._material(found, own_files)
        for path in [*self._own, *loaded]:  # A key may be in a comment or a constant.
            self._buffer.learn_keys(read_bytes(path))
        return found, own_files

    def _definition(self, found: list[EvalFolder], folders: dict[str, Folder]) -> Definition:
        root, settings = self._root, self._settings
        tables = {*CONTROL_FILES, *CASE_FILES, *FRAME_FILES}
        paths = [*self._own, *self._shared]
        paths += [p for each in found for name, p in each.known.items() if name not in tables]
        files = {p.relative_to(root).as_posix(): self._buffer.put_text(read_text(p)) for p in paths}
        return Definition(
            settings.name or root.resolve().name,
            settings.suite,
            self._setups.addresses,
            settings.repetitions,
            settings.categories,
            settings.imported_scores,
            folders=folders,
            files=files | self._prompts.files,
            model_names=given_names(self._plain["providers"]),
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
            for tree in tree_names(each.path, own):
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

    def _load(self, paths: list[Path]) -> dict[Path, dict[str, Json]]:
        loaded: dict[Path, dict[str, Json]] = {}
        for suffix, loader in self._loaders.items():
            if own := [path for path in paths if path.suffix.lower() == f".{suffix}"]:
                loaded.update(zip(own, loader.load(own), strict=True))
        return loaded

    def _check_engine(self, table: ContainerTable | None, key: str) -> None:
        if table and table.engine is not None:
            engines = [each.name for each in self._registry.all("sandboxes") if each.has_images]
            if table.engine not in engines:
                hint = suggestion(table.engine, engines)
                message = f"'{table.engine}' is no container engine. {hint}"
                raise self._files.error(message, key, "engine")

    def _check_root(self, found: list[EvalFolder]) -> None:
        """Refuse what is misplaced, or misnamed beside the settings, or lacks its plugin."""
        files = [path for path in self._root.iterdir() if path.is_file()]
        known = [path.name.lower() for path in (*self._shared, *self._own)]
        refuse_misnamed(files, known, self._shared, ("benchmark", "judge"))
        read = [*self._own, *self._shared]
        unread = [path for path in files if path not in read]
        if faults := self._registry.faults("loaders"):
            unread += (path for each in found for path in each.others if path.parent == each.path)
        refuse_unclaimed(unread, self._shared, faults)
        stray = known_files(self._root, ("prompt.md", *CASE_FILES))
        may_ask = {"prompt.md", *(f"eval.{suffix}" for suffix in self._loaders)}
        if stray and self._models and not any(each.known.keys() & may_ask for each in found):
            message = "Move this into an eval's folder, such as evals/first/."
            raise InputError(message, min(stray.values()))

    def _folder(self, found: EvalFolder, files: SettingsFiles) -> Folder:
        own, cases = files.validate(EvalSettings), self._tables.get(found.id)
        folder = self._judges.own(found, own, files, cases)
        rubrics = self._judges.rubrics(found) if cases else []
        folder = self._prompts.load(folder, found, files, cases, rubrics)
        folder = self._judges.with_graders(folder, found, own, files)
        if not folder.prompt:
            if key := next((key for key in _OF_A_PROMPT if getattr(own, key)), None):
                message = (
                    f"'{key}' applies only to a prompt beside it, and not to the evals below. Move "
                    "it into their folders."
                )
                self._misplaced[found.id] = files.error(message, key)
            return folder
        beside = [*found.known.values(), *self._shared, *self._named_tables]
        workspace = WorkspaceFiles(found.path, own, beside, self._buffer)
        environment = Environment(
            workspace.snapshots(),
            own.model_dump(include={"workspace", "prepare"}, exclude_none=True),
            self._settings.container.image if self._settings.container else None,
        )
        above = (e for name, e in self._misplaced.items() if found.id.startswith(f"{name}/"))
        if refusal := next(above, None) or self._refusal(found, environment, workspace.refusal):
            self._unrunnable[found.id] = refusal
        limits = {"timeout_s": DEFAULT_TIMEOUT_S} | self._plain["candidate"] | plain(own.candidate)
        limits |= plain(self._settings.container)
        return replace(
            folder,
            environment=self._buffer.put_json(compact(environment)),
            limits={name: limits[name] for name in _LIMITS if name in limits},
        )

    def _refusal(
        self, found: EvalFolder, environment: Environment, of_files: InputError | None
    ) -> InputError | None:
        """Say why no candidate may start on an eval, if there is a reason."""
        has_workspace = bool(environment.trees or any(environment.preparation.values()))
        misfit = self._setups.misfit(found.path, has_workspace, self._prompts.parts[found.id])
        if refusal := misfit or of_files:
            return refusal
        if self._settings.candidate.websearch:
            message = "No agent is given a search tool. Remove this to run without one."
            return self._files.error(message, "candidate", "websearch")
        trees = [(found.path / name).resolve() for name in environment.trees]
        for path in filter(
            None, (self._tables.get(found.id), *self._named_tables) if trees else ()
        ):
            if any(map(path.resolve().is_relative_to, trees)):
                message = "The agent would be given these cases. Move them out of the workspace."
                return InputError(message, path)
        # Another tool's prompts are no templates, and must go on working there.
        return None if self._files.are_foreign else self._prompts.unfilled.get(found.id)
