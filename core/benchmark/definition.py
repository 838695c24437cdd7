"""A benchmark as the ledger keeps it: everything that planning and scoring need from its files."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from openeval.core.benchmark.criteria import CriterionDefinition, category_key
from openeval.core.benchmark.own_criteria import OwnCriterion, OwnRow
from openeval.core.benchmark.tags import TagDefinition
from openeval.core.codec import Address, Json, ReadBlob, compact, dumps, loads

if TYPE_CHECKING:
    from openeval.core.models.types import ModelConfig

INLINE_CHARS = 100_000
"""The default of `[judge] inline_chars`."""


@dataclass(frozen=True)
class JudgeSpec:
    """One version of a judge: the inputs of its fingerprint, and their provenance."""

    kind: str
    """The plugin's name, such as `judge.md` or `brevity`."""
    entry: str | None = None
    files: dict[str, Address] = field(default_factory=dict)
    """The frozen source, by path in the benchmark. `entry` is the judge's own file."""
    criteria: list[str] | None = None
    version: str | None = None
    options: dict[str, Json] = field(default_factory=dict)
    model: str | None = None
    model_settings: dict[str, Json] = field(default_factory=dict)
    verification: dict[str, Json] = field(default_factory=dict)
    distribution: str | None = None
    """The plugin's distribution and release. Provenance only."""
    provider_options: dict[str, Json] = field(default_factory=dict)
    server: str | None = None
    """The model's `ModelConfig.server`. A spec from before it was kept matches any address."""
    code: dict[str, Address] | None = None
    """The user's modules that it imports from outside its files, by name. None is unknown."""
    alias: str | None = None
    """The table that enables it with `use`. Its `criteria` are renamed after that."""
    websearch: bool = False
    """Whether its model may search the web. A spec without `code` does not say."""
    releases: list[str] | None = None
    """The installed distributions that its files import, with their versions. None is unknown."""
    optional: list[str] = field(default_factory=list)
    """Those of `criteria` that it may score as n/a."""
    criteria_column: str | None = None
    part: int = 0
    """Which part of the cases' own criteria, in that column, it has the judge model grade."""
    shared_inputs: Address | None = None
    """More `files`, in a blob of their own, since every judge of a benchmark may have them."""
    image: str | None = None
    """That of `[container]`, if its verifications would inherit it."""

    @classmethod
    def read(cls, address: Address, read_blob: ReadBlob) -> "JudgeSpec":
        """Return a stored spec, with its shared inputs among its `files`."""
        return cls(**with_shared_inputs(loads(read_blob(address)), read_blob))

    def asking(self, model: "ModelConfig") -> "JudgeSpec":
        """Return this judge with a model, and all about the model that could change a score."""
        spec = replace(self, model=model.ref, model_settings=model.settings)
        return replace(spec, provider_options=model.options, server=model.server)


def with_shared_inputs(spec: dict[str, Json], read_blob: ReadBlob) -> dict[str, Json]:
    """Move a decoded spec's shared inputs into its files. Any other record stays as it is."""
    if address := spec.pop("shared_inputs", None):
        spec["files"] = _decoded_inputs(read_blob(address)) | spec["files"]
    return spec


_decoded_inputs = lru_cache(4)(loads)
"""The specs that have the same inputs then hold each path and address once."""


@dataclass
class Reads:
    """What one judgment depended on, beside its spec and the values in its case's row."""

    files: dict[str, str] = field(default_factory=dict)
    """Each probe of `LiveFiles`, with the digest of its answer."""
    absent_keys: list[str] = field(default_factory=list)
    """The keys that it looked for in the row in vain, in lower case."""
    whole_row: bool = False
    eval: str | None = None
    """The eval's id, if a judge that costs money could have read it."""
    unread: str | None = None
    """The column of the case's own criteria, in lower case, unless it looked into that."""
    criteria: str | None = None
    """The column of the case's own criteria, if it used them as such. Empty if there was none."""

    def note_column(self, path: str) -> None:
        """Note that it read a column, or a value inside one."""
        if f"{path.lower()}.".startswith((f"{self.unread}.", f"{self.unread}[")):
            self.unread = None

    def note_criteria(self, column: str) -> None:
        """Note that it used the case's own criteria."""
        self.criteria, self.unread = column, None


