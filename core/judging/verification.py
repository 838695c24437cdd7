"""`ctx.verification`: commands on a recording's files, in a fresh sandbox, with receipts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from time import monotonic
from typing import Literal, TypeAlias

from openeval.core.codec import Address, Json, encode_text
from openeval.core.errors import InputError
from openeval.core.recording.workspace import FileEntry, FilePath, Workspace, entry_path, file_text

MAX_FILE_BYTES = 32 << 20
_TIME_TO_ANSWER_S = 2


@dataclass(frozen=True)
class VerificationRequest:
    """The checked arguments of `Verification.run`, for a sandbox to carry out."""

    commands: list[list[str]]
    snapshot: Address | None
    cwd: str
    files: dict[str, bytes]
    artifacts: list[str]
    timeout_s: float


@dataclass(frozen=True)
class CommandResult:
    """How one command of a verification ended."""

    argv: list[str]
    exit_code: int | None
    """None if it was stopped at the deadline."""
    elapsed_ms: float


@dataclass(frozen=True)
class Receipt:
    """What one verification did. A score cites it as `{"kind": "verification", "id": id}`."""

    state: Literal["completed", "timed_out"]
    """`completed` whatever the exit code."""
    environment: dict[str, str]
    started_at: int
    elapsed_ms: float
    commands: list[CommandResult]
    exit_code: int | None
    stdout: str
    stderr: str
    logs_truncated: bool = False
    artifacts: list[FileEntry] = field(default_factory=list)
    missing_artifacts: list[str] = field(default_factory=list)
    id: str = ""
    revision: str | None = None


Verify: TypeAlias = Callable[[VerificationRequest], tuple[Receipt, dict[Address, bytes]]]
"""Carries out a request. The blobs are those of its artifacts."""


class Verification:
    """Runs a judge's commands on the candidate's files, each time in a fresh sandbox."""

    def __init__(self, workspace: Workspace, verify: Verify | None, deadline: float) -> None:
        self._workspace, self._verify = workspace, verify
        self._deadline, self._numbers = deadline - _TIME_TO_ANSWER_S, count(1)
        self.receipts: dict[str, Receipt] = {}
        self.blobs: dict[Address, bytes] = {}

    def run(
        self,
        commands: Sequence[Sequence[str]],
        *,
        revision: str | None = "final",
        cwd: FilePath = "",
        files: Mapping[str, str | bytes] | None = None,
        artifacts: Sequence[FilePath] = (),
        timeout_s: float = 120,
    ) -> Receipt:
        """Run `commands` in order, with no shell, until one fails, and return the receipt.

        Each is a list of words, run in `cwd` of a copy of the workspace at `revision`, or of an
        empty one for None. `files` appear read-only in /verification. `artifacts` are workspace
        files to keep afterwards. The judge's own time limit may shorten `timeout_s`.

        A command that fails or times out shows in the receipt. Raises `InputError` for a bad
        argument, or where no verification can run.
        """
        if self._verify is None:
            raise InputError("A verification cannot run here.")
        if not commands or not all(map(_is_argv, commands)):
            raise InputError(
                'Give `commands` as lists of words, such as [["python3", "-m", "unittest"]].'
            )
        if isinstance(artifacts, str) or not timeout_s > 0:
            raise InputError("Give `artifacts` as a list of paths, and `timeout_s` above 0.")
        given = {
            _inside(name): encode_text(data) if isinstance(data, str) else data
            for name, data in (files or {}).items()
        }
        if sum(map(len, given.values())) > MAX_FILE_BYTES:
            raise InputError(f"`files` can hold at most {MAX_FILE_BYTES >> 20} MiB.")
        receipt, blobs = self._verify(
            VerificationRequest(
                [list(argv) for argv in commands],
                None if revision is None else self._workspace.address(revision),
                _inside(cwd),
                given,
                list(map(_inside, artifacts)),
                min(timeout_s, max(self._deadline - monotonic(), 1)),
            )
        )
        receipt = replace(receipt, id=f"v{next(self._numbers)}", revision=revision)
        self.receipts[receipt.id] = receipt
        self.blobs.update(blobs)
        return receipt

    def read(self, result: Receipt | str, path: str) -> bytes:
        """Return the bytes of an artifact, `stdout` or `stderr`, given a receipt or its id.

        Raises `InputError` for an unknown id, and `FileNotFoundError` for an artifact not kept.
        """
        receipt = self.receipts.get(result) if isinstance(result, str) else result
        if receipt is None:
            raise InputError(f"This judgment ran no verification '{result}'.")
        if path in ("stdout", "stderr"):
            return encode_text(getattr(receipt, path))
        for artifact in receipt.artifacts:
            if artifact.path == entry_path(path) and artifact.sha256:
                return self.blobs[artifact.sha256]
        raise FileNotFoundError(f"The verification '{receipt.id}' kept no artifact '{path}'.")

    def text(self, result: Receipt | str, path: str) -> str:
        """Return what `read` does as UTF-8 text, with bad bytes replaced."""
        return file_text(self.read(result, path))

    def stored(self) -> list[Json]:
        """Return the receipts as a judge run keeps them."""
        return [asdict(receipt) for receipt in self.receipts.values()]


def _is_argv(argv: object) -> bool:
    return isinstance(argv, list | tuple) and bool(argv) and all(isinstance(w, str) for w in argv)


def _inside(path: FilePath) -> str:
    normal = entry_path(path)
    if normal.startswith("/") or ".." in normal.split("/") or "\\" in normal:
        raise InputError(f"'{path}' must be a relative path with forward slashes and without '..'.")
    return normal
