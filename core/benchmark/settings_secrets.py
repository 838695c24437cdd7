"""Finds the secrets that a benchmark brings: in its settings, and in its `.env`."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from openeval.core.benchmark.dotenv_file import read_dotenv
from openeval.core.benchmark.extension_tables import read_files
from openeval.core.benchmark.settings_errors import SettingsFiles
from openeval.core.codec import Json
from openeval.core.errors import OpenEvalError
from openeval.core.events.secret_marks import ANY_SECRET
from openeval.core.events.secrets import (
    environment_secrets,
    looks_random,
    named_secrets,
    pairs_in,
    secrets_of,
)
from openeval.core.extensions.registry import Registry
from openeval.core.text import read_text

_HEADER = re.compile(r"([\w-]+): (.+)")
_COMMENT = re.compile(r"(?m)(?:^|\s)(?:#|//)(.*)")


def machine_secrets(root: Path, files: SettingsFiles) -> dict[str, str]:
    """Return the secrets in the environment and `.env`, with the variables that `files` name."""
    named = [value for keys, _, value in _texts(files.values) if keys[-1] == "api_key_env"]
    written = read_dotenv(root)
    keys = {s: name for name in named for s in secrets_of("API_KEY", written.get(name, ""))}
    return named_secrets(written.items()) | keys | environment_secrets(named)


def settings_secrets(files: SettingsFiles, of_judges: bool = False) -> dict[str, str]:
    """Return the secrets written in settings files: in `[judges]` tables, or else in the rest."""
    found = {
        secret: ".".join(keys)
        for keys, name, value in _texts(files.values)
        if (keys[0] == "judges") == of_judges and not keys[-1].endswith("_env")
        if keys != ("credentials",)  # That setting lists paths.
        for secret in secrets_of(name, value)
    }
    if not of_judges:
        return found
    # A key that was commented out is a key still. No candidate has been given it.
    comments = (line for path in files.paths for line in _COMMENT.findall(read_text(path)))
    return named_secrets(pair for line in comments for pair in pairs_in(line)) | found


def folder_secrets(root: Path, registry: Registry) -> tuple[str, ...]:
    """Return the secrets to mask in a recording, as far as they are known without running code."""
    files = SettingsFiles({})
    with suppress(OpenEvalError):  # The commands that need the settings say what is wrong.
        files = read_files(root, registry, run_code=False)
    return tuple(machine_secrets(root, files) | settings_secrets(files))


def marked_table(table: Mapping[str, Json]) -> str:
    """Return a table of options as JSON in key order, with a mark for each secret."""
    text = json.dumps(table, sort_keys=True)
    for secret in named_secrets((name, value) for _, name, value in _texts(dict(table))):
        text = text.replace(json.dumps(secret)[1:-1], ANY_SECRET)
    return text


def _texts(
    value: Json, keys: tuple[str, ...] = (), name: str = ""
) -> Iterator[tuple[tuple[str, ...], str, str]]:
    """Yield each text in some settings, with its keys and the name that it goes under."""
    if isinstance(value, dict):
        is_headers = name.lower().endswith("headers")
        for key, each in value.items():
            is_key = is_headers and isinstance(each, str) and _is_opaque(key, each)
            yield from _texts(each, (*keys, str(key)), "API_KEY" if is_key else str(key))
    elif isinstance(value, list):
        # In a command line, a value goes under the flag before it.
        for before, each in zip(["", *value], value, strict=False):
            flag = before if isinstance(before, str) and re.fullmatch(r"-[\w-]+", before) else name
            if isinstance(each, str) and (header := _HEADER.fullmatch(each)):
                yield keys, header[1], header[2]
            yield from _texts(each, keys, flag)
    elif isinstance(value, str):
        yield keys, name, value


def _is_opaque(header: str, value: str) -> bool:
    """Tell a header that holds a key by its value, since a gateway may call it anything."""
    is_known = re.search(r"(?i)(beta|version|model|agent|referer|title)", header)
    return value.startswith(("Bearer ", "Basic ")) or (looks_random(value) and not is_known)
