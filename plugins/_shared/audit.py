"""What the two watchers of a user's code share: that of `judge.py`, and that of a function."""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import unquote, urlsplit


def wrap_os(name: str, wrapper: Callable[..., Any]) -> None:
    """Have a function of `os` that raises no audit event call `wrapper(plain, …)` instead."""
    plain = getattr(os, name)

    @wraps(plain)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        return wrapper(plain, *arguments, **options)

    setattr(os, name, wrapped)
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if plain in able:
            able.add(wrapped)


def database_path(given: Any) -> str:
    """Return the file that `sqlite3.connect` is given, as a path or as a `file:` URI."""
    name = os.fsdecode(given)
    return unquote(urlsplit(name).path) if name.startswith("file:") else name
