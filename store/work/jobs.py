"""Turns a plan's steps into jobs that any executor can run."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from itertools import islice

from openeval.core.benchmark.case_criteria import NO_RUBRIC, CaseRubric
from openeval.core.benchmark.definition import Environment, JudgeRef, JudgeSpec, Setup
from openeval.core.benchmark.evals import Catalog, Eval
from openeval.core.benchmark.live_files import with_live_files
from openeval.core.benchmark.loading import Benchmark, plain
from openeval.core.benchmark.settings_secrets import machine_secrets
from openeval.core.calibration.wordings import written_criteria
from openeval.core.codec import Address, Json, ReadBlob, dumps, loads
from openeval.core.errors import InputError
from openeval.core.events.payloads import EvalRun
from openeval.core.events.secrets import mask_keys, spellings
from openeval.core.extensions.members import member
from openeval.core.judging.run import JudgeJob
from openeval.core.models.types import ModelConfig
from openeval.core.models.web_search import require_search
from openeval.core.planning.plan import Plan
from openeval.core.planning.steps import Step
from openeval.core.recording.masks import masks_in
from openeval.core.recording.unmasking import SECRET_PROBE, known_secret
from openeval.core.running.candidate import Candidate, CandidateJob, preparing_programs
from openeval.core.running.early_stop import EarlyChecks
from openeval.core.running.executor import Requirements
from openeval.core.running.host import Host
from openeval.core.running.sandbox_choice import private_paths
from openeval.store.session import Session
from openeval.store.work.tracker import Task

_AHEAD, _AHEAD_BYTES = 512, 8 << 20


class Jobs:
    """Builds jobs, and holds the `host` that serves them."""

    def __init__(self, session: Session, plan: Plan) -> None:
        self._session, self._plan, benchmark = session, plan, plan.benchmark
        read, withheld = originals_first(benchmark, session.ledger.blob), benchmark.withheld
        files = with_live_files(benchmark.root, read)

        def read_shared(wanted: Address) -> bytes:
            if not wanted.startswith(SECRET_PROBE):
                return files(wanted)
            # Only a secret that jobs carry anyway, in their files, prompts or settings.
            secret = known_secret(wanted, self.candidate_keys)
            is_sent = any(secret in each for each in withheld.originals.values())
            return secret if is_sent or known_secret(wanted, withheld.given) else b""

        self.host = host_for(benchmark, read_shared, self._stored_blobs)
        self.candidate_keys = self.host.keys(benchmark.key_variables)
        """The secrets to mask in what a candidate leaves. No job carries them."""
        self.keys = keys_to_mask(benchmark, self.host)
        self._originals = Catalog(plan.catalog.definition, read) if withheld.originals else None
        self._settings, self._root = plain(benchmark.settings), str(benchmark.root.resolve())
        self._hidden = hidden_paths(session, benchmark)
        # Equal parts are one object, so that a chunk of jobs carries each once.
        self._model = cache(lambda ref: ModelConfig.resolve(ref, self._settings["providers"]))
        self._setup = cache(lambda address: Setup(**loads(read(address))))
        self._spec = cache(lambda address: JudgeSpec.read(address, read))
        self._environment = cache(lambda address: Environment(**loads(read(address))))
        self._isolation, self._taken = cache(self._isolation_in), cache(self._others_criteria)
        self._trees = cache(lambda at: tuple(self._environment(at).trees.values()) if at else ())
        self._criteria = lru_cache(8)(partial(written_criteria, plan.catalog))
        self._ahead: dict[object, JudgeJob] = {}

    def requirements(self) -> Requirements:
        """Say what the plan needs of the machine that carries it out."""
        steps, benchmark = self._plan.schedule.samples, self._plan.benchmark
        candidates = [self.candidate(step) for step in steps if not step.item.judge]
        models = {job.model.ref: job.model for job in candidates if job.model}
        judges = (ref.model for step in steps for ref in step.judges.values() if ref.model)
        models |= {ref: self._model(ref) for ref in judges}
        for ref in {j.model for step in steps for j in step.judges.values() if j.websearch}:
            check_search(benchmark, self.host, self._model(ref))
        places = {ref: benchmark.files.error("", ref) for ref in models}
        return Requirements(list(models.values()), candidates, benchmark.key_variables, places)

    def candidate(self, step: Step) -> CandidateJob:
        """Build the job that records a slot."""
        catalog, item = self._plan.catalog, step.item
        of, setup = catalog.eval(item.eval), self._setup(catalog.definition.models[item.model])
        assert of.folder is not None
        agent = self.host.registry.get("candidates", setup.agent)
        uses_model = member(agent, Candidate, "uses_model")
        reads_data = member(agent, Candidate, "reads_data")
        sent = self._originals or catalog
        told = sent.conversation(sent.eval(of.id))
        return CandidateJob(
            item.slot,
            told.prompt,
            setup,
            self._environment(of.folder.environment),
            of.folder.limits,
            replace(self._model(item.model), settings=setup.settings, is_verbatim=True)
            if uses_model
            else None,
            self._settings,
            self._root,
            self._hidden,
            self._plan.benchmark.key_variables,
            told.messages,
            told.turns,
            data=(sent.eval(of.id).candidates_row or {}) if reads_data else None,
            stored_data=of.candidates_row if reads_data else None,
            checks=self._checks(step, of),
        )

    def _checks(self, step: Step, of: Eval) -> EarlyChecks | None:
        if step.early_stop is None:
            return None
        scoring = ((name, ref) for name, ref in step.judges.items() if not ref.only_tags)
        judges = {name: self._judge_job(of, name, ref) for name, ref in scoring}
        return EarlyChecks(step.early_stop, judges, self._carried_secrets)

    @cached_property
    def _carried_secrets(self) -> list[str]:
        """The secrets that jobs carry anyway, in their files, prompts or settings."""
        withheld = self._plan.benchmark.withheld
        files = withheld.originals.values()
        return [
            key
            for key in self.candidate_keys
            if key in withheld.given or any(f in each for f in spellings(key) for each in files)
        ]

    def judge(self, queue: deque[Task]) -> tuple[Task, JudgeJob]:
        """Take a queue's first task, with its job."""
        return self.chunk(queue, 1)[0]

    def chunk(self, queue: deque[Task], most: int) -> list[tuple[Task, JudgeJob]]:
        """Take a queue's first tasks, with their jobs. Later ones' recordings are read as well."""
        if queue[0].key not in self._ahead:
            self._ahead |= {task.key: job for task, job in self._judge_jobs(islice(queue, _AHEAD))}
        taken: list[tuple[Task, JudgeJob]] = []
        while queue and len(taken) < most and (job := self._ahead.pop(queue[0].key, None)):
            taken.append((queue.popleft(), job))
        return taken

    def _judge_jobs(self, offered: Iterable[Task]) -> list[tuple[Task, JudgeJob]]:
        tasks, room = list[Task](), _AHEAD_BYTES
        for task in offered:
            if (room := room - task.step.size) < 0 and tasks:
                break
            tasks.append(task)
        batching, controls = self._plan.batching, self._plan.controls
        steps = [batching.as_sent(task.step) if batching else task.step for task in tasks]
        ids = {step.item.eval_run or "" for step in steps}
        with self._session.ledger.read() as reader:
            runs = reader.eval_runs(ids) | {each: controls[each] for each in ids & controls.keys()}
            recordings = reader.blobs.many(run.recording or "" for run in runs.values())
        jobs = []
        for task, step in zip(tasks, steps, strict=True):
            item, ((name, judge),) = step.item, step.judges.items()
            run, of = runs[item.eval_run or ""], self._plan.catalog.eval(item.eval)
            recording = recordings[run.recording or ""]
            jobs.append((task, self._judge_job(of, name, judge, run, recording)))
        return jobs

    def _judge_job(
        self,
        of: Eval,
        name: str,
        judge: JudgeRef,
        run: EvalRun | None = None,
        recording: bytes = b"",
    ) -> JudgeJob:
        settings, (row, row_masks) = self._plan.benchmark.settings.judge, self._row(of, recording)
        return JudgeJob(
            self._spec(judge.spec),
            judge.spec,
            recording,
            run.recording if run else None,
            run,
            row,
            self._model(judge.model) if judge.model else None,
            settings.timeout_s,
            settings.inline_chars,
            self._isolation(of.folder.environment if of.folder else None),
            _declared_beside(of, name) if of.own_criteria else self._taken(of.lineage, name),
            self._root,
            self._trees(of.folder.environment if of.folder else None),
            row_masks,
            case_rubric=self._case_rubric(of, judge),
        )

    def _case_rubric(self, of: Eval, judge: JudgeRef) -> CaseRubric:
        if not (of.row and of.criteria_column):
            return NO_RUBRIC._replace(part=judge.part) if judge.part else NO_RUBRIC
        # An outer folder's grader declares none of this case's criteria, and so is given none.
        is_ours = not judge.part or not set(of.own_criteria).isdisjoint(judge.criteria or ())
        return CaseRubric(of.criteria_column, self._criteria(of.id) if is_ours else (), judge.part)

    def _row(self, of: Eval, recording: bytes) -> tuple[dict[str, Json] | None, str]:
        """A case's secrets are masked as the recording's are, so that a judge can compare them."""
        if not self._originals or (row := self._originals.eval(of.id).row) == of.row:
            return of.row, ""
        # One that was recorded before it was known is not masked there.
        keys = [key for key in self.candidate_keys if spellings(key)[0] not in recording]
        encoded = dumps(row)
        return loads(mask_keys(encoded, keys)), " ".join(masks_in(encoded, keys))

    def _others_criteria(self, lineage: tuple[str, ...], judge: str) -> dict[str, str]:
        judges = self._plan.catalog.definition.judges(lineage).items()
        return {c.id: name for name, other in judges if name != judge for c in other.criteria or ()}

    def _isolation_in(self, environment: Address | None) -> Json:
        settings = self._settings
        tables = {
            name: settings[name]
            for name in ("candidate", "container", "sandboxes")
            if name in settings
        }
        own = settings["judge"].get("verification", {})
        # What `prepare` made, such as a virtual environment, may link to the program that made it.
        if environment and (used := preparing_programs(self._environment(environment))):
            own = own | {"programs": [*used, *settings["candidate"].get("programs", ())]}
        return [tables, self._root, self._hidden, own]

    def _stored_blobs(self, addresses: set[Address]) -> dict[Address, bytes]:
        with self._session.ledger.read() as reader:
            return reader.blobs.many(addresses)


