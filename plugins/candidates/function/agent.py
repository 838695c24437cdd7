"""The `function` agent as a plugin: its settings, its fingerprint and one run."""

import asyncio
import os
import re
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from openeval import (
    AgentFailed,
    AgentInputs,
    Candidate,
    CandidateTask,
    InputError,
    Json,
    OpenEvalError,
    Recorder,
    Usage,
)
from openeval.plugins._shared.variables import named_variables
from openeval.plugins.candidates.command_sources import sources_of
from openeval.plugins.candidates.function.processes import Process, Processes, search_path
from openeval.plugins.candidates.gateway.routes import held_keys, router, server_behind
from openeval.plugins.candidates.gateway.server import NO_KEY, Gateway
from openeval.plugins.candidates.own_tables import own_table
from openeval.plugins.candidates.traffic import MODEL_SESSION, Traffic
from openeval.unstable import (
    LiveFiles,
    Releases,
    Table,
    as_prompt,
    column_digests,
    may_hold_credentials,
    new_messages,
    open_conversation,
    read_bytes,
    record_answer,
    user_modules,
)

_NAME = r"[^\W\d]\w*(\.[^\W\d]\w*)*"
_CONFIG = re.compile(r"(?i)(^|/)[\w.-]*(config|settings)[\w.-]*\.(json|ya?ml|toml|ini|cfg)$")
_LARGEST_READ = 64 << 20


class FunctionTable(Table):
    """`[functions.NAME]`: the Python function that runs as the model `function/NAME`."""

    target: Annotated[str, Field(pattern=rf"^{_NAME}:{_NAME}$")]
    """The function, as `module:name`. The module lies beside the settings or in `src/`, or is
    installed.
    """
    sources: list[str] | None = None
    """Globs of files that only another program or a compiled library reads. A change reruns the
    function.
    """
    provider: str | None = None
    """The provider to which the meter sends the function's requests."""
    metered: bool | None = None
    """False leaves `OPENAI_BASE_URL` and `ANTHROPIC_BASE_URL` alone, for a function that needs more
    than inference. Its cost is then unknown.
    """


class Function(Candidate):
    """Calls the Python function of `[functions.NAME]`, in a process of its own and with no sandbox.

    It works in the benchmark's folder with your environment, and what it prints goes to stderr. A
    run is recorded again when one of these changes:

    - your modules that the function imports, comments aside;
    - the version of an installed package that holds it, or that those modules import;
    - a file or an SQLite database that it read and did not write, a folder that it listed, a file
      that it looked for in vain, or a column of `data` that it read;
    - a variable that its code names, unless that is a secret;
    - a file that matches `sources`.

    A run's cost is unknown if it made no metered request, or if its process has opened another
    connection or started a program. After the latter, `--max-cost` starts no more of its runs.
    """

    name = "function"
    uses_model = uses_workspace = uses_options = False
    serves_models = calls_models = reads_data = True
    takes = ("system", "history", "turns")

    def tables(self) -> Mapping[str, type]:
        return {"functions": FunctionTable}

    def inputs(self, model: str, settings: Mapping[str, Json], root: Path) -> AgentInputs:
        table = own_table("function", model, settings)
        module = table["target"].partition(":")[0]
        own = user_modules([module], search_path(root))
        modules, code = list(own.values()), {name: read_bytes(path) for name, path in own.items()}
        if not modules and not find_spec(module.partition(".")[0]):
            raise InputError(
                f"There is no module '{module}'. Put {module.replace('.', '/')}.py beside "
                "benchmark.toml, or install its package, or add its folder to PYTHONPATH."
            )
        listed = table.get("sources") and sources_of(table | {"argv": ["-"]}, settings, root)
        options = {name: table[name] for name in ("target", "provider") if name in table}
        return AgentInputs(
            # Without the meter, its requests may reach another server.
            options | ({} if table.get("metered", True) else {"metered": False}),
            [*modules, *(listed or ())],
            server_behind(table.get("provider"), settings["providers"]),
            variables=named_variables(modules[0], modules, root) if modules else {},
            modules=modules,
            releases=Releases().behind([module], code),
        )

    async def run(self, task: CandidateTask) -> None:
        processes = _processes(task)
        task.open_conversation()
        with task.untimed():
            process = await processes.take(task.job, task.host.read_blob)
        gateway = process.gateway = _gateway(task, process)
        try:
            results = await _converse(task, process, gateway)
        except BaseException:
            await processes.end(process)
            raise
        else:
            processes.give_back(process)
        finally:
            process.gateway = None
            await gateway.hang_up()
        _note_reads(task, results)
        last, activity = results[-1], task.recorder.activity
        task.is_offline = not (last["has_strayed"] or activity.requests["started"])
        if last["has_strayed"]:
            activity.usage.append(Usage())
        if gateway.outage:
            raise gateway.outage
        if "error" in last:
            kind = AgentFailed if last["is_own"] else OpenEvalError
            raise gateway.setback or kind(last["error"])


