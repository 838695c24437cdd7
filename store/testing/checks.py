"""What the contract checks share."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from openeval.core.errors import OpenEvalError
from openeval.core.recording.file_trees import files_under
from openeval.store.results import Results


class ContractError(AssertionError):
    """A plugin does something that would harm its users."""


def require(holds: object, otherwise: str) -> None:
    """Raise `ContractError` with the message `otherwise` unless the condition holds."""
    if not holds:
        raise ContractError(otherwise)


@contextmanager
def must_work(doing: str) -> Iterator[None]:
    """Turn any error into a `ContractError`, chained so that the plugin's traceback shows."""
    try:
        yield
    except ContractError:
        raise
    except Exception as error:
        cause = error if isinstance(error, OpenEvalError) else repr(error)
        raise ContractError(f"It failed {doing}: {cause}") from error


class _Unheard(Results):
    """Results of which no listener is told, since its writes are only samples."""

    def _listener(self) -> None:
        return None


@contextmanager
def scratch_results(kind: str, extension: object) -> Iterator[Results]:
    """Open an empty benchmark and store that can use the extension, installed or not."""
    with (
        TemporaryDirectory(prefix="openeval-") as root,
        _Unheard(root, store=Path(root, "results", "openeval.db"), actor="test") as results,
    ):
        with must_work("to register"):
            results.registry.put(kind, extension)
        yield results


def contents(path: Path) -> dict[Path, bytes]:
    """Return the digest of a file, or of each file in a folder."""
    return {
        each.relative_to(path): sha256(each.read_bytes()).digest() for each in files_under(path)
    }
