"""Write out the workspaces that candidates would start in. No model is called."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from openeval.core.benchmark.definition import Environment, Setup
from openeval.core.benchmark.evals import Catalog
from openeval.core.benchmark.loading import Benchmark, load_benchmark, plain
from openeval.core.codec import loads
from openeval.core.errors import InputError, suggestion
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.events.slots import SlotKey
from openeval.core.extensions.members import member
from openeval.core.planning.scope import matches_eval
from openeval.core.recording.workspace import decode_tree, write_tree
from openeval.core.running.candidate import Candidate, CandidateJob, CandidateTask
from openeval.core.running.host import Host
from openeval.store.session import Session, as_list
from openeval.store.work.event_loop import run_to_end
from openeval.store.work.jobs import hidden_paths


@dataclass(frozen=True)
class PreparedWorkspace:
    """One eval's starting files, written out."""

    eval: str
    path: str
    files: int
    bytes: int
    snapshot: str


def prepare(
    session: Session, output: str | os.PathLike[str], *, only_eval: str | Sequence[str] = ()
) -> list[PreparedWorkspace]:
    """Make `<output>/<eval>/` for each eval, with its `prepare` steps done. All, or nothing."""
    target = Path(output).absolute()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError("This exists already. Name a new or an empty folder.", target)
    benchmark = load_benchmark(session.root, session.registry)
    names = _folders(benchmark, as_list(only_eval))
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".openeval-", dir=target.parent) as temporary:
        made = Path(temporary, "made")
        made.mkdir()
        host = Host(benchmark.registry, benchmark.original)
        tasks = (_prepared(session, benchmark, name, host) for name in names)
        prepared = [_write(task, made, target) for task in tasks]
        made.replace(target)
    return prepared


def _folders(benchmark: Benchmark, patterns: Sequence[str]) -> list[str]:
    """List the folders of the chosen evals. The cases of one share its workspace."""
    evals = list(Catalog(benchmark.definition, benchmark.blobs.__getitem__).runnable())
    for pattern in patterns:
        if not any(matches_eval(each.id, pattern) for each in evals):
            known = suggestion(pattern, (each.id for each in evals))
            raise InputError(f"--only-eval matches no eval '{pattern}'. {known}")
    chosen = (e for e in evals if not patterns or any(matches_eval(e.id, p) for p in patterns))
    return list(dict.fromkeys(each.group if each.row else each.id for each in chosen))


def _prepared(session: Session, benchmark: Benchmark, name: str, host: Host) -> CandidateTask:
    """Ask the benchmark's agent to set a workspace up, and then the others until one does."""
    named = benchmark.settings.candidate.agent
    chosen = [host.registry.get("candidates", named)] if named else []
    for agent in (*chosen, *host.registry.all("candidates")):
        task = CandidateTask(_job(session, benchmark, name, agent.name), host, BlobBuffer())
        try:
            run_to_end(member(agent, Candidate, "prepare")(task))
        except InputError as error:
            raise InputError(error.message, f"evals/{name}") from None
        if "initial" in task.recorder.workspace:
            return task
    raise InputError("No installed candidate can prepare a workspace.")


def _job(session: Session, benchmark: Benchmark, name: str, agent: str) -> CandidateJob:
    environment = benchmark.definition.folders[name].environment
    assert environment is not None
    setup = Setup(f"{agent}/prepare", agent)
    return CandidateJob(
        SlotKey(name, setup.model, 1),
        "",
        setup,
        Environment(**loads(benchmark.original(environment))),
        {},
        None,
        plain(benchmark.settings),
        str(benchmark.root.resolve()),
        hidden_paths(session, benchmark),
    )


def _write(task: CandidateTask, made: Path, target: Path) -> PreparedWorkspace:
    name, blobs = task.job.slot.eval, task.buffer.blobs

    def read(address: str) -> bytes:
        return blobs[address] if address in blobs else task.host.read_blob(address)

    snapshot = task.recorder.workspace["initial"]
    entries = decode_tree(read(snapshot))
    (made / name).mkdir(parents=True)
    write_tree(entries, read, made / name)
    files = [entry for entry in entries if not entry.path.endswith("/")]
    size = sum(entry.bytes for entry in files)
    return PreparedWorkspace(name, str(target / name), len(files), size, snapshot)
