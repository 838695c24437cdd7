"""The `tools` agent: any model, with a shell and tools to read and write files."""

import asyncio
from collections.abc import Sequence
from itertools import takewhile

from openeval import (
    AgentFailed,
    CandidateTask,
    ContextOverflow,
    Json,
    Reply,
    ToolCall,
    ToolSpec,
    Turn,
)
from openeval.plugins.candidates.workplace import SandboxedAgent, Workplace, open_workplace
from openeval.unstable import Log, Tool, ToolError, tool_loop

_SYSTEM = (
    "You work on your own in the folder {workspace}, with tools to run commands and to read and "
    "write files. When you have finished, reply without calling a tool."
)
_SHOWN_BYTES, _COMMAND_S, _LINES = 30_000, 300, 1000

# Files are read and written by commands in the box, so no path or link can lead the host astray.
_SHELL = 'exec 2>&1; script=$(cat); exec "$(command -v bash || echo sh)" -c "$script" </dev/null'
_READ = 'test -d "$0" && exec ls -Ap -- "$0"; exec sed -n "$1" <"$0"'
_WRITE = 'mkdir -p -- "$(dirname -- "$0")" && cat >"$0"'


def _spec(name: str, description: str, texts: list[str], numbers: dict[str, str]) -> ToolSpec:
    properties = {each: {"type": "string"} for each in texts}
    properties |= {each: {"type": "integer", "description": text} for each, text in numbers.items()}
    return ToolSpec(
        name, description, {"type": "object", "properties": properties, "required": texts}
    )


SHELL = _spec(
    "shell",
    "Run a shell command in the workspace. Files and background processes last between calls; "
    "the current folder and variables do not.",
    ["command"],
    {"timeout_s": f"Default: {_COMMAND_S}."},
)
READ = _spec(
    "read",
    "Read a text file, or list a folder.",
    ["path"],
    {"offset": "The first line, from 1.", "limit": f"How many lines. Default: {_LINES}."},
)
WRITE = _spec("write", "Create or replace a text file.", ["path", "content"], {})


class Tools(SandboxedAgent):
    """Gives the model the tools `shell`, `read` and `write`, in a sandbox."""

    name = "tools"
    takes = ("system", "history", "turns")
    has_checkpoints = True

    async def run(self, task: CandidateTask) -> None:
        recorder = task.recorder
        async with open_workplace(task) as place:
            hands, model = _Hands(place, task), _Stepping(task)
            tools = [Tool(SHELL, hands.shell), Tool(READ, hands.read), Tool(WRITE, hands.write)]
            opening = task.open_conversation(_SYSTEM.format(workspace=place.box.workspace))
            try:
                await tool_loop(model, opening, tools, recorder=recorder, follow_ups=task.job.turns)
            except ContextOverflow as error:
                if not recorder.activity.requests["succeeded"]:
                    raise
                raise AgentFailed(f"The work outgrew the model's context. {error}") from None


class _Stepping:
    """The model under test, with a checkpoint between its steps."""

    def __init__(self, task: CandidateTask) -> None:
        self._task = task

    async def request(
        self, turns: Sequence[Turn], tools: Sequence[ToolSpec] = (), must_call: bool = False
    ) -> Reply:
        if self._task.recorder.activity.requests["succeeded"]:
            self._task.checkpoint()
        return await self._task.model.request(turns, tools, must_call)


class _Hands:
    def __init__(self, place: Workplace, task: CandidateTask) -> None:
        self._place, self._task, self._recorder = place, task, task.recorder

    async def shell(self, arguments: dict[str, Json]) -> str:
        seconds = _number(arguments, "timeout_s", _COMMAND_S)
        code, output = await self._run(_SHELL, [], _text(arguments, "command"), seconds)
        # The tool has worked, even where the command has not.
        return f"{output}\n[exit code {code}]".lstrip("\n") if code else output or "[no output]"

    async def read(self, arguments: dict[str, Json]) -> str:
        first, count = _number(arguments, "offset", 1), _number(arguments, "limit", _LINES)
        after = first + count
        script = f"{after}{{\ns/.*/[more follows from line {after}]/p\nq\n}}\n{first},$p"
        code, output = await self._run(_READ, [_path(arguments), script])
        if code:
            raise ToolError(output.strip())
        return output or "[empty]"

    async def write(self, arguments: dict[str, Json]) -> str:
        path = _path(arguments)
        code, output = await self._run(_WRITE, [path], _text(arguments, "content"))
        if code:
            raise ToolError(output.strip())
        return f"Wrote {path}."

    async def _run(
        self, script: str, words: list[str], stdin: str = "", seconds: int = _COMMAND_S
    ) -> tuple[int, str]:
        log, given = Log(_SHOWN_BYTES), stdin.encode("utf-8", "replace")
        argv = ["sh", "-c", script, *words]
        step = takewhile(lambda each: isinstance(each, ToolCall), reversed(self._recorder.items))
        if any(isinstance(call, ToolCall) and call.status != "called" for call in step):
            self._task.checkpoint()  # An earlier call of this step has ended.
        try:
            async with asyncio.timeout(seconds):
                return await self._place.run(argv, log.write, log.write, stdin=given), log.text
        except TimeoutError:
            ending = f"Stopped after {seconds} s, with every background process."
            raise ToolError(f"{ending}\n{log.text}".strip()) from None
        except BaseException:  # A limit ends the run. The output so far is still evidence.
            calls = (each for each in self._recorder.items if isinstance(each, ToolCall))
            next(each for each in calls if each.status == "called").content = log.text
            raise


def _text(arguments: dict[str, Json], name: str) -> str:
    if not isinstance(text := arguments.get(name), str):
        raise ToolError(f"Give '{name}' as text.")
    return text


def _path(arguments: dict[str, Json]) -> str:
    if not (path := _text(arguments, "path")) or not path.isprintable():
        raise ToolError("Give 'path' as the name of a file.")
    return path


def _number(arguments: dict[str, Json], name: str, default: int) -> int:
    number = arguments.get(name) or default
    if not isinstance(number, int | float) or not 1 <= number < 10**9:
        raise ToolError(f"Give '{name}' as a whole number from 1.")
    return int(number)
