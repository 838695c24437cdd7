"""The little HTTP that the gateway speaks. A connection carries one request."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass

MAX_BODY_BYTES = 64 << 20


class Refusal(Exception):
    """A request that is refused, with the status to answer it with."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Exchange:
    method: str
    target: str
    headers: dict[str, str]
    body: bytes
    early: bytes
    """What the client sent after the request, without waiting for the answer."""


async def read_request(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Exchange:
    import h11

    connection, request, body = h11.Connection(h11.SERVER), None, bytearray()
    while True:
        try:
            event = connection.next_event()
        except h11.RemoteProtocolError as error:
            raise Refusal(400, f"This is not HTTP: {error}") from None
        if event is h11.NEED_DATA:
            if connection.they_are_waiting_for_100_continue:
                writer.write(b"HTTP/1.1 100 \r\n\r\n")
            connection.receive_data(await reader.read(1 << 16))
        elif isinstance(event, h11.Request):
            request = event
        elif isinstance(event, h11.Data):
            body += event.data
            if len(body) > MAX_BODY_BYTES:
                raise Refusal(413, f"A request can hold at most {MAX_BODY_BYTES >> 20} MiB.")
        elif request is None:
            raise ConnectionResetError
        else:
            return Exchange(
                request.method.decode(),
                request.target.decode(),
                {name.decode(): value.decode("latin-1") for name, value in request.headers},
                bytes(body),
                connection.trailing_data[0],
            )


def head(first_line: str, headers: Mapping[str, str]) -> bytes:
    fields = "".join(f"{k}: {v}\r\n" for k, v in {**headers, "connection": "close"}.items())
    return f"{first_line}\r\n{fields}\r\n".encode("latin-1")


def response(status: int, body: bytes) -> bytes:
    headers = {"content-type": "application/json", "content-length": str(len(body))}
    return head(f"HTTP/1.1 {status} ", headers) + body


def refusal(error: Refusal) -> bytes:
    said = {"type": "error", "error": {"type": "openeval_error", "message": str(error)}}
    return response(error.status, json.dumps(said).encode())