def host_for(
    benchmark: Benchmark,
    read_blob: ReadBlob,
    read_blobs: Callable[[set[Address]], Mapping[Address, bytes]] | None = None,
) -> Host:
    """Make a host that knows a benchmark's plugins and secrets."""
    withheld, of_machine = benchmark.withheld, machine_secrets(benchmark.root, benchmark.files)
    secrets = [*of_machine, *withheld.given, *withheld.agents_keys]
    host = Host(benchmark.registry, read_blob, read_blobs, secrets)
    host.key_variables = benchmark.key_variables
    return host


def keys_to_mask(benchmark: Benchmark, host: Host) -> tuple[str, ...]:
    """List every secret that work on a benchmark may come across, the judges' own included."""
    withheld = benchmark.withheld
    known = [*host.keys(benchmark.key_variables), *withheld.secrets, *withheld.judges_own]
    return tuple(dict.fromkeys(known))


def check_search(benchmark: Benchmark, host: Host, model: ModelConfig) -> None:
    """Raise `InputError`, at the setting, unless a judge model can search the web."""
    try:
        require_search(model, host.provider(model))
    except InputError as error:
        raise benchmark.files.error(error.message, "judge", "websearch") from None


def _declared_beside(of: Eval, judge: str) -> dict[str, str]:
    others = ((name, other) for name, other in of.judges.items() if name != judge)
    return {each.id: name for name, other in others for each in other.criteria or ()}


