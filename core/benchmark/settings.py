"""The keys of `benchmark.toml` and `eval.toml`."""

import re
from pathlib import PurePath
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


def _glob(pattern: str) -> str:
    parts = PurePath(pattern).parts
    if not parts or PurePath(pattern).anchor or any("**" in p and p != "**" for p in parts):
        raise ValueError("must be relative globs, such as data/*.json or data/**/*.csv")
    return pattern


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
    """For input that is not read from a cache."""
    output: Usd
    """For output, reasoning included."""
    cache_read: Usd | None = None
    """For input that is read from the provider's cache."""
    cache_write: Usd | None = None
    """For input that is written to the provider's cache."""
    web_search: Amount | None = None
    """For one search. If no price is known, a search counts as $0.01 against the ceiling."""


class ModelDefaults(Table):
    """What a provider may say of all its models, and each model of itself."""

    price: Price | None = None
    """Your own price. Without one, a request costs what its reply says, or else its list price in
    genai-prices, which leaves out hosted code execution and image generation. A `base_url` has list
    prices only under a maker's name, such as `anthropic`, or at a maker's address.
    """
    settings: dict[str, Any] | None = None
    """Pydantic AI's model settings, such as `max_tokens`. A server's own parameters go under
    `extra_body`. Shared rubrics and continuing conversations are cached, unless you give `cache =
    false` or another cache setting. The Responses API is sent `store: false`, unless you set
    `openai_store`. Changing a setting for caching, storage, tier, speed or `timeout` reruns
    nothing.
    """
    variants: dict[str, dict[str, Any]] | None = None
    """Further settings for each `provider/model#variant`. The variants `none`, `minimal`, `low`,
    `medium`, `high`, `xhigh` and `max` set the reasoning effort, and need no definition.
    """
    tool_calls: bool | None = None
    """False makes a judge model answer by JSON schema from the start, and never by a tool call."""
    revision: Annotated[str, Field(min_length=1)] | None = None
    """Any text that names the weights being served. Results then follow it, and not the address."""
    api: Api | None = None
    """The API to use: Chat Completions, Responses or Anthropic's. `openai`, `anthropic` and `meta`
    keep their own at any address, and `azure` uses `responses` from GPT-5.6 on. Any other
    `base_url` gets `chat`. Changing it reruns nothing.
    """


class ModelTable(ModelDefaults):
    """`[providers.NAME.models.MODEL]`."""

    display_name: Annotated[str, Field(max_length=80), AfterValidator(_label)] | None = None
    """The name that reports and the viewer show, from the next `run` or `rejudge` on. Commands and
    data exports keep the id, and JSON maps ids to `names`.
    """


class ProviderTable(ModelDefaults):
    """`[providers.NAME]`: a server, and the defaults of its models."""

    base_url: Annotated[str, AfterValidator(_url)] | None = None
    """The server's address. It defaults to the provider's variable, such as `OPENAI_BASE_URL`. A
    model at another address is run again, unless it has a `revision`. For a private certificate
    authority, set `SSL_CERT_FILE`.
    """
    api_key_env: Variable | None = None
    """The variable that holds the key. No other key is ever sent to a `base_url`."""
    retries: Annotated[int, Field(ge=0, le=20)] | None = None
    """How often a request is sent again after a rate limit or a passing error. A `Retry-After` of
    up to 120 seconds is obeyed.
    """
    models: dict[str, ModelTable] | None = None
    """What applies to one model only, by its name."""
    options: dict[str, Any] | None = None
    """The options of a plugin's provider. They are stored, and a change runs the work again."""


