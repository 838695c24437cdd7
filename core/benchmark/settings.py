"""The keys of `benchmark.toml` and `eval.toml`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from openeval.core.benchmark.criteria import category_names
from openeval.core.benchmark.definition import INLINE_CHARS
from openeval.core.events.secrets import looks_issued
from openeval.core.models.types import Api, ModelRef
from openeval.core.text import one_line


def _model(ref: str) -> str:
    ModelRef.parse(ref)
    return ref


def _distinct(models: list[str]) -> list[str]:
    for model in models:
        if models.count(model) > 1:
            raise ValueError(f"lists '{model}' twice")
    return models


def _url(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    if "@" in url.split("/")[2] or "?" in url:
        raise ValueError("must hold no credentials or query; name the key with api_key_env")
    return url


def _label(name: str) -> str:
    if not name.strip() or one_line(name) != name.strip():
        raise ValueError("must be one line of text")
    return name.strip()


def _search(asked: str | bool) -> str | bool:
    if asked not in (True, False, "exa"):
        raise ValueError("must be true or false")
    return asked


def _variable(name: str) -> str:
    if not name.isidentifier() or (looks_issued(name) and not name.isupper()):
        raise ValueError("must be the name of an environment variable, not the key itself")
    return name


def _inside(path: str) -> str:
    if path.startswith(("/", "\\")) or ":" in path or ".." in path.replace("\\", "/").split("/"):
        raise ValueError("must be a relative path without '..'")
    return path


def _host(name: str) -> str:
    if not re.fullmatch(r"(\*|(\*\.)?[\w.-]+)(:\d{1,5})?", name):
        raise ValueError("must be a host, such as example.com, *.example.com or example.com:8443")
    return name.lower()


def _repository(place: str) -> str:
    if not re.fullmatch(r"https://[^/@?]+/[^?]+|file://.+|[^:-][^:]*", place):
        raise ValueError("must be an https:// address without credentials, or a folder")
    return place


def _ref(name: str) -> str:
    if not re.fullmatch(r"\w[\w./+-]*", name) or ".." in name:
        raise ValueError("must be the name of a git branch")
    return name


Count = Annotated[int, Field(gt=0)]
Name = Annotated[str, Field(min_length=1)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Usd = Annotated[float, Field(ge=0, allow_inf_nan=False)]
ModelName = Annotated[str, AfterValidator(_model)]
Inside = Annotated[str, AfterValidator(_inside)]
HostName = Annotated[str, AfterValidator(_host)]
Ref = Annotated[str, AfterValidator(_ref)]
Variable = Annotated[str, AfterValidator(_variable)]
Argv = Annotated[list[str], Field(min_length=1)]
Options = dict[str, dict[str, Any]]
"""A table of options for each extension of one kind, by name."""


class Table(BaseModel):
    """A table of settings, which refuses unknown keys and converts no value."""

    # Validators are built on first use, which most commands never reach.
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class Price(Table):
    """USD for a million tokens of each kind, and for one search."""

    input: Usd
    output: Usd
    cache_read: Usd | None = None
    cache_write: Usd | None = None
    web_search: Amount | None = None


class ModelDefaults(Table):
    """What a provider may say of all its models, and each model of itself."""

    price: Price | None = None
    settings: dict[str, Any] | None = None
    variants: dict[str, dict[str, Any]] | None = None
    tool_calls: bool | None = None
    revision: Annotated[str, Field(min_length=1)] | None = None
    api: Api | None = None


class ModelTable(ModelDefaults):
    """`[providers.NAME.models.MODEL]`."""

    display_name: Annotated[str, Field(max_length=80), AfterValidator(_label)] | None = None


class ProviderTable(ModelDefaults):
    """`[providers.NAME]`: a server, and the defaults of its models."""

    base_url: Annotated[str, AfterValidator(_url)] | None = None
    api_key_env: Variable | None = None
    retries: Annotated[int, Field(ge=0, le=20)] | None = None
    models: dict[str, ModelTable] | None = None
    options: dict[str, Any] | None = None


class ContainerTable(Table):
    """`[container]`: the image and resources of a box."""

    image: str | None = None
    engine: str | None = None
    cpus: Amount | None = None
    memory_mib: Count | None = None
    workspace_mib: Count | None = None
    input_mib: Count | None = None
    processes: Count | None = None


class VerificationTable(ContainerTable):
    """`[judge.verification]`: the box in which a judge runs commands."""


class JudgeInputs(Table):
    """An eval's `[judge]`: the files that its code judges read."""

    inputs: list[str] | None = None


class JudgeTable(JudgeInputs):
    """The benchmark's `[judge]`."""

    model: ModelName | Literal[False] | None = None
    """False switches off the judges that need a model."""
    timeout_s: Amount = 600
    inline_chars: Count = INLINE_CHARS
    websearch: Annotated[str | bool, AfterValidator(_search)] | None = None
    """Whether the judge model may use its provider's search. "exa" is an older spelling of true."""
    verification: VerificationTable | None = None


