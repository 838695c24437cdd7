"""docs/settings.md is made from the models of the settings. Run this file to write it again."""

import ast
import inspect
import json
from dataclasses import asdict, fields, is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from openeval import Registry
from openeval.core.benchmark import settings
from openeval.core.benchmark.box_limits import BOX_DEFAULTS, INPUT_MIB, VERIFICATION_DEFAULTS
from openeval.core.benchmark.early_stop import EarlyStop
from openeval.core.benchmark.loading import DEFAULT_TIMEOUT_S
from openeval.core.models.types import DEFAULT_RETRIES
from openeval.plugins.candidates.workplace import DEFAULT_OUTPUT_MIB
from openeval.plugins.judges.match.options import Options
from support.docstrings import documented
from support.needs import PROJECT

PAGE = PROJECT / "docs" / "settings.md"
INTRODUCTION = """\
# Settings

This reference lists every key of `benchmark.toml` and `eval.toml`. It is generated from the code.
A key is optional unless it is marked as required, and an unknown key is an error.
"""
BOX = BOX_DEFAULTS | {"input_mib": INPUT_MIB}
# A key that is not set is stored as absent, so its default stands where it is applied.
APPLIED_DEFAULTS = {
    settings.CandidateTable: {"timeout_s": DEFAULT_TIMEOUT_S, "max_output_mib": DEFAULT_OUTPUT_MIB},
    settings.ContainerTable: BOX,
    settings.VerificationTable: BOX | VERIFICATION_DEFAULTS,
    settings.ProviderTable: {"retries": DEFAULT_RETRIES},
    settings.EarlyStopTable: asdict(EarlyStop()) | {"max_cost_usd": EarlyStop().usd},
}
WORDS = {str: "text", int: "integer", float: "number", bool: "boolean", Any: "table"}


def is_table(kind):
    return inspect.isclass(kind) and issubclass(kind, settings.Table)


def type_in_words(kind):
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return type_in_words(parts[0])
    if origin is Literal:
        return " or ".join(f"`{json.dumps(each)}`" for each in parts)
    if origin in (Union, UnionType):
        return " or ".join(type_in_words(each) for each in parts if each is not NoneType)
    if origin:
        return "table" if origin is dict else "list"
    return "table" if is_table(kind) else WORDS[kind]


def inner_tables(kind, path):
    """The tables that a key's type holds, each with its path."""
    if is_table(kind):
        yield path, kind
    suffix = {dict: ".NAME", list: "[]"}.get(get_origin(kind), "")
    for each in get_args(kind):
        yield from inner_tables(each, path + suffix)


def keys(table):
    """Each key with its type, and its default as the page gives it."""
    if is_dataclass(table):
        found = {each.name: (each.type, each.default, False) for each in fields(table)}
    else:
        found = {
            name: (each.annotation, each.get_default(), each.is_required())
            for name, each in table.model_fields.items()
        }
    for name, (kind, default, is_required) in found.items():
        default = APPLIED_DEFAULTS.get(table, {}).get(name, default)
        shown = f"`{json.dumps(default)}`" if isinstance(default, str | int | float) else ""
        yield name, kind, "required" if is_required else shown


def meanings(table):
    own = [each for each in table.__mro__[::-1] if each.__module__.startswith("openeval.")]
    bodies = (ast.parse(inspect.getsource(each)).body[0].body for each in own)
    return {name: text for body in bodies for name, _, text in documented(body)}


def section(heading, table, path, seen):
    """Describes a table and those inside it. A key without a docstring is an error."""
    if table in seen:
        yield f"{heading}\n\nIt has the keys of {seen[table]}."
        return
    seen[table], texts = heading.lstrip("# "), meanings(table)
    rows = ["| Key | Type | Default | Meaning |", "|---|---|---|---|"]
    for name, kind, default in keys(table):
        assert texts[name], f"{table.__name__}.{name} needs a docstring"
        meaning = " ".join(texts[name].split())
        rows.append(f"| `{name}` | {type_in_words(kind)} | {default} | {meaning} |")
    summary, _, rest = inspect.getdoc(table).partition("\n\n")
    yield from filter(None, [heading, summary * (table is settings.Price), rest, "\n".join(rows)])
    for name, kind, _ in keys(table):
        for inner, each in inner_tables(kind, f"{path}.{name}".lstrip(".")):
            spelled = f"[[{inner[:-2]}]]" if inner.endswith("[]") else f"[{inner}]"
            yield from section(f"### `{spelled}`", each, inner, seen)


def reference():
    seen = {}
    parts = [INTRODUCTION.strip(), *section("## benchmark.toml", settings.Settings, "", seen)]
    for agent in Registry.discover().all("candidates"):
        for key, table in agent.tables().items():
            parts += section(f"### `[{key}.NAME]`", table, key, seen)
    parts += section('### `[judges.NAME]` with `use = "match"`', Options, "", seen)
    parts += section("## eval.toml", settings.EvalSettings, "", seen)
    return "\n\n".join(parts) + "\n"


def test_the_page_is_current():
    assert PAGE.read_text() == reference(), "run: make docs"


if __name__ == "__main__":
    PAGE.write_text(reference())