def files_first(benchmark: Benchmark, stored: ReadBlob) -> ReadBlob:
    """Make a reader of blobs that looks among the benchmark's files, and then in the store."""
    return lambda at: benchmark.blobs[at] if at in benchmark.blobs else stored(at)


def originals_first(benchmark: Benchmark, stored: ReadBlob) -> ReadBlob:
    """Make a reader like `files_first` whose files have their secrets. It is for jobs alone."""
    return lambda at: benchmark.original(at) if at in benchmark.blobs else stored(at)


def hidden_paths(session: Session, benchmark: Benchmark) -> list[str]:
    """List what no candidate may read: cases, judges, their inputs, `.env` and the store."""
    root, store = benchmark.root.resolve(), session.ledger.backend.path
    paths = private_paths(root, benchmark.settings.judge.inputs or ())
    paths += (path.resolve() for path in benchmark.case_files)
    sides = [f"{store.resolve()}{suffix}" for suffix in ("", "-wal", "-shm", "-locks") if store]
    setups = (benchmark.blobs.get(each, b"{}") for each in benchmark.definition.models.values())
    if (root / ".env").is_file() and not any(".env" in loads(s).get("sources", ()) for s in setups):
        paths.append((root / ".env").resolve())
    return [*map(str, paths), *sides]
