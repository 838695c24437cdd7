"""OpenEval's settings, in the keys and units of `benchmark.toml`."""

from collections.abc import Mapping

from openeval import InputError, Json
from openeval.plugins._shared.typescript.spelling import snake_case

_CAMEL_CASE = {
    "": ("earlyStop", "importedScores"),
    "candidate": ("timeoutMs", "maxCostUSD", "maxOutputMiB"),
    "container": ("memoryMiB", "workspaceMiB", "inputMiB"),
    "earlyStop": ("minIntervalMs", "maxChecks", "maxCostUSD", "onlyModels"),
    "judge": ("timeoutMs", "inlineChars"),
    "judge.verification": ("memoryMiB", "workspaceMiB", "inputMiB"),
}
"""The keys of each table that we spell differently. Any other is passed on as it is written."""

_VERIFICATION_DEFAULTS = {
    "engine": "docker",
    "cpus": 2,
    "memory_mib": 4096,
    "workspace_mib": 512,
    "input_mib": 128,
}


def as_settings(exported: Mapping[str, Json]) -> dict[str, Json]:
    """What a `benchmark.ts` or an `eval.ts` exports, as its TOML twin would give it."""
    return _table(exported, "")


def recorded_image(container: Mapping[str, Json]) -> str | None:
    """The image that the user chose, from the `container` of a stored definition."""
    image: str | None = _table(container, "container").get("image")
    return image


def recorded_verification(stored: Mapping[str, Json]) -> dict[str, Json]:
    """The settings among what a store records of a verification, which has the image's id too."""
    table = _table(stored, "judge.verification")
    return {key: table[key] for key in table if key == "image" or key in _VERIFICATION_DEFAULTS}


def _table(values: Mapping[str, Json], name: str) -> dict[str, Json]:
    ours = {key.lower(): snake_case(key) for key in _CAMEL_CASE[name]}
    table = {}
    for key, value in values.items():
        path = f"{name}.{key}".lstrip(".")
        if path in _CAMEL_CASE and isinstance(value, dict):
            value = _table(value, path)
        renamed = ours.get(key.lower(), key)
        if renamed != key and renamed.endswith("_ms"):
            renamed, value = f"{renamed.removesuffix('_ms')}_s", _seconds(value, path)
        if not _is_default(name, renamed, value):
            table[renamed] = value
    return table


def _is_default(table: str, key: str, value: Json) -> bool:
    """Tell whether a setting has OpenEval's default.

    OpenEval stores its defaults as if written. To match migrated work, neither side has them.
    """
    if (table, key) == ("container", "image"):
        return str(value).startswith("openeval-runtime:")
    return table == "judge.verification" and (key, value) in _VERIFICATION_DEFAULTS.items()


def _seconds(milliseconds: Json, path: str) -> float:
    if type(milliseconds) is not int or milliseconds <= 0:
        raise InputError(f"'{path}' should be a whole number above 0, not {milliseconds!r}.")
    return milliseconds / 1000 if milliseconds % 1000 else milliseconds // 1000
