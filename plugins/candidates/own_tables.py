"""Finds the table of a model that is a user's own program, such as `[commands.NAME]`."""

from collections.abc import Mapping

from openeval import InputError, Json, suggestion
from openeval.unstable import ModelRef


def own_table(kind: str, model: str, settings: Mapping[str, Json]) -> Json:
    """Return the table of the model `<kind>/<name>`, or raise `InputError`."""
    provider, name, variant = ModelRef.parse(model)
    if provider != kind or variant:
        raise InputError(f"'{model}' is no {kind}. Write {kind}/<name>, with no #variant.")
    if name not in (tables := settings[f"{kind}s"]):
        raise InputError(f"'{model}' needs a table [{kind}s.{name}]. {suggestion(name, tables)}")
    return tables[name]
