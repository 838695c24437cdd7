"""Finds the environment variables that a judge's code names, since they can change its scores."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from openeval.unstable import (
    CODE_SUFFIXES,
    content_digest,
    is_secret,
    read_bytes,
    read_dotenv,
    without_secrets,
)

_LOOKUP = re.compile(
    rb"""\b(?:getenv\(|(?:environ|(?:process|Bun|Deno)\.env)(?:\[|\.get\())\s*["'](\w+)["']"""
    rb"|\b(?:process|Bun)\.env\.(\w+)"
)
_MACHINES_OWN = re.compile(
    r"\w*(PATH|HOME|PROXY)|(LC|XDG|GITHUB|CI)_\w+|CI|USER|PWD|TMPDIR|LANG|TERM"
)
"""These differ between machines and shells, where the same judgments must serve."""


def named_variables(entry: Path, needs: Iterable[Path], root: Path) -> dict[str, str]:
    """Return a digest of each named variable that is set, here or in `.env`, and is no secret."""
    paths = (path for path in (entry, *needs) if path.suffix.lower() in CODE_SUFFIXES)
    code = map(read_bytes, filter(Path.is_file, paths))
    names = {(a or b).decode() for text in code for a, b in _LOOKUP.findall(text)}
    places = [*map(read_dotenv, {entry.parent, root}), os.environ] if names else []
    digests = {}
    for name in (name for name in names if not _MACHINES_OWN.fullmatch(name.upper())):
        values = [each[name] for each in places if name in each]
        if values and not any(is_secret(name, value) for value in values):
            public = {without_secrets(name, value) for value in values}
            digests[f"${name}"] = content_digest(ascii(sorted(public)).encode())
    return digests
