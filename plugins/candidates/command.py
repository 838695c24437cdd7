"""The `command` agent: any program, with the prompt on stdin and the answer on stdout."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from openeval import (
    AgentFailed,
    AgentInputs,
    CandidateJob,
    CandidateTask,
    InputError,
    Json,
    Usage,
)
from openeval.plugins._shared.programs import find_program
from openeval.plugins.candidates.command_faults import check_setup
from openeval.plugins.candidates.command_sources import BENCHMARK, sources_of
from openeval.plugins.candidates.gateway.routes import held_keys, router, server_behind
from openeval.plugins.candidates.gateway.server import NO_KEY, meter_variables
from openeval.plugins.candidates.own_tables import own_table
from openeval.plugins.candidates.traffic import MODEL_SESSION, Traffic
from openeval.plugins.candidates.workplace import (
    SandboxedAgent,
    Workplace,
    access_of,
    isolation_for,
    open_workplace,
)
from openeval.unstable import (
    ANY_SECRET,
    Argv,
    Host,
    Log,
    Table,
    Variable,
    address_of,
    decode_tree,
    is_secret,
    offload,
    without_secrets,
)

_ANSWER_BYTES, _ERROR_BYTES = 8 << 20, 64 << 10


class CommandTable(Table):
    """`[commands.NAME]`: the program that runs as the model `command/NAME`."""

    argv: Argv
    """The program and its arguments, where `{benchmark}` stands for the benchmark's folder. It
    starts in the workspace, and brings its installation, such as its virtual environment.
    """
    sources: list[str] | None = None
    """Globs of more files that belong to the agent. Scripts that `argv` names always do, with the
    Python that they import from beside them or from an editable install. Cases, judges, results and
    settings never do, and a hidden file does only if it is spelled out.
    """
    env: list[Variable] | None = None
    """Variables to pass in, which must be set. A changed value reruns the agent, unless it is a
    secret.
    """
    provider: str | None = None
    """The provider of the models that it asks for. Its address or `revision` is in the fingerprint.
    """
    sandbox: str | None = None
    """Overrides `[candidate] sandbox`."""
    stdin: Literal["prompt", "messages"] | None = None
    """"messages" gives it a JSON list of chat messages in place of the prompt, as a conversation
    needs. It is then started once for each turn, in the same workspace.
    """


class Command(SandboxedAgent):
    """Runs the program of `[commands.NAME]` in a sandbox, with the prompt on stdin.

    Its stdout is the answer. `OPENAI_BASE_URL` and `ANTHROPIC_BASE_URL` lead to the host's meter,
    which serves Chat Completions, Responses, Embeddings and Messages, streamed or not. Requests are
    passed on as they were written, and each conversation is a session: `model`, `model-2` and so
    on. Without `provider`, a model's name goes to the first of these:

    - the provider that it starts with, as in `local/small`, if `[providers]` has it;
    - the provider that the benchmark lists it under;
    - OpenAI or Anthropic, if it is set up, or if its key is set and the model is on its price list;
    - the benchmark's only server with a `base_url`, or else OpenAI or Anthropic.

    The exit code and stderr tell whether it lacked a program, a library or a file of the host. Such
    a run has `failed`, and is unresolved.
    """

    name = "command"
    uses_model = False
    serves_models = calls_models = True
    uses_options = False
    takes = ("system", "history", "turns")

    def tables(self) -> Mapping[str, type]:
        return {"commands": CommandTable}

    def key_variables(self, settings: Mapping[str, Json]) -> list[str]:
        # Those of unlisted commands too, since a revert can bring one back.
        names = (name for each in settings["commands"].values() for name in each.get("env", ()))
        return [name for name in names if is_secret(name, os.environ.get(name))]

    def inputs(self, model: str, settings: Mapping[str, Json], root: Path) -> AgentInputs:
        command = own_table("command", model, settings)
        options = {name: command[name] for name in ("argv", "provider") if name in command}
        options |= {"stdin": "messages"} if command.get("stdin") == "messages" else {}
        passed = {name: os.environ[name] for name in command.get("env", ()) if name in os.environ}
        keys = {each.get("api_key_env") for each in settings["providers"].values()}
        public = {
            name: without_secrets(name, value)
            for name, value in passed.items()
            if name not in keys and not is_secret(name, value)
        }
        digests = {name: address_of(os.fsencode(value)) for name, value in public.items()}
        # Those that are named like secrets, or hold one, go apart. Stored results may lack them.
        plain = {name for name in public if public[name] == passed[name] and not is_secret(name)}
        settled = {name: digests[name] if name in plain else ANY_SECRET for name in passed}
        return AgentInputs(
            options | ({"env": settled} if settled else {}),
            sources_of(command, settings, root),
            server_behind(command.get("provider"), settings["providers"]),
            access_of(settings),
            {name: digest for name, digest in digests.items() if name not in plain},
        )

    def check(self, job: CandidateJob, host: Host) -> None:
        _check_stdin(job)
        sandbox, written = isolation_for(job).choose(host), job.setup.options["argv"]
        trees = (decode_tree(host.read_blob(each)) for each in job.environment.trees.values())
        in_workspace = {entry.path for tree in trees for entry in tree}
        for word in written:
            if os.path.normpath(word) not in in_workspace and _is_script(job.root, word):
                raise InputError(
                    f"{job.setup.model} starts in the workspace, where '{word}' is not. "
                    f'Write "{BENCHMARK}/{word}".'
                )
        program = written[0].replace(BENCHMARK, job.root)
        is_hosts = not sandbox.has_images and ("/" not in program or os.path.isabs(program))
        if is_hosts and not find_program(program) and program not in _source_paths(job):
            raise InputError(f"{job.setup.model} needs the program '{program}', which is missing.")
        given = {*os.environ, *held_keys(job), *meter_variables("")}
        for name in own_table("command", job.setup.model, job.settings).get("env", ()):
            if name not in given:
                raise InputError(
                    f"{job.setup.model} needs the variable {name}. Set it, if only to nothing, or "
                    "take it out of `env`."
                )

    async def run(self, task: CandidateTask) -> None:
        job, recorder = task.job, task.recorder
        argv = [word.replace(BENCHMARK, job.root) for word in job.setup.options["argv"]]
        with task.untimed():
            sources = await offload(_sources, job, task.host)
        _check_stdin(job)
        task.open_conversation()
        messages, turns = list(job.messages), list(job.turns)
        async with open_workplace(task, argv[:1], sources=sources) as place:
            # In sessions apart, so that the answer is what the program prints.
            traffic = Traffic(recorder, MODEL_SESSION)
            env = await _offer_meter(task, place, traffic)
            while True:
                code, answer, errors = await _ask(task, place, argv, env, messages)
                task.is_cut = traffic.is_cut(answer.text)
                if code or not turns:
                    break
                recorder.say("user", turn := turns.pop(0))
                messages.append({"role": "assistant", "content": answer.text.rstrip("\r\n")})
                messages.append({"role": "user", "content": turn})
            if code:
                recorder.say("system", f"The program exited with code {code}.")
            with task.untimed():
                has_asked = bool(recorder.activity.requests["started"])
                await check_setup(
                    place.box, argv, sources, job.hidden, code, errors.text, has_asked
                )
        if code:
            said = f"It exited with code {code}. {errors.text.strip()[-1000:]}".strip()
            raise place.gateway.setback or AgentFailed(said)


async def _ask(
    task: CandidateTask, place: Workplace, argv: list[str], env: dict[str, str], messages: Json
) -> tuple[int, Log, Log]:
    """Run the program once, record what it prints, and return its exit code, stdout and stderr."""
    job, recorder = task.job, task.recorder
    answer, errors = Log(_ANSWER_BYTES), Log(_ERROR_BYTES)
    given = json.dumps(messages) if "stdin" in job.setup.options else job.prompt
    try:
        stdin = given.encode("utf-8", "replace")
        return await place.run(argv, answer.write, errors.write, env, stdin), answer, errors
    finally:
        if errors.text.strip():
            recorder.say("system", f"The program's stderr:\n{errors.text}")
        recorder.say("assistant", answer.text.rstrip("\r\n"))
        if answer.is_cut:
            recorder.gap("The middle of a very long answer was left out.")
        is_sealed = place.isolates and not place.gateway.allowed
        if is_sealed and not recorder.activity.requests["started"]:
            recorder.activity.usage.append(Usage(cost_usd=0))


def _check_stdin(job: CandidateJob) -> None:
    if job.parts and "stdin" not in job.setup.options:
        raise InputError(
            f"{job.slot.eval} has a system message, a conversation or turns, and {job.setup.model} "
            'reads only a prompt. Set stdin = "messages" in its table to give it a JSON list of '
            "chat messages. A blank system.md switches off one above it."
        )


def _is_script(root: str, word: str) -> bool:
    """Whether a word is a relative path that would have worked from the benchmark's folder."""
    is_path = not os.path.isabs(word) and (word.endswith((".py", ".js", ".sh")) or "/" in word)
    return is_path and os.path.isfile(os.path.join(root, word))


