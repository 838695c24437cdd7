"""The mode `json_schema`."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NoReturn

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from openeval import Json, as_text
from openeval.plugins.judges.match.finding import Finding, Undecided, shown
from openeval.plugins.judges.match.options import Options
from openeval.plugins.judges.match.targets import target

# Blocks in other languages are matched too, or the end of one would pass for the start of JSON.
_FENCED = re.compile(
    r"(?ms)^[ \t]*(?P<fence>`{3,}+)(?P<language>[^`\n]*)\n(?P<body>.*?)\n?(?P=fence)`*[ \t\r]*$"
)


def match_json_schema(answer: str, case: Mapping[str, Json], options: Options) -> Finding:
    """Find whether the answer, or its last fenced block, is JSON that fits the schema."""
    schema = validator(target(case, options) if options.schema is None else options.schema)
    blocks = [b for b in _FENCED.finditer(answer) if b["language"].strip().lower() in ("", "json")]
    span = blocks[-1].span("body") if blocks else (0, len(answer))
    try:
        value = json.loads(answer[slice(*span)], parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        return Finding(False, f"The answer is not JSON: {error}.", span)
    try:
        fault = best_match(schema.iter_errors(value))
    except Unresolvable as error:
        message = f"The schema refers to {shown(error.ref)}, which it lacks. Nothing is fetched."
        raise Undecided(message) from None
    if fault:
        return Finding(False, f"At {fault.json_path}, {fault.message:.300}.", span)
    return Finding(True, "The answer is JSON that fits the schema.", span)


def validator(schema: Json) -> Validator:
    """Return the validator of a schema or of its text. Raise `Undecided` for a bad one."""
    try:
        return _validator(as_text(schema))
    except (ValueError, TypeError) as error:
        raise Undecided(f"The schema is not JSON: {error}. Give a schema, not a path.") from None
    except SchemaError as error:
        raise Undecided(f"The schema is wrong at {error.json_path}: {error.message}.") from None


@lru_cache
def _validator(text: str) -> Validator:
    if not isinstance(schema := json.loads(text), dict):
        raise Undecided("The schema must be a JSON object.")
    kind = validator_for(schema, Draft202012Validator)
    kind.check_schema(schema)
    if not schema.keys() & kind.VALIDATORS.keys() - {"format"}:
        raise Undecided("The schema has no keyword such as 'type', so any JSON would fit it.")
    # The library's own registry would fetch a `$ref` from the network.
    return kind(schema, registry=Registry())


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"it holds {constant}")
