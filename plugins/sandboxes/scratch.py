"""A box's folder on the host. It goes when the box closes, or when its owner is found dead."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

_PREFIX = "openeval-box-"


class Scratch:
    def __init__(self) -> None:
        _sweep()
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        self._lock = _lock(self.path)
        self.workspace, self.home = self._folder("workspace"), self._folder("home")
        self.inputs, self.control = self._folder("inputs"), self._folder("control")

    def _folder(self, name: str) -> Path:
        (self.path / name).mkdir()
        return self.path / name

    def renew(self, folder: Path) -> None:
        """Make one of its folders, or empty it."""
        if folder.exists():
            _remove(folder)
        folder.mkdir()

    def remove(self) -> None:
        _remove(self.path)
        if self._lock is not None:
            os.close(self._lock)


def write_file(path: Path, data: bytes) -> None:
    """Write an executable file, since what is stored does not say whether it was one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    path.chmod(0o755)


def _lock(folder: Path) -> int | None:
    """A lock that dies with this process. None if another process holds it."""
    if sys.platform == "win32":
        return None
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        return None
    return descriptor


@cache
def _sweep() -> None:
    """Remove what killed runners left. A folder gets its `home` only once it is locked."""
    for home in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/home"):
        with suppress(OSError):
            if (descriptor := _lock(home.parent)) is not None:
                if os.fstat(descriptor).st_uid == os.getuid():
                    _remove(home.parent)
                os.close(descriptor)


def _remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):  # A candidate may leave read-only or very deep folders.
        script = 'chmod -R u+rwX "$0"; rm -rf "$0"'
        subprocess.run(["sh", "-c", script, folder], capture_output=True, check=False)