def _source_paths(job: CandidateJob) -> dict[str, str]:
    sources = job.setup.sources.items()
    paths = {os.path.normpath(os.path.join(job.root, name)): at for name, at in sources}
    hidden = set(map(Path, job.hidden))
    return {p: at for p, at in paths.items() if hidden.isdisjoint([Path(p), *Path(p).parents])}


def _sources(job: CandidateJob, host: Host) -> dict[str, bytes]:
    return {path: host.read_blob(address) for path, address in _source_paths(job).items()}


async def _offer_meter(task: CandidateTask, place: Workplace, traffic: Traffic) -> dict[str, str]:
    """Returns all the command's variables. A provider's key is never among them."""
    job, recorder, gateway = task.job, task.recorder, place.gateway

    def observe(api: str, request: Json, documents: list[Json]) -> None:
        place.spend(traffic.record(api, request, documents))

    names = own_table("command", job.setup.model, job.settings).get("env", ())
    env = {"PYTHONUNBUFFERED": "1"} | {n: os.environ[n] for n in names if n in os.environ}
    env |= dict.fromkeys(held_keys(job), NO_KEY)
    gateway.route, gateway.observe = router(task), observe
    with task.untimed():
        if not await place.connect():
            recorder.gap("The image has no python3, so no model was offered to the program.")
            return env
    return env | meter_variables(gateway.url)