@dataclass(frozen=True)
class JudgeRef:
    """One judge of a folder: the address of its spec, and what scoring needs of it."""

    spec: Address
    kind: str
    criteria: tuple[CriterionDefinition, ...] | None = None
    """None when the judge declares none, and they are learnt from its judgments."""
    model: str | None = None
    is_plugin: bool = False
    """Marks a plugin whose name has a dot. Unmarked, a stored name with a dot is a file's."""
    part: int = 0
    """As in `JudgeSpec`. In an `Eval`, `criteria` also has that part of the case's."""
    offered: tuple[OwnCriterion, ...] = ()
    """Only in an `Eval`: its case's criteria, if the judge model leaves them to any other judge."""
    websearch: bool = False
    tags: tuple[TagDefinition, ...] = ()
    """Those that it declares. Code may give others."""

    @property
    def only_tags(self) -> bool:
        """Whether it is known to score nothing, so that no score waits for it."""
        return self.criteria == () and (bool(self.tags) or not self.part)

    @property
    def scorable(self) -> tuple[CriterionDefinition, ...]:
        """The criteria that it declares, and those that it is offered."""
        return *(self.criteria or ()), *self.offered


@dataclass(frozen=True)
class Folder:
    """One folder under `evals/`. The id "" is the benchmark's own, with the shared judges."""

    name: str = ""
    judges: tuple[JudgeRef, ...] = ()
    prompt: Address | None = None
    cases: Address | None = None
    """A map from each row's id to the row."""
    environment: Address | None = None
    limits: dict[str, float] = field(default_factory=dict)
    system: Address | None = None
    """The nearest `system.md`."""
    turns: str | None = None
    """The column of the user's later messages."""
    has_messages: bool = False
    """Whether the prompt stands for a list of chat messages in any of its cases."""
    cases_file: str | None = None
    """The name in `Definition.files` of the file that `[cases]` names."""
    stand_ins: dict[str, Address] = field(default_factory=dict)
    """A copy of that file in this folder, and settings that name the copy, by path."""
    criteria_column: str | None = None
    case_criteria: dict[str, list[OwnRow]] = field(default_factory=dict)
    """For each row's id, the criteria in that column."""


@dataclass(frozen=True)
class Definition:
    """One version of a benchmark's settings, folders and judges."""

    name: str = ""
    suite: str | None = None
    models: dict[str, Address] = field(default_factory=dict)
    """Each model that we run, with its setup: agent and settings."""
    repetitions: int = 3
    categories: list[str] = field(default_factory=list)
    imported_scores: bool | list[str] = True
    declared_only: bool = False
    """Results schema 4 scores no criterion that only a judgment names."""
    folders: dict[str, Folder] = field(default_factory=dict)
    files: dict[str, Address] = field(default_factory=dict)
    """The benchmark's own files, so that any earlier version can be written back."""
    listed_models: list[str] = field(default_factory=list)
    """The models that the settings name. Others were added, merged or migrated."""
    evaluated: dict[str, list[Json]] = field(default_factory=dict)
    """By the `name` of an `evaluate`, the encoded criteria that it was given. No file has them."""
    model_names: dict[str, str] = field(default_factory=dict)
    """The display names that the settings give, by model less its variant."""
    migrated_names: dict[str, str] = field(default_factory=dict)
    """Those that a migration brought, which outlast the definition that it made."""

    def lineage(self, eval_id: str) -> tuple[str, ...]:
        """Return the folders whose judges grade an eval, innermost first."""
        found = [eval_id] if eval_id in self.folders else []
        parent = eval_id
        while parent:
            parent = parent.rpartition("/")[0]
            folder = self.folders.get(parent)
            if folder and (folder.prompt is None or folder.cases):
                found.append(parent)
        return tuple(found)

    def judges(self, lineage: tuple[str, ...]) -> dict[str, JudgeRef]:
        """Return the judges of a lineage, by name.

        An eval's options for a plugin replace the shared ones. Files of one name all count, and
        the outer ones are prefixed with their folder.
        """
        judges: dict[str, JudgeRef] = {}
        for folder in lineage:
            for judge in self.folders[folder].judges:
                outer = f"{folder or 'shared'}/{judge.kind}"
                if judge.kind not in judges:
                    judges[judge.kind] = judge
                elif "." in judge.kind and not judges[judge.kind].is_plugin:
                    judges[outer] = judge
        return judges

    def all_judges(self) -> Iterator[JudgeRef]:
        """Yield the judges of every folder."""
        return (judge for folder in self.folders.values() for judge in folder.judges)

    def criteria(self, lineage: tuple[str, ...]) -> Iterator[CriterionDefinition]:
        """Yield the criteria that a lineage's judges declare."""
        for judge in self.judges(lineage).values():
            yield from judge.criteria or ()

    def declared_tags(self) -> dict[str, TagDefinition]:
        """Return the tags that any judge declares, each with the values that any folder allows."""
        found: dict[str, TagDefinition] = {}
        for tag in (tag for judge in self.all_judges() for tag in judge.tags):
            first = found.setdefault(tag.id, tag)
            values = first.values and tag.values and (*first.values, *tag.values)
            found[tag.id] = replace(first, values=tuple(dict.fromkeys(values)))
        return found

    def own_criteria(self, eval_id: str) -> tuple[OwnCriterion, ...]:
        """Return the criteria that an eval's case brings."""
        for name in self.lineage(eval_id):
            if stored := self.folders[name].case_criteria.get(eval_id[len(name) + 1 :]):
                return tuple(each.criterion() for each in stored)
        return ()

    def criteria_of(self, eval_id: str) -> tuple[CriterionDefinition, ...]:
        """Return the criteria that an eval's judges declare, and then its case's own."""
        return *self.criteria(self.lineage(eval_id)), *self.own_criteria(eval_id)

    def evaluated_criteria(self, name: str) -> dict[str, CriterionDefinition]:
        """Return the criteria that the `evaluate` of this name was given, by id."""
        criteria = map(CriterionDefinition.decode, self.evaluated.get(name, ()))
        return {each.id: each for each in criteria}

    def keeps(self, eval_id: str) -> bool:
        """Return whether the `categories` setting keeps an eval."""
        keys = frozenset(map(category_key, self.categories))
        return not keys or any(each.in_any(keys) for each in self.criteria_of(eval_id))

    def composes(self, folder: str) -> bool:
        """Return whether the `categories` setting keeps any eval of a folder."""
        cases = (f"{folder}/{case}" for case in self.folders[folder].case_criteria)
        return self.keeps(folder) or any(map(self.keeps, cases))

    def encode(self) -> bytes:
        """Return the bytes that the store keeps."""
        folders = {name: _plain_folder(folder) for name, folder in self.folders.items()}
        return dumps(compact(self) | {"folders": folders})

    @classmethod
    def decode(cls, data: bytes) -> "Definition":
        """Read what `encode` wrote."""
        fields = loads(data)
        fields["folders"] = {name: _folder(folder) for name, folder in fields["folders"].items()}
        return cls(**fields)


