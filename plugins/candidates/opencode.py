"""The `opencode` agent: the real OpenCode, 1.x or 2.x, with its own session kept."""

import asyncio
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from pathlib import Path

from openeval import (
    AgentFailed,
    AgentInputs,
    CandidateJob,
    CandidateTask,
    InputError,
    Json,
    Message,
    Recorder,
    ToolCall,
)
from openeval.plugins._shared.programs import find_program
from openeval.plugins.candidates.opencode_config import (
    config_for,
    provider_entry,
    route_for,
    server_of,
    variant_of,
)
from openeval.plugins.candidates.traffic import Traffic
from openeval.plugins.candidates.workplace import (
    SandboxedAgent,
    Workplace,
    access_of,
    isolation_for,
    open_workplace,
)
from openeval.unstable import Activity, Host, Log, SandboxError, dumps

_INSTALL = (
    "Install it with `npm install --global @opencode/cli`, or name it as `program` under "
    "[candidate.options]."
)
_OFFLINE = {"npm_config_offline": "true"} | {
    f"OPENCODE_DISABLE_{what}": "1"
    for what in ("AUTOUPDATE", "MODELS_FETCH", "FREE_MODELS", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
}
_SESSION = re.compile(r'"sessionID": ?"(\w+)"')
# Through a file, since OpenCode exits before a long export has left through a pipe.
_EXPORT = 'cd && "$@" >export.json && cat export.json'
_PATIENCE_S, _LOG_BYTES, _EXPORT_BYTES, _MOST_SESSIONS = 120, 8000, 256 << 20, 100


class OpenCode(SandboxedAgent):
    """Runs OpenCode 1.x or 2.x in a sandbox, and keeps its export of the session as the native
    record.

    `opencode` and `rg` are found on the `PATH`, or in the image. It can use only the model under
    test. Of `candidate.providers` it gets that model's entry, whose `baseURL`, `apiKey`, `headers`
    and `cost` are applied on the host. Of a model's `settings`, `thinking`, `extra_body`,
    `max_tokens` and the sampling ones apply, and any other is refused. A provider that needs
    OpenCode's own sign-in cannot be metered.
    """

    name = "opencode"
    takes = ("turns",)
    has_checkpoints = True

    def providers(self, described: Mapping[str, Json]) -> Mapping[str, Json]:
        return {name: table for name, entry in described.items() if (table := server_of(entry))}

    def inputs(self, model: str, settings: Mapping[str, Json], root: Path) -> AgentInputs:
        options = dict(settings["candidate"].get("options", {}))
        if options.keys() - {"program"} or not isinstance(options.get("program", ""), str):
            raise InputError("The only option of the opencode agent is `program`, a path.")
        entry = provider_entry(model, settings)
        return AgentInputs(
            options | ({"provider": entry} if entry else {}), access=access_of(settings)
        )

    def check(self, job: CandidateJob, host: Host) -> None:
        route_for(job, host)
        sandbox = isolation_for(job).choose(host)
        if not sandbox.has_images and not find_program(_program(job)):
            raise InputError(f"OpenCode was not found as '{_program(job)}'. {_INSTALL}")

    async def run(self, task: CandidateTask) -> None:
        # OpenCode searches with ripgrep, which it cannot download from inside a box.
        async with open_workplace(task, [_program(task.job), "rg"]) as place:
            session = _Session(task, place)
            with task.untimed():
                await session.set_up()
            try:
                code = await session.work()
            finally:
                if not task.is_abandoned:
                    with task.untimed():
                        await session.record()
        if code or session.error:
            said = session.error or session.errors.text.strip() or session.events.text[-1000:]
            if not task.recorder.activity.requests["started"]:
                raise SandboxError(f"OpenCode failed before it asked its model. It said: {said}")
            raise place.gateway.setback or AgentFailed(
                f"OpenCode ended with code {code}. It said: {said}"
            )


def _program(job: CandidateJob) -> str:
    name: str = job.setup.options.get("program", "opencode")
    return os.path.join(job.root, os.path.expanduser(name)) if "/" in name else name


class _Session:
    def __init__(self, task: CandidateTask, place: Workplace) -> None:
        self._task, self._place, self._program = task, place, _program(task.job)
        self._overheard = Recorder()
        self._traffic = Traffic(self._overheard, None)
        self.events, self.errors = Log(_LOG_BYTES), Log(_LOG_BYTES)
        self.error: str | None = None
        self._turns_left, self._items_offered = len(task.job.turns), 0

    async def set_up(self) -> None:
        task, place = self._task, self._place
        if not await place.connect():
            raise SandboxError("For OpenCode to reach its model, the image needs `python3`.")
        route = route_for(task.job, task.host)
        place.gateway.route = lambda name, api: route
        place.gateway.observe = self._observe
        config = json.dumps(config_for(task.job, place.gateway.url))
        self._env = _OFFLINE | {"HOME": place.box.home, "OPENCODE_CONFIG_CONTENT": config}
        key = ("opencode", self._program, place.box.origin.get("image_id"))
        if key not in task.host.shared:
            said = await self._ask([self._program, "--version"])
            if not (found := re.search(r"\d+\.\d+\S*", said or "")):
                raise SandboxError(f"OpenCode does not run: {self.errors.text.strip()}\n{_INSTALL}")
            task.host.shared[key] = found[0]
        version = task.recorder.origin["opencode"] = task.host.shared[key]
        self._is_first = version.startswith("1.")

    def _observe(self, api: str, request: Json, documents: list[Json]) -> None:
        """Record an exchange, and offer a checkpoint.

        Its own session can be read only once it has ended, so checkpoints are of its traffic.
        """
        self._traffic.record(api, request, documents)
        if self._task.job.checks is None:
            return
        # OpenCode's own instructions name the model, and are not in a finished recording.
        items = [
            e for e in self._overheard.items if not isinstance(e, Message) or e.role != "system"
        ]
        last = items[-1] if items else None
        if isinstance(last, ToolCall):
            # The newest calls have not run, and after a stop its session might not hold them.
            while items and not (isinstance(e := items[-1], ToolCall) and e.status != "called"):
                items.pop()
        elif not (self._turns_left or (isinstance(last, Message) and last.session_id)):
            return  # This answer ends the run.
        if len(items) > self._items_offered:
            steps = copy(self._overheard)
            steps.items, self._items_offered = items, len(items)
            self._task.checkpoint(steps)

    async def work(self) -> int:
        job, variant = self._task.job, variant_of(self._task.job)
        model = job.setup.model.partition("#")[0]
        # With a title given, OpenCode does not pay the model for one.
        argv = [self._program, "run", "--format=json", "--auto", "--title=eval"]
        if self._is_first:
            argv += [f"--model={model}", *([f"--variant={variant}"] if variant else [])]
        else:
            argv += [
                "--standalone",
                f"--model={model}#{variant}" if variant else f"--model={model}",
            ]
        code = await self._send(argv, job.prompt)
        for turn in job.turns:
            if code or not (session := _SESSION.search(self.events.text)):
                return code or 1
            self._turns_left -= 1
            code = await self._send([*argv, f"--session={session[1]}"], turn)
        return code

    async def _send(self, argv: list[str], text: str) -> int:
        stdin = text.encode("utf-8", "replace")
        return await self._place.run(argv, self.events.write, self.errors.write, self._env, stdin)

    async def record(self) -> None:
        """Record the run from OpenCode's session, which it can export even after it was killed."""
        task, recorder = self._task, self._task.recorder
        await self._place.stop()
        self._place.gateway.route = None
        # The meter's figures stand: it saw every request, and the agent cannot edit it.
        metered, recorder.activity = recorder.activity, Activity()
        exports = await self._record_sessions()
        told, recorder.activity = recorder.activity, metered
        metered.sessions, metered.compactions = told.sessions, told.compactions
        if exports:
            root, *subagents = exports
            task.native = dumps(root | ({"subagents": subagents} if subagents else {}))
        else:
            task.recorder = overheard = self._overheard
            overheard.activity, overheard.origin = metered, recorder.origin
            overheard.workspace = recorder.workspace
            overheard.gap("OpenCode left no session. This is its traffic with the model.")

    async def _record_sessions(self) -> list[Json]:
        """The root session, then each subagent's. Returns their exports."""
        from openeval.plugins._shared.opencode_session import record_session

        recorder = self._task.recorder
        exports: list[Json] = []
        waiting = _SESSION.findall(self.events.text)[:1]
        for number, session in enumerate(waiting):
            is_root = number == 0
            if number == _MOST_SESSIONS:
                recorder.gap(f"Only the first {_MOST_SESSIONS} sessions of OpenCode were kept.")
                break
            try:
                export = json.loads(await self._export(session) or "")
                outcome = record_session(recorder, export, None if is_root else session)
            except (ValueError, LookupError, TypeError, AttributeError):
                recorder.gap("A session of OpenCode could not be read.")
                continue
            exports.append(export)
            waiting += [each for each in dict.fromkeys(outcome.children) if each not in waiting]
            if is_root:
                self.error = outcome.error
        return exports

    async def _export(self, session: str) -> str | None:
        command = ["export"] if self._is_first else ["session", "export", "--standalone"]
        return await self._ask(["sh", "-c", _EXPORT, "sh", self._program, *command, session])

    async def _ask(self, argv: list[str]) -> str | None:
        """What one of our own commands prints, or None if it fails."""
        said = Log(_EXPORT_BYTES)
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_S):
                code = await self._place.box.run(argv, said.write, self.errors.write, env=self._env)
                return None if code else said.text
        return None