class ContainerTable(Table):
    """`[container]`: the image and resources of a box.

    A run that passes a limit ends as `memory_limited`, `disk_limited` or `process_limited`. The
    host measures a box 4 to 50 times a second, so a program can be over a limit for that long. The
    limits need neither root nor cgroups. Under the sandbox `none`, only `input_mib` can be set.
    """

    image: str | None = None
    """The image that Docker or Podman starts. It needs `sh` and `cat`, and `python3` to reach a
    model or an allowed host.
    """
    engine: str | None = None
    """The container engine that the sandbox `auto` tries first, `docker` or `podman`. Beside
    another sandbox, that of `[container]` is refused, and that of `[judge.verification]` is used.
    """
    cpus: Amount | None = None
    """The cores that it may use. Bubblewrap keeps to whole cores, and rootless Docker needs cgroup
    delegation for this.
    """
    memory_mib: Count | None = None
    """The memory that all its processes may use. Only a container with cgroups also counts memory
    that no process maps or holds open.
    """
    workspace_mib: Count | None = None
    """The size of the workspace, the home folder, `/tmp` and `/dev/shm` together. Each file counts
    as at least 4 KiB.
    """
    input_mib: Count | None = None
    """The size of the files that it starts with. With more, it fails before it starts."""
    processes: Count | None = None
    """The number of processes and threads, of which about six are the sandbox's own."""


class VerificationTable(ContainerTable):
    """`[judge.verification]`: the box in which a judge runs commands.

    At a limit that is set here, a command ends with exit code 137, and the receipt's
    `environment["limit"]` names the limit. At any other the judge fails, since its own tests may be
    what needs more.
    """


class JudgeInputs(Table):
    """An eval's `[judge]`: the files that its code judges read."""

    inputs: list[Annotated[str, AfterValidator(_glob)]] | None = None
    """Globs of the files that code judges read. By default they are the rest of an eval's folder,
    less `workspace/`. A change to one of them rejudges.
    """


class JudgeTable(JudgeInputs):
    """The benchmark's `[judge]`."""

    model: ModelName | Literal[False] | None = None
    """The model of each judge that needs one and names none. False switches those judges off, and
    also the ones that name their own.
    """
    timeout_s: Amount = 600
    """The seconds that one judgment may take."""
    inline_chars: Count = INLINE_CHARS
    """A judge model reads a longer recording in pages and by search, and does not get it whole."""
    websearch: Annotated[str | bool, AfterValidator(_search)] | None = None
    """Lets judge models use their provider's search, up to five times a request. It needs
    Anthropic's API or OpenAI's Responses API. Switching it rejudges, but a web page that changes
    does not. A plan allows two searches a judgment until it has past costs. "exa" is an older
    spelling of true.
    """
    verification: VerificationTable | None = None
    """The sandbox of `ctx.verification.run`, where it differs from the candidates'."""


class Network(Table):
    """`[candidate.network]`: the hosts that a box may reach."""

    allow: list[HostName] = []
    """Hosts that the agent may reach, such as `*.example.com` or `localhost:8000`. It reaches them
    through the proxy that `HTTP_PROXY` and `HTTPS_PROXY` name.
    """
    prepare: list[HostName] = []
    """Hosts that only `prepare` steps may reach."""


class Limits(Table):
    """An eval's `[candidate]`: where a run is cut off."""

    timeout_s: Annotated[Amount, Field(le=12 * 3600)] | None = None
    """The seconds that one run may take, with all its turns. It then ends as `timed_out`."""
    max_cost_usd: Amount | None = None
    """The run ends as `cost_limited` at its first request past this. The model needs a price."""
    max_output_mib: Amount | None = None
    """The run ends as `output_limited` once its commands have printed this much."""


class CandidateTable(Limits):
    """The benchmark's `[candidate]`."""

    agent: str | None = None
    """`chat`, `tools`, `opencode` or a plugin's. The default is `chat`, and `opencode` under a
    `benchmark.ts`.
    """
    sandbox: str = "auto"
    """`bubblewrap`, `docker`, `podman`, a plugin's, or `none`, which isolates nothing. `auto` takes
    the first of those three that works, and a container if `[container] image` is set.
    """
    programs: list[str] | None = None
    """More of the host's programs for bubblewrap, found on your `PATH`. Changing them reruns what
    did not complete. Their content is in no fingerprint.
    """
    readable: list[str] | None = None
    """More of the host's files for the sandbox to read, on the terms of `programs`. A `.env` in
    such a folder looks empty, unless it is named itself.
    """
    websearch: str | bool | None = None
    """OpenEval's setting, which is not supported. No candidate starts unless it is false or absent.
    """
    network: Network | None = None
    """The hosts that the sandbox may reach. By default it reaches none."""
    providers: dict[str, Any] | None = None
    """OpenCode's own provider tables, for the agent `opencode`."""
    options: dict[str, Any] | None = None
    """The agent's own options. For `opencode`, `program` names another program to start."""