def _plain_folder(folder: Folder) -> Json:
    fields = compact(folder) | {"judges": [_plain_judge(each) for each in folder.judges]}
    if own := folder.case_criteria:
        fields["case_criteria"] = {case: list(map(list, rows)) for case, rows in own.items()}
    return fields


def _folder(fields: Json) -> Folder:
    stored = fields.get("case_criteria", {})
    own = {case: [OwnRow(*row) for row in rows] for case, rows in stored.items()}
    return Folder(**fields | {"judges": tuple(map(_judge, fields["judges"])), "case_criteria": own})


def _plain_judge(judge: JudgeRef) -> Json:
    fields = compact(judge)
    if judge.criteria is not None:
        fields["criteria"] = [each.encode() for each in judge.criteria]
    if judge.tags:
        fields["tags"] = [each.encode() for each in judge.tags]
    return fields


def _judge(fields: Json) -> JudgeRef:
    if "criteria" in fields:
        fields["criteria"] = tuple(map(CriterionDefinition.decode, fields["criteria"]))
    fields["tags"] = tuple(map(TagDefinition.decode, fields.get("tags", ())))
    return JudgeRef(**fields)


@dataclass(frozen=True)
class Setup:
    """How one model is run: the part of a candidate's fingerprint that no eval changes."""

    model: str
    agent: str
    settings: dict[str, Json] = field(default_factory=dict)
    options: dict[str, Json] = field(default_factory=dict)
    """What else the agent says could change a result, such as a command's argv."""
    sources: dict[str, Address] = field(default_factory=dict)
    agent_table: dict[str, Json] = field(default_factory=dict)
    """`[candidates.NAME]`."""
    provider_options: dict[str, Json] = field(default_factory=dict)
    server: str | None = None
    code: dict[str, Address] | None = None
    """These two are as in `JudgeSpec`."""
    access: dict[str, Json] | None = None
    """What the agent may use. It counts only for a run that did not complete. None is unknown."""
    variables: dict[str, str] | None = None
    """Digests of variables that `options` lacks. None is unknown."""
    modules: list[str] = field(default_factory=list)
    """The `sources` whose comments and layout do not count."""
    releases: list[str] | None = None
    """As in `JudgeSpec`."""


@dataclass(frozen=True)
class Environment:
    """Where one eval is run: the part of a candidate's fingerprint that no model changes."""

    trees: dict[str, Address] = field(default_factory=dict)
    """Snapshots of `workspace/`, or of each folder that `preparation` names."""
    preparation: dict[str, Json] = field(default_factory=dict)
    """The eval's `workspace` and `prepare` settings."""
    image: str | None = None


def source_files(definition: Definition, read_blob: ReadBlob) -> dict[str, Address]:
    """Return the benchmark's own files, with all that its judges read, by path."""
    specs = {judge.spec for judge in definition.all_judges()}
    files: dict[str, Address] = {}
    shared = set[Address]()
    for spec in (loads(read_blob(address)) for address in sorted(specs)):
        files |= spec.get("files", {})
        shared.update(filter(None, [spec.get("shared_inputs")]))
    for address in sorted(shared):
        files = loads(read_blob(address)) | files
    return files | definition.files
