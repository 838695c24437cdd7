"""Reads a PostgreSQL URL. No error quotes it, because any part of a bad one may be a password."""

import re
from dataclasses import dataclass, field
from typing import Any

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from openeval.core.errors import StoreError

# With a second `@`, or a `/` before the first, part of a password would be read as the host.
_URL = re.compile(r"(?i:postgres(?:ql)?(?:\+\w+)?)://((?:[^@/]*@)?[^@]*)")
_DEFAULTS = {"connect_timeout": "10", "application_name": "openeval"}


@dataclass(frozen=True)
class PostgresUrl:
    """The connection parameters of a URL, and a name for it that is safe to show."""

    name: str
    """The URL without its password and options."""
    parameters: dict[str, Any] = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "PostgresUrl":
        """Read a URL, or raise `StoreError`."""
        parts = _URL.fullmatch(text.strip())
        try:
            given = conninfo_to_dict(f"postgresql://{parts[1]}") if parts else None
        except (ProgrammingError, UnicodeError):
            given = None
        if given is None or not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
            raise StoreError(
                "The store's URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
                "or has an unknown option. In a name or password, write @ as %40, / as %2F and "
                "% as %25; or leave the password out, and set PGPASSWORD."
            )
        user = f"{given['user']}@" if "user" in given else ""
        port = f":{given['port']}" if "port" in given else ""
        name = f"postgresql://{user}{given.get('host', '')}{port}/{given.get('dbname', '')}"
        return cls(name, _DEFAULTS | given | {"client_encoding": "UTF8"})
