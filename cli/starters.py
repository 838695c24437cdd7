"""Copies the files under `cli/starter/`."""

import re
from collections.abc import Mapping
from pathlib import Path
from unicodedata import normalize

from openeval.core.errors import InputError

_HOME = Path(__file__).with_name("starter")


def write_benchmark(target: Path) -> list[str]:
    return _write("benchmark", target, {})


def write_plugin(target: Path) -> list[str]:
    name = plugin_name(target)
    module = f"openeval_{name.replace('-', '_')}"
    return _write("plugin", target, {"openeval_brevity": module, "brevity": name})


def plugin_name(target: Path) -> str:
    """Name a plugin after its folder, so that two new plugins do not clash."""
    plain = normalize("NFKD", target.resolve().name).encode("ascii", "ignore").decode().lower()
    name = "-".join(re.findall("[a-z0-9]+", plain)).removeprefix("openeval-")
    if name in ("", "ledger"):
        raise InputError(
            "A plugin is named after its folder, and this name will not do. Choose another.",
            target,
        )
    return name


def _write(starter: str, target: Path, renamed: Mapping[str, str]) -> list[str]:
    """Write every file, or none if one is in the way."""

    def rename(text: str) -> str:
        return re.sub("|".join(renamed), lambda found: renamed[found[0]], text) if renamed else text

    source = _HOME / starter
    files = {
        target / rename(str(path.relative_to(source))): rename(path.read_text("utf-8"))
        for path in sorted(source.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    for path in files:
        for place in (path, *path.parents):
            if place.exists() and (place == path or not place.is_dir()):
                message = "This file exists, and is left as it is. Choose an empty folder."
                raise InputError(message, place)
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
    return [str(path) for path in files]
