"""Mappings whose keys read as attributes, and the `{{key}}` templates that read case data."""

import re
from collections.abc import Mapping
from typing import Any

from openeval.core.codec import Json
from openeval.core.errors import InputError, suggestion
from openeval.core.text import as_text

_PLACEHOLDER = re.compile(r"\{\{\s*(\w[\w .-]{0,200}?)\s*\}\}")


class Fields(dict[str, Any]):
    """A JSON object that answers both `metrics["tools"]` and `metrics.tools`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no '{name}' here. {suggestion(name, self)}")
        value = self[name]
        return Fields(value) if type(value) is dict else value

    @classmethod
    def deep(cls, value: Mapping[str, Any]) -> "Fields":
        """Convert a mapping and all the objects in it."""
        return cls({k: cls.deep(v) if type(v) is dict else v for k, v in value.items()})


class CaseData(Fields):
    """A case's row. Its keys ignore letter case."""

    def _spelling(self, key: object) -> str | None:
        wanted = str(key).lower()
        return next((name for name in self if name.lower() == wanted), None)

    def __missing__(self, key: str) -> Any:
        if (name := self._spelling(key)) is None:
            raise KeyError(f"The case has no key '{key}'. {suggestion(str(key), self)}")
        return self[name]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or self._spelling(key) is not None

    def get(self, key: str, default: Any = None, /) -> Any:
        """Return a key's value in any letter case, or else `default`."""
        return self[key] if key in self else default  # noqa: SIM401


def fill(template: str, data: Mapping[str, Json] | None) -> str:
    """Replace each `{{key}}`, once. Without data, the braces are plain text."""
    if not data:
        return template
    row = CaseData(data)

    def value(found: re.Match[str]) -> str:
        if found[1] not in row:
            raise InputError(
                f"{found[0]} is not a key of the eval's data. {suggestion(found[1], row)}",
                line=template.count("\n", 0, found.start()) + 1,
            )
        return as_text(row[found[1]])

    return _PLACEHOLDER.sub(value, template)
