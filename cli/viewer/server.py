"""Serves the viewer on loopback, to whoever has its token."""

import os
import secrets
import socket
from contextlib import suppress
from threading import Event, Thread
from typing import Self

import uvicorn

from openeval.cli.viewer.app import create_app
from openeval.cli.viewer.requests import RequestHandler
from openeval.core.errors import InputError
from openeval.store.session import Session

_HOST = "127.0.0.1"


class ViewerServer:
    """The viewer's HTTP server.

    Once it is made, the port is taken and the store is read, so `url` can be announced.
    """

    def __init__(self, session: Session, port: int) -> None:
        try:
            self._socket = socket.create_server((_HOST, port))
        except OSError as error:
            raise InputError(
                f"The viewer cannot use port {port}: {os.strerror(error.errno or 0)}. "
                "Choose another with --port."
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port, token = self._socket.getsockname()[1], secrets.token_hex(24)
        self.url = f"http://{_HOST}:{port}/?token={token}"
        try:
            handler = RequestHandler(session)
        except BaseException:
            self._socket.close()
            raise
        config = uvicorn.Config(
            create_app(handler, token, port),
            log_level="warning",
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)
        self._closed = Event()
        self.preparing = Thread(target=handler.prepare, args=[self._closed], daemon=True)

    def serve_until_interrupted(self) -> None:
        with suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        """Ends `serve_until_interrupted`, from another thread."""
        self._server.should_exit = True

    def __enter__(self) -> Self:
        self.preparing.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closed.set()
        self.preparing.join()
        self._socket.close()
