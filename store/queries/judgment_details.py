"""What a judgment left behind, made readable for both the terminal and the viewer."""

import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from openeval.core.benchmark.definition import INLINE_CHARS
from openeval.core.codec import Address, Json
from openeval.core.judging.checks import CUT_OFF
from openeval.core.judging.llm.evidence_tool import EvidenceTool
from openeval.core.recording.evidence import Evidence
from openeval.core.recording.model import Recording
from openeval.core.recording.workspace import file_text
from openeval.core.reporting.views import EvalRunView, JudgeRunView
from openeval.core.text import as_text
from openeval.store.ledger.reader import Reader

_RECORDING = re.compile(r"\[recording ([0-9a-f]{64})(?:, (whole|in pages))?\]")
_ROOM = {"whole": sys.maxsize, "in pages": 0, None: INLINE_CHARS}
"""The first release did not note how a recording was read, so the default is assumed."""


class Command(NamedTuple):
    """One command of a verification, as a shell would take it."""

    line: str
    exit_code: int | None
    elapsed_ms: float | None

    @property
    def ending(self) -> str:
        """How it ended, in words."""
        return "stopped" if self.exit_code is None else f"exit code {self.exit_code}"


class Artifact(NamedTuple):
    """A file that a verification left. `address` is None unless the store holds it."""

    path: str
    size: int | None
    address: Address | None

    def text(self, reader: Reader) -> str | None:
        """Return its content, unless that is binary or is not stored."""
        data = reader.blob(self.address) if self.address else None
        return None if data is None or b"\0" in data else file_text(data)


@dataclass(frozen=True)
class ReceiptView:
    """What one verification did, whether it was run here or migrated."""

    id: str
    state: str
    failed: bool
    started_at: int | None
    elapsed_ms: float | None
    commands: list[Command]
    outputs: dict[str, str]
    """`stdout` and `stderr`, where they hold anything."""
    artifacts: list[Artifact]
    facts: dict[str, str]
    """All else that it says, such as its sandbox and the artifacts that were missing."""


def receipts(reader: Reader, judgment: JudgeRunView) -> list[ReceiptView]:
    """List a judgment's verifications, in the order in which they ran."""
    if not judgment.verifications:
        return []
    files = reader.judge_runs([judgment.id])[judgment.id].files
    return [_receipt(reader, dict(each), files) for each in judgment.verifications]


def _receipt(reader: Reader, rest: dict[str, Json], files: Address | None) -> ReceiptView:
    """Read one receipt. A migrated one names its logs and artifacts among the `files`."""
    kept: dict[str, Address] = reader.json(files) if files else {}

    def artifact(entry: Json) -> Artifact:
        is_held = not files or entry.get("sha256") in kept.values()
        return Artifact(entry["path"], entry.get("bytes"), entry.get("sha256") if is_held else None)

    outputs = {name: as_text(rest.pop(name, None) or "") for name in ("stdout", "stderr")}
    return ReceiptView(
        id=str(rest.pop("id", "")),
        state=str(rest.pop("state", "completed")),
        failed=rest.pop("exit_code", None) != 0,
        started_at=rest.pop("started_at", None),
        elapsed_ms=rest.pop("elapsed_ms", None),
        commands=[
            Command(shlex.join(c.get("argv", ())), c.get("exit_code"), c.get("elapsed_ms"))
            for c in rest.pop("commands", ())
        ],
        outputs={
            name: reader.text(kept.get(text.replace("\\", "/"))) or text
            for name, text in outputs.items()
            if text
        },
        artifacts=list(map(artifact, rest.pop("artifacts", None) or ())),
        facts={name.replace("_", " "): text for name, text in _leaves(rest) if text != "false"},
    )


def transcript(reader: Reader, run: EvalRunView, judgment: JudgeRunView) -> Iterator[Json]:
    """Yield a judge's turns with the recording written out, where the store has only its name."""
    for turn in judgment.transcript:
        if turn["role"] == "user" and (named := _RECORDING.match(turn.get("text", ""))):
            opening = _opening(reader, run, named[1], _ROOM[named[2]])
            turn = turn | {"text": opening + turn["text"][named.end() :], "is_redrawn": True}
        yield turn


def _opening(reader: Reader, run: EvalRunView, address: Address, room: int) -> str:
    record, is_checkpoint = reader.eval_runs([run.id])[run.id], address != run.recording
    recording = Recording.decode(reader.blob(address))
    if record.is_cut_off and not is_checkpoint:
        recording.gaps.append(CUT_OFF)
    evidence = Evidence(recording, address, reader.blob)
    tool = EvidenceTool(evidence, "completed" if is_checkpoint else record.state)
    return tool.whole(room) or tool.summary()


def settings(reader: Reader, judgment: JudgeRunView) -> dict[str, str]:
    """Return all that a judgment was made with beside its frozen files, by dotted name."""
    record = reader.judge_runs([judgment.id])[judgment.id]
    spec = reader.json(record.spec) if record.spec else {}
    frozen = ("files", "entry", "shared_inputs")
    inputs = {name: value for name, value in spec.items() if name not in frozen}
    for name, address in (("case", record.data), ("read", record.reads)):
        inputs[name] = reader.json(address) if address else None
    return dict(_leaves(inputs))


def failure_behind(reader: Reader, run: EvalRunView, criterion: str) -> JudgeRunView | None:
    """Return the failed judgment that left a criterion without a score, if one did.

    Only each judge's last attempt counts, and one that names its criteria must name this one.
    """
    tried = (each for each in run.judgments if each.purpose == "score")
    last = {each.judge: each for each in tried if each.state != "undecided"}
    unsure = None
    for judgment in last.values():
        if judgment.state != "completed":
            declared = reader.json(judgment.spec).get("criteria") if judgment.spec else None
            if criterion in (declared or ()):
                return judgment
            unsure = judgment if declared is None else unsure
    return unsure


def _leaves(value: Json, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and all(isinstance(each, str) for each in value):
        yield from _leaves(", ".join(value), path)
    elif value not in (None, ""):
        yield path, as_text(value)
