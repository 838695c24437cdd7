"""`benchmark.toml` and `eval.toml`."""

import re
import tomllib
import unicodedata
from collections.abc import Sequence
from datetime import date, time
from pathlib import Path

from openeval import InputError, Json, Loader, read_text


class TomlLoader(Loader):
    """Reads `benchmark.toml` and `eval.toml`."""

    name = "toml"
    is_code = False

    def load(self, paths: Sequence[Path]) -> list[dict[str, Json]]:
        return [_load(path) for path in paths]


def _load(path: Path) -> Json:
    text = read_text(path)
    try:
        return _as_json(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        found = re.search(r"line (\d+)", str(error))
        line = int(found[1]) if found else text.rstrip().count("\n") + 1
        problem = re.sub(r" \(at .*\)$", "", str(error))
        if odd := re.search("[“”‘’\u00a0]", text.split("\n")[line - 1]):
            problem += f". Replace the {unicodedata.name(odd[0]).lower()} with a plain one"
        raise InputError(f"This is not valid TOML: {problem}.", path, line) from None


def _as_json(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_json(each) for each in value]
    return value.isoformat() if isinstance(value, date | time) else value