class Network(Table):
    """`[candidate.network]`: the hosts that a box may reach."""

    allow: list[HostName] = []
    prepare: list[HostName] = []
    """Hosts that only `prepare` steps may reach."""


class Limits(Table):
    """An eval's `[candidate]`: where a run is cut off."""

    timeout_s: Annotated[Amount, Field(le=12 * 3600)] | None = None
    max_cost_usd: Amount | None = None
    max_output_mib: Amount | None = None


class CandidateTable(Limits):
    """The benchmark's `[candidate]`."""

    agent: str | None = None
    sandbox: str = "auto"
    programs: list[str] | None = None
    readable: list[str] | None = None
    websearch: str | bool | None = None
    network: Network | None = None
    providers: dict[str, Any] | None = None
    options: dict[str, Any] | None = None


class Recordings(Table):
    """An entry of `recordings`: a path, with the options of `import`."""

    path: str
    model: str | None = None
    task: str | None = None
    model_field: str | None = None
    task_field: str | None = None
    trial_field: str | None = None
    messages_field: str | None = None
    prompt_field: str | None = None
    response_field: str | None = None
    score_fields: list[str] | None = None
    scale: str | list[str] | dict[str, str | list[float]] | None = None


class Settings(Table):
    """A benchmark's settings. Candidates may add tables of their own."""

    name: str | None = None
    suite: Annotated[str, Field(min_length=1, max_length=80)] | None = None
    models: Annotated[list[ModelName], AfterValidator(_distinct)] = []
    repetitions: Annotated[Count, Field(le=100_000)] = 3
    concurrency: Annotated[Count, Field(le=10_000)] = 10
    categories: Annotated[list[str], AfterValidator(lambda n: list(category_names(n)))] = []
    recordings: list[str | Recordings] = []
    imported_scores: bool | list[str] = True
    judge: JudgeTable = Field(default_factory=JudgeTable.model_construct)
    candidate: CandidateTable = Field(default_factory=CandidateTable.model_construct)
    container: ContainerTable | None = None
    providers: dict[str, ProviderTable] = {}
    judges: Options = {}
    importers: Options = {}
    exporters: Options = {}
    migrations: Options = {}
    candidates: Options = {}
    sandboxes: Options = {}
    executors: Options = {}
    loaders: Options = {}


class PrepareStep(Table):
    """A command that runs in the workspace before the candidate does."""

    argv: Argv
    cwd: Inside | None = None


class Revision(Table):
    """One commit of a workspace's repository, made from a folder."""

    ref: Ref
    directory: Inside
    message: str | None = None


class WorkspaceTable(Table):
    """`[workspace]`: the repository that a candidate starts in."""

    ref: Ref | None = None
    repository: Annotated[str, AfterValidator(_repository)] | None = None
    commit: Annotated[str, Field(pattern="^[0-9a-f]{40}$")] | None = None
    revisions: list[Revision] | None = None
    remote: Inside | None = None
    checkout: Inside | None = None
    overlay: Inside | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.repository) == bool(self.revisions):
            raise ValueError("needs either `repository` or `revisions`")
        if bool(self.repository) != bool(self.commit):
            raise ValueError("needs `repository` and `commit` together")
        if self.revisions and self.ref and self.ref not in (each.ref for each in self.revisions):
            raise ValueError(f"has no revision with the ref '{self.ref}'")
        return self


class CasesTable(Table):
    """An eval's `[cases]`: where its rows are, and what their columns mean."""

    file: Name | None = None
    id: Name | Literal[False] | None = None
    """False makes ids from what the prompt reads, whatever columns there are."""
    turns: Name | None = None
    criteria: Name | None = None
    rows: Name | None = None
    columns: Annotated[list[Name], Field(min_length=1), AfterValidator(_distinct)] | None = None


class EarlyStopTable(Table):
    """An eval's `[early_stop]`: the limits on the checks of each run."""

    min_interval_s: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    max_checks: Annotated[Count, Field(le=10_000)] | None = None
    max_cost_usd: Amount | None = None
    only_models: Annotated[list[ModelName], Field(min_length=1)] | None = None


class EvalSettings(Table):
    """One eval folder's settings."""

    name: str | None = None
    cases: CasesTable | None = None
    candidate: Limits | None = None
    judge: JudgeInputs | None = None
    judges: Options = {}
    prepare: list[PrepareStep] | None = None
    workspace: WorkspaceTable | None = None
    credentials: list[Inside] | None = None
    """Files in the workspace that the agent is meant to have, and the store is not."""
    fixtures: list[Inside] | None = None
    """Files in the workspace that only look like credentials."""
    early_stop: EarlyStopTable | bool | None = None
