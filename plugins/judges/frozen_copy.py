"""A code judge runs in a copy of its files as they were when it was planned."""

import os
import tempfile
from pathlib import Path

from openeval.unstable import FrozenSource

NOT_COPIED = "A judge runs in a copy of its files; add this to [judge] inputs"


class FrozenCopy:
    """`root` stands for the benchmark. At least `room` folders above it are inside `top` too."""

    def __init__(self, source: FrozenSource, room: int = 0) -> None:
        self.top = Path(tempfile.mkdtemp()).resolve()
        climbs = max(room, *(path.split("/").count("..") for path in source.files))
        self.root = self.top.joinpath(*["benchmark"] * climbs)
        self.file = self.root / source.entry
        for name in source.files:
            path = Path(os.path.normpath(self.root / name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source.read(name))


def could_be_file(text: object) -> bool:
    """Whether a text in a judge's code may name a file to freeze with it."""
    if not isinstance(text, str) or not text.isprintable() or len(text.encode()) > 200:
        return False
    # Hidden files hold secrets such as .env, and the store changes with every run.
    parts = [part for part in Path(text).parts if part != ".."]
    return (
        bool(parts)
        and not Path(text).is_absolute()
        and parts[0] != "results"
        and not any(part.startswith(".") for part in parts)
    )