def _processes(task: CandidateTask) -> Processes:
    """Return the processes of this job's function, which last as long as the operation."""
    job, host = task.job, task.host
    if (key := (Processes, job.setup.model)) not in host.shared:
        is_metered = own_table("function", job.setup.model, job.settings).get("metered", True)
        # A client refuses to start without a key, even where the server needs none.
        env = dict.fromkeys(held_keys(job) if is_metered else (), NO_KEY) | dict(os.environ)
        host.shared[key] = Processes(env, is_metered)
        host.cleanups.append(host.shared[key].close)
    processes: Processes = host.shared[key]
    return processes


def _gateway(task: CandidateTask, process: Process) -> Gateway:
    gateway = Gateway(task, process.secret)
    gateway.route = router(task)
    gateway.observe = Traffic(task.recorder, MODEL_SESSION).record
    return gateway


async def _converse(task: CandidateTask, process: Process, gateway: Gateway) -> list[Json]:
    """Call the function for each turn until it fails, and return its results."""
    job, results = task.job, []
    messages, heard = list(job.messages), task.recorder
    # Where it gives its own account, that replaces the meter's, or tool calls would count twice.
    own = Recorder()
    own.activity = heard.activity
    open_conversation(own, job.conversation)
    for turn in [*job.turns, None]:
        order = {"prompt": as_prompt(messages), "data": job.data or {}}
        results.append(result := await _call(process, gateway, order))
        if "error" in result:
            break
        if not isinstance(answer := result["answer"], str):
            task.recorder = own
        messages, asked = [*messages, *new_messages(messages, answer)], messages
        messages += [{"role": "user", "content": turn}] if turn else []
        for recorder in (heard, own):
            record_answer(recorder, asked, answer)
            if turn:
                recorder.say("user", turn)
    return results


async def _call(process: Process, gateway: Gateway, order: Json) -> Json:
    """Return the function's result, or raise what ended it at the meter, such as the ceiling."""
    asked = asyncio.ensure_future(process.ask(order))
    try:
        either: list[asyncio.Future[Any]] = [asked, gateway.ending]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    finally:
        asked.cancel()
        await asyncio.wait([asked])
    if gateway.ending.done():
        raise gateway.ending.result()
    return asked.result()


def _note_reads(task: CandidateTask, results: list[Json]) -> None:
    job, root = task.job, Path(task.job.root)
    if (key := (LiveFiles, job.root)) not in task.host.shared:
        task.host.shared[key] = LiveFiles(root)
    files: LiveFiles = task.host.shared[key]
    noted = ((kind, _name(path, root)) for each in results for kind, path in each["probes"])
    probes = {f"{kind}:{name}": name for kind, name in noted if name not in job.setup.sources}
    task.reads.files = {probe: files.digest(probe) for probe in probes}
    keyed = (name for name in probes.values() if may_hold_credentials(name) or _CONFIG.search(name))
    if found := files.secrets(f"keys:{name}" for name in keyed):
        task.secrets += found
    task.reads.columns = column_digests(
        job.stored_data, (n for each in results for n in each["columns"])
    )


def _name(path: str, root: Path) -> str:
    """Return a path from the benchmark. A large file keeps its own, and goes by size and time."""
    is_large = os.path.isfile(path) and os.path.getsize(path) > _LARGEST_READ
    return path if is_large else Path(os.path.relpath(path, root)).as_posix()