class Recordings(Table):
    """An entry of `recordings`: a path, with the options of `import`."""

    path: str
    """A file, a folder or a glob."""
    model: str | None = None
    """The model of every recording."""
    task: str | None = None
    """The group, which prefixes each eval's id."""
    model_field: str | None = None
    """The key or column with the model."""
    task_field: str | None = None
    """The key or column with the eval's id, which is then taken as it is."""
    trial_field: str | None = None
    """The key or column with the trial, counted from 0."""
    messages_field: str | None = None
    """The key or column with a conversation. A path such as `meta.chat` reaches into an object."""
    prompt_field: str | None = None
    """The key or column with the prompt."""
    response_field: str | None = None
    """The key or column with the response."""
    score_fields: list[str] | None = None
    """The keys or columns with scores."""
    scale: str | list[str] | dict[str, str | list[float]] | None = None
    """Maps each scorer's range onto 0 to 1, as in `{ grade = [0, 10] }`. `[1, 0]` turns it round.
    """


class Settings(Table):
    """A benchmark's settings. Candidates may add tables of their own."""

    name: str | None = None
    """The benchmark's name. By default it is the folder's."""
    suite: Annotated[str, Field(min_length=1, max_length=80)] | None = None
    """A label that reports show beside the name."""
    models: Annotated[list[ModelName], AfterValidator(_distinct)] = []
    """The models to run, as `provider/model` or `provider/model#variant`."""
    repetitions: Annotated[Count, Field(le=100_000)] = 3
    """How often each model runs each eval."""
    concurrency: Annotated[Count, Field(le=10_000)] = 10
    """How many candidates and model judges work at once. It is also the most judge workers."""
    categories: Annotated[list[str], AfterValidator(lambda n: list(category_names(n)))] = []
    """If any, only criteria of these categories are scored, and evals without one are left out."""
    recordings: list[str | Recordings] = []
    """The logs that each run imports. An entry is a path or a glob, or a table with options."""
    imported_scores: bool | list[str] = True
    """Whether imported scores count, or a list of the imported criteria that do."""
    judge: JudgeTable = Field(default_factory=JudgeTable.model_construct)
    """What applies to all judges."""
    candidate: CandidateTable = Field(default_factory=CandidateTable.model_construct)
    """The agent, its sandbox and its limits."""
    container: ContainerTable | None = None
    """The image and the limits of the candidates' sandbox."""
    providers: dict[str, ProviderTable] = {}
    """Each provider's server, key and models, by its name."""
    judges: Options = {}
    """A table for each plugin judge to enable, with its options. `use` names the plugin if the
    table has another name, which then names the criterion, or prefixes several. With `use`,
    `weight` multiplies the plugin's weights. `model` names a judge model of its own. Quote a name
    with a dot, as in `[judges."acme.len"]`.
    """
    importers: Options = {}
    """A table of options for each importer, by name. A change imports the files again."""
    exporters: Options = {}
    """A table of options for each exporter, by name. `export --option` overrides it."""
    migrations: Options = {}
    """A table of options for each migration, by name."""
    candidates: Options = {}
    """A table of options for each agent, by name. A change runs the work again. The options are
    stored, so name a key's variable and never the key.
    """
    sandboxes: Options = {}
    """A table of options for each sandbox, by name."""
    executors: Options = {}
    """A table of options for each executor, by name."""
    loaders: Options = {}
    """A table of options for each loader, by name. It belongs in `benchmark.toml`, which is read
    first.
    """


class PrepareStep(Table):
    """A command that runs in the workspace before the candidate does."""

    argv: Argv
    """The program and its arguments."""
    cwd: Inside | None = None
    """The folder in the workspace where it starts."""


class Revision(Table):
    """One commit of a workspace's repository, made from a folder."""

    ref: Ref
    """The branch that gets the commit."""
    directory: Inside
    """The folder that is laid over the earlier revisions."""
    message: str | None = None
    """The commit's message."""


