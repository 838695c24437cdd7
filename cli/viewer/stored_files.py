"""Serves a stored file so that a browser can only show it or save it, and never run it."""

from posixpath import basename
from urllib.parse import quote

from starlette.responses import PlainTextResponse, Response

from openeval.cli.viewer.visit import Visit
from openeval.core.codec import Address
from openeval.core.errors import InputError


def stored_file(visit: Visit, path: str, address: Address | None) -> Response:
    """Answer with plain text, whatever the name says, or with a download if it is binary."""
    visit.refuse_if_private()
    if address is None:
        raise InputError("The store does not hold this file.")
    data, name = visit.reader.blob(address), quote(basename(path), errors="replace")
    if b"\0" in data:
        saved = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
        return Response(data, headers=saved, media_type="application/octet-stream")
    return PlainTextResponse(data)
