"""Turns planned items into jobs that any executor can run."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property

from openeval.core.benchmark.definition import Environment, JudgeSpec
from openeval.core.benchmark.loading import Benchmark
from openeval.core.codec import Address, Json, loads
from openeval.core.errors import InputError
from openeval.core.events.secrets import is_secret
from openeval.core.judging.run import JudgeJob
from openeval.core.models.types import ModelConfig
from openeval.core.planning.planner import WorkItem
from openeval.core.running.candidate import CandidateJob, preparing_programs
from openeval.core.running.executor import Requirements
from openeval.core.running.sandbox_choice import private_paths
from openeval.store.session import Session
from openeval.store.work.preparation import Preparation

_AHEAD, _AHEAD_BYTES = 128, 8 << 20


class Jobs:
    def __init__(self, prepared: Preparation) -> None:
        self._prepared = prepared
        self._spec = cache(lambda address: JudgeSpec(**loads(prepared.blob(address))))
        self._environment = cache(lambda address: Environment(**loads(prepared.blob(address))))
        # One object for all the jobs of an environment, so that a chunk of them carries it once.
        self._isolation = cache(self._isolation_in)
        self._recordings: dict[Address, bytes] = {}
        providers = prepared.settings["providers"].values()
        self.key_variables = [each["api_key_env"] for each in providers if "api_key_env" in each]
        for command in prepared.settings["commands"].values():
            self.key_variables += filter(is_secret, command.get("env", ()))

    def needs(self) -> Requirements:
        prepared = self._prepared
        models: dict[str, ModelConfig] = {}
        candidates: dict[object, CandidateJob] = {}
        for item in prepared.pending:
            kinds = [prepared.meterage(item)]
            if item.judge is None:
                each = prepared.catalog.eval(item.eval)
                kinds = list(prepared.followers(each).values())
                if (place := (item.model, each.lineage)) not in candidates:
                    job = candidates[place] = self.candidate(item)
                    if job.model:
                        models[item.model] = job.model
            models |= {kind.model: prepared.model(kind.model) for kind in kinds if kind}
        return Requirements(list(models.values()), list(candidates.values()), self.key_variables)

    def preflight(self) -> None:
        """Fail for a missing key or sandbox now, before anything is written or paid for."""
        needs, host = self.needs(), self._prepared.host
        for model in needs.models:
            try:
                host.connect(model)
            except InputError as error:
                raise self._prepared.benchmark.files.error(error.message, model.ref) from None
        needs.check(host)

    def candidate(self, item: WorkItem) -> CandidateJob:
        prepared = self._prepared
        each = prepared.catalog.eval(item.eval)
        assert each.folder is not None
        setup = prepared.setup(prepared.catalog.definition.models[item.model])
        agent = prepared.host.registry.get("candidates", setup.agent)
        model = None
        if getattr(agent, "uses_model", True):
            model = replace(prepared.model(item.model), settings=setup.settings)
        return CandidateJob(
            item.slot,
            prepared.catalog.prompt(each),
            setup,
            self._environment(each.folder.environment),
            each.folder.limits,
            model,
            prepared.settings,
            self._root,
            self._hidden,
            self.key_variables,
        )

    def judge(self, item: WorkItem, upcoming: Iterable[WorkItem]) -> JudgeJob:
        """`upcoming` are the items next in line, whose recordings are read along with this one."""
        prepared, settings = self._prepared, self._prepared.benchmark.settings
        run, each = (
            prepared.schedule.eval_runs[item.eval_run or ""],
            prepared.catalog.eval(item.eval),
        )
        assert run.recording and item.judge
        if run.recording not in self._recordings:
            self._read_ahead(run.recording, upcoming)
        ref = each.judges[item.judge]
        return JudgeJob(
            self._spec(ref.spec),
            ref.spec,
            prepared.host.registry.origin("judges", ref.kind).module,
            self._recordings.pop(run.recording),
            run.recording,
            run,
            each.row,
            prepared.model(ref.model) if ref.model else None,
            settings.judge.timeout_s,
            settings.judge.inline_chars,
            self._isolation(each.folder.environment if each.folder else None),
            {
                c.id: name
                for name, other in each.judges.items()
                if other is not ref
                for c in other.criteria or ()
            },
            self._root,
        )

    def _read_ahead(self, first: Address, upcoming: Iterable[WorkItem]) -> None:
        wanted, room = {first}, _AHEAD_BYTES
        for item, _ in zip(upcoming, range(_AHEAD), strict=False):
            run = self._prepared.schedule.eval_runs[item.eval_run or ""]
            if (room := room - run.size) > 0 and run.recording:
                wanted.add(run.recording)
        with self._prepared.session.ledger.read() as reader:
            self._recordings |= reader.blobs.many(wanted - self._recordings.keys())

    @cached_property
    def _root(self) -> str:
        return str(self._prepared.benchmark.root.resolve())

    def _isolation_in(self, environment: Address | None) -> Json:
        settings = self._prepared.settings
        tables = {name: settings[name] for name in ("candidate", "container") if name in settings}
        own = settings["judge"].get("verification", {})
        # What `prepare` made, such as a virtual environment, may link to the program that made it.
        if environment and (used := preparing_programs(self._environment(environment))):
            own = own | {"programs": [*used, *settings["candidate"].get("programs", ())]}
        return [tables, self._root, self._hidden, own]

    @cached_property
    def _hidden(self) -> list[str]:
        return hidden_paths(self._prepared.session, self._prepared.benchmark)


def hidden_paths(session: Session, benchmark: Benchmark) -> list[str]:
    """The judges, what they read, and the store."""
    root, store = benchmark.root.resolve(), session.ledger.backend.path
    paths = private_paths(root, benchmark.settings.judge.inputs or ())
    sides = [f"{store.resolve()}{suffix}" for suffix in ("", "-wal", "-shm", "-locks") if store]
    return [*map(str, paths), *sides]
