"""Carries out a verification on the host, so that a judge's worker needs no sandbox itself."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import perf_counter, time_ns

from openeval.core.benchmark.box_limits import VERIFICATION_DEFAULTS
from openeval.core.codec import Address
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.judging.run import JudgeJob
from openeval.core.judging.verification import (
    MAX_FILE_BYTES,
    CommandResult,
    Receipt,
    VerificationRequest,
)
from openeval.core.recording.unmasking import real_file
from openeval.core.recording.workspace import WORKSPACE, FileEntry, decode_tree, write_tree
from openeval.core.running.host import Host
from openeval.core.running.sandbox import (
    INPUTS,
    NOT_FOUND,
    Box,
    Log,
    OverLimit,
    SandboxError,
    has_program,
    offload,
    require_room,
)
from openeval.core.running.sandbox_choice import Isolation, isolation_of

MAX_LOG_BYTES = 1 << 20
_SMALL_BYTES = 64 << 10
_PLACES = re.compile(rf"(?<![\w./-])({WORKSPACE}|{INPUTS})(?![\w.-])")
_TABLE, _KILLED = "judge.verification", 137
_SHELLS = ("sh", "bash")
_MISSING = re.compile("Cannot find (module|package)|: (command )?not found|No such file|ENOENT")
_UNKNOWN_TO_SHELL = re.compile(r"([\w.+-]+): (?:command )?not found")


async def verify(
    request: VerificationRequest, job: JudgeJob, host: Host
) -> tuple[Receipt, dict[Address, bytes]]:
    """Run a judge's commands in a box, and return the receipt with the blobs that it names.

    The box gets the files with their secrets, so both are masked with the judge's outcome.
    """
    isolation = _isolation(job)
    sandbox = await offload(isolation.choose, host)
    spec = isolation.spec([argv[0] for argv in request.commands], inputs=request.files)
    buffer, logs = BlobBuffer(), (Log(MAX_LOG_BYTES), Log(MAX_LOG_BYTES))
    started_at, clock = time_ns() // 1000, _stopwatch()
    entries = await offload(_entries, request.snapshot, host)
    spec.check_input(entries, _TABLE)
    async with sandbox.open(spec) as box:
        unkept = []
        if entries:
            unkept = await offload(_restore, entries, job, host, box.folder)
            unkept += _unkept_packages(box.folder, request.cwd)
        await box.start()
        results, passed = await _run(box, request, *logs)
        await box.stop()
        # The judge's own tests may be what needs more, unless its author has said what is enough.
        if passed and passed.limit not in job.spec.verification:
            raise SandboxError(
                f"{passed} Set {passed.limit} under [{_TABLE}]. A verification that passes a "
                "limit set there is the judge's to score."
            )
        exit_code = results[-1].exit_code
        if exit_code and not passed:
            _check_unkept(unkept, logs[0].text + logs[1].text)
        wanted = () if exit_code is None else request.artifacts
        kept = {path: entry for path in wanted if (entry := _keep(box.folder, path, buffer))}
    receipt = Receipt(
        "timed_out" if exit_code is None else "completed",
        {"sandbox": sandbox.name, **box.origin, **({"limit": passed.limit} if passed else {})},
        started_at,
        clock(),
        results,
        exit_code,
        logs[0].text,
        logs[1].text,
        any(log.is_cut for log in logs),
        list(kept.values()),
        [path for path in request.artifacts if path not in kept],
    )
    return receipt, buffer.blobs


def _isolation(job: JudgeJob) -> Isolation:
    settings, root, hidden, own = job.isolation or ({"candidate": {"sandbox": "auto"}}, "/", (), {})
    isolation = isolation_of(settings, root, hidden, own, VERIFICATION_DEFAULTS)
    # The candidates' engine may be meant for one command's sandbox, and their check refuses it.
    return isolation if isolation.sandbox == "auto" else replace(isolation, engine=None)


def _entries(snapshot: Address | None, host: Host) -> list[FileEntry]:
    return decode_tree(host.read_blob(snapshot)) if snapshot else []


def _restore(entries: list[FileEntry], job: JudgeJob, host: Host, folder: Path) -> list[str]:
    """Write a snapshot's files, and return the names of those that were too large to keep."""
    # Small files are read together, since a query for each would take most of the time.
    small = host.read_blobs({e.sha256 for e in entries if e.sha256 and e.bytes <= _SMALL_BYTES})
    write_tree(
        entries,
        lambda at: small[at] if at in small else host.read_blob(at),
        folder,
        lambda entry: real_file(entry, host.read_blob, job.trees),
    )
    names = (os.path.basename(e.path) for e in entries if e.sha256 is None and e.symlink is None)
    return list(filter(None, names))


