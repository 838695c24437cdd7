"""Has a parent fetch the files that its forked child uses, since a child cannot reach the pool."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from openeval.plugins.judges.view import Use


class Parent:
    """A line from a child that is about to be forked to the process that forks it."""

    def __init__(self) -> None:
        self._ours, self._childs = Pipe()

    def hear(self, use: Use, path: str) -> None:
        """In the child, return once the parent has prepared for a use of a path."""
        self._childs.send_bytes(os.fsencode(f"{use}\0{path}"))
        self._childs.recv_bytes()

    def become_child(self) -> None:
        """Keep only the child's end."""
        self._ours.close()

    def serve(self, tell: Callable[..., None]) -> None:
        """In the parent, pass on what the child uses until it ends."""
        self._childs.close()
        threading.Thread(target=_serve, args=(self._ours, tell), daemon=True).start()


def _serve(line: Connection, tell: Callable[..., None]) -> None:
    with line, suppress(EOFError, OSError):
        while True:
            tell(*os.fsdecode(line.recv_bytes()).split("\0"))
            line.send_bytes(b"")