class WorkspaceTable(Table):
    """`[workspace]`: the repository that a candidate starts in."""

    ref: Ref | None = None
    """The branch that is checked out."""
    repository: Annotated[str, AfterValidator(_repository)] | None = None
    """An https:// address, or a folder counted from the benchmark."""
    commit: Annotated[str, Field(pattern="^[0-9a-f]{40}$")] | None = None
    """The full hash of the one commit that the host fetches, without history."""
    revisions: list[Revision] | None = None
    """Folders to commit in order, in place of a `repository`."""
    remote: Inside | None = None
    """The name of the bare repository, which is otherwise `upstream.git`."""
    checkout: Inside | None = None
    """The name of its clone, which is otherwise `checkout`."""
    overlay: Inside | None = None
    """A folder that is copied over the checkout, and not committed."""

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
    """The file of cases, from the eval's folder, if it is not the `cases.*` there. It is CSV, TSV,
    JSON, JSONL, Parquet or XLSX, and may be packed with gzip. A CSV's values stay text, and commas,
    semicolons, tabs and bars all separate them. JSON is an array of objects, an object that holds
    one, rows by their ids, or columns. In Parquet and workbooks, times become ISO text and bytes
    Base64.
    """
    id: Name | Literal[False] | None = None
    """The column of ids. By default it is `id`, or else a column `*_id`, `uid` or `key` in which no
    value repeats. Failing those, or with false, an id is a hash of the values that the prompt
    reads.
    """
    turns: Name | None = None
    """A column that lists the user's later messages. Each is sent once the last is answered.
    Without a `prompt.md`, or with one that reads the first turn, that turn is the prompt.
    """
    criteria: Name | None = None
    """A column that lists the case's own criteria, or holds the root of their tree. An item is a
    text, or an object with `criterion` (also `requirement` or `requirements`), `points` (`weight`),
    `tags` (`categories`, `category`, `task_category`), `id`, `optional` and `children`
    (`sub_tasks`). The id defaults to a hash of the text. In a tree only leaves are judged, a node
    scores the weighted mean of its children, a leaf has its ancestors' tags, and nothing is a
    penalty or optional.
    """
    rows: Name | None = None
    """A workbook's sheet, or the path to the rows in JSON, such as `data.paragraphs.qas`. A row
    inside another also has the outer one's values.
    """
    columns: Annotated[list[Name], Field(min_length=1), AfterValidator(_distinct)] | None = None
    """The names of the columns, for a table that has no header."""


class EarlyStopTable(Table):
    """An eval's `[early_stop]`: the limits on the checks of each run."""

    min_interval_s: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """The seconds from the start of one check to the next. The first starts at once."""
    max_checks: Annotated[Count, Field(le=10_000)] | None = None
    """The most checks of one run. Each rubric takes a check of its own, as does each part of a long
    list of criteria.
    """
    max_cost_usd: Amount | None = None
    """The cost of one run's checks, which may pass it by one request. To set it, the judge model
    needs a price.
    """
    only_models: Annotated[list[ModelName], Field(min_length=1)] | None = None
    """If set, only the runs of these models are checked."""


class EvalSettings(Table):
    """One eval folder's settings."""

    name: str | None = None
    """The name that people see. By default it is the rubric's title, or else the eval's id."""
    cases: CasesTable | None = None
    """Where the cases are, and what their columns mean."""
    candidate: Limits | None = None
    """This eval's own limits."""
    judge: JudgeInputs | None = None
    """The files of this eval's code judges."""
    judges: Options = {}
    """Plugin judges, as in `benchmark.toml`. A table replaces a shared one of the same name."""
    prepare: list[PrepareStep] | None = None
    """Commands that run in the sandbox before each attempt, for at most 180 seconds each and off
    the candidate's clock. If one fails, the run is unresolved.
    """
    workspace: WorkspaceTable | None = None
    """A git repository to start in, in place of the folder `workspace/`."""
    credentials: list[Inside] | None = None
    """Files or folders in the workspace that the agent is meant to have, and the store is not."""
    fixtures: list[Inside] | None = None
    """Files in the workspace that only look like credentials."""
    early_stop: EarlyStopTable | bool | None = None
    """True, or a table of limits, has the judge model end a run once its scores are decided."""