def _unkept_packages(folder: Path, cwd: str) -> Iterator[str]:
    """Yield the packages that the workspace declares, if its `node_modules` was left out."""
    place = folder.resolve() / cwd
    manifest = place / "package.json"
    is_plain = os.path.realpath(manifest) == str(manifest) and manifest.is_file()
    if is_plain and not os.path.lexists(place / "node_modules"):
        with suppress(ValueError, AttributeError, RecursionError):
            declared = json.loads(manifest.read_bytes())
            for table in ("dependencies", "devDependencies"):
                yield from declared.get(table, {}).keys()


def _check_unkept(names: list[str], said: str) -> None:
    """Raise `SandboxError` if a command missed a file that the store did not keep."""
    lines = "\n".join(filter(_MISSING.search, said.splitlines()))
    for name in names:
        if re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", lines):
            raise SandboxError(
                f"The verification needs '{name}', which is not among the stored files. They lack "
                "node_modules and the largest files: offer it in `readable`, or in the image."
            )


async def _run(
    box: Box, request: VerificationRequest, out: Log, err: Log
) -> tuple[list[CommandResult], OverLimit | None]:
    """Run the commands until one fails. Return their results, and the limit that was passed."""
    import asyncio

    deadline = asyncio.get_running_loop().time() + request.timeout_s
    places, results = {WORKSPACE: box.workspace, INPUTS: box.inputs}, list[CommandResult]()
    for argv in request.commands:
        located = [_PLACES.sub(lambda found: places[found[0]], word) for word in argv]
        code, clock = None, _stopwatch()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    code = await box.run(located, out.write, err.write, cwd=request.cwd)
        except OverLimit as passed:
            err.write(f"\n{passed}\n".encode())
            return [*results, CommandResult(argv, _KILLED, clock())], passed
        results.append(CommandResult(argv, code, clock()))
        if code == NOT_FOUND:
            await _check_programs(box, argv, err.text)
        if code != 0:
            require_room(box, out.text + err.text)
            break
    return results, None


async def _check_programs(box: Box, argv: list[str], errors: str) -> None:
    """Raise `SandboxError` if the box lacks a tool that the judge names, which must not score 0."""
    program = argv[0]
    is_candidates = "/" in program and (not program.startswith("/") or _PLACES.match(program))
    names = [] if is_candidates else [program]
    if os.path.basename(program) in _SHELLS and len(argv) > 2 and argv[1].endswith("c"):
        # Only what starts one of the script's own commands: the rest is the candidate's to mend.
        starts = re.findall(r"(?m)(?:^|[;&|(])\s*(?:\w+=\S*\s+)*([^\s;&|)]+)", argv[2])
        names += (name for name in _UNKNOWN_TO_SHELL.findall(errors) if name in starts)
    for name in names:
        if not await has_program(box, name):
            raise SandboxError(
                f"The verification's sandbox has no program '{name}'. Install it and list it in "
                "`programs` under [candidate], or add it to the image."
            )


def _keep(folder: Path, name: str, buffer: BlobBuffer) -> FileEntry | None:
    """Store an artifact, if it is a regular file with no link on the way to it."""
    path = folder.resolve() / name
    try:
        if os.path.realpath(path) != str(path) or not path.is_file():
            return None
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            return None
        return FileEntry(name, size, buffer.put(path.read_bytes()))
    except OSError:
        return None


def _stopwatch() -> Callable[[], float]:
    start = perf_counter()
    return lambda: round(1000 * (perf_counter() - start), 1)
