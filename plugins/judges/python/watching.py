"""Tells a listener of each path that Python code is about to use."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

from openeval.plugins._shared.audit import database_path, wrap_os
from openeval.plugins.judges.commands import words_of
from openeval.plugins.judges.view import Use

if TYPE_CHECKING:
    from openeval.plugins.judges.python.forks import Parent

_USES: dict[str, Use] = {
    **dict.fromkeys(("os.listdir", "os.scandir"), "list"),
    **dict.fromkeys(("os.chdir", "ctypes.dlopen"), "look"),
    **dict.fromkeys(("os.remove", "os.rename", "os.rmdir", "os.truncate", "os.chmod"), "change"),
    **dict.fromkeys(("os.system", "os.exec", "os.posix_spawn", "subprocess.Popen"), "run"),
    "sqlite3.connect": "connect",
    "os.mkdir": "create",
    "open": "read",
}


class Listener(Protocol):
    def hear(self, use: Use, path: str) -> None:
        """Prepare for a use of an absolute path. What it does itself is not told."""


class _State(threading.local):
    is_telling = False
    line: "Parent | None" = None


_state, _lock = _State(), threading.Lock()
_listener: Listener | None = None
_is_child = False
_workers_own: set[threading.Thread] = set()
"""Threads older than any judge. One brings the pool's answers, and must never wait for them."""


def watch(listener: Listener | None) -> None:
    """Tell `listener` from now on, or nobody."""
    global _listener
    _install()
    _workers_own.discard(threading.current_thread())
    _listener = listener


@cache
def _install() -> None:
    """Audit events cover opening and listing. Asking about a path raises none."""
    _workers_own.update(threading.enumerate())
    sys.addaudithook(_audited)
    for name in ("stat", "lstat", "access"):
        wrap_os(name, _looking_first)
    sys.meta_path.insert(0, _Imports("import"))
    sys.meta_path.append(_Imports("import failed"))
    if sys.platform != "win32":
        os.register_at_fork(before=_forking, after_in_parent=_forked, after_in_child=_born)


def _forking() -> None:
    from openeval.plugins.judges.python.forks import Parent

    _state.line = Parent() if _listener else None


def _forked() -> None:
    if _state.line:
        _state.line.serve(_tell)


def _born() -> None:
    global _listener, _lock, _is_child
    _listener, _lock, _is_child = _state.line, threading.Lock(), True
    if _state.line:
        _state.line.become_child()


def _looking_first(plain: Callable[..., Any], path: Any, *arguments: Any, **options: Any) -> Any:
    if _listener:
        _tell("look", path)
    return plain(path, *arguments, **options)


def _audited(event: str, arguments: tuple[Any, ...]) -> None:
    if _listener is None or (use := _USES.get(event)) is None or _state.is_telling:
        return
    if use == "run":
        folder = arguments[2] if event == "subprocess.Popen" else None
        for word in (".", *words_of(arguments[:2])):
            _tell("run", os.path.join(os.fsdecode(folder or "."), word))
    elif event == "open" and arguments[2] & os.O_APPEND and arguments[2] & os.O_WRONLY:
        _tell("append", arguments[0])
    elif event == "open" and (flags := arguments[2]) & (os.O_WRONLY | os.O_RDWR):
        _tell("create" if flags & (os.O_TRUNC | os.O_EXCL) else "change", arguments[0])
    elif event == "sqlite3.connect":
        _tell(use, database_path(arguments[0]))
    # The import system lists every folder on its path, and `_Imports` knows what it is after.
    elif use != "list" or "importlib" not in sys._getframe(1).f_globals.get("__name__", ""):
        _tell(use, "." if arguments[0] is None else arguments[0])
        if event == "os.rename":
            _tell("create", arguments[1])


def _tell(use: Use, path: object) -> None:
    listener = None if threading.current_thread() in _workers_own else _listener
    if listener and not _state.is_telling and isinstance(path, str | bytes | os.PathLike):
        _state.is_telling = True
        try:
            with _lock:
                if (name := os.fsdecode(path)) and "\0" not in name:
                    listener.hear(use, os.path.abspath(name))
        except Exception:
            # A child that runs a candidate's code may have disabled much of `os`.
            if not _is_child:
                raise
        finally:
            _state.is_telling = False


class _Imports:
    """A finder that finds nothing. It tells where a module is about to be, or was, looked for."""

    def __init__(self, use: Use) -> None:
        self._use = use

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        top = name.partition(".")[0]
        if _listener and top != "openeval" and top not in sys.stdlib_module_names:
            for folder in [each for each in path or sys.path if isinstance(each, str)]:
                place = os.path.join(folder, name.rpartition(".")[2])
                for each in (f"{place}.py", place, os.path.join(place, "__init__.py")):
                    _tell(self._use, each)
