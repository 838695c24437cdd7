"""Serves a judge's model on loopback, for libraries that bring their own OpenAI client."""

import json
import secrets
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openeval import InputError, Json, OpenEvalError, Reply, ToolSpec, Turn
from openeval.plugins.executors.local.chat_format import (
    ChatRequest,
    as_completion,
    as_stream,
    question_of,
    read_request,
)
from openeval.unstable import require_answer

Ask = Callable[[list[Turn], list[ToolSpec], bool, dict[str, Json]], Reply]

_SAMPLING = ("temperature", "top_p", "seed", "presence_penalty", "frequency_penalty")


class ModelAddress(ThreadingHTTPServer):
    """One worker's server. A library may keep its client, so the address outlasts a judgment."""

    request_queue_size = 128

    def __init__(self, ask: Ask) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._ask = ask
        # Other users of the machine can reach the port.
        self.prefix = f"/{secrets.token_hex(12)}/v1"
        self.url = f"http://127.0.0.1:{self.server_port}{self.prefix}"
        self.failures: dict[str, OpenEvalError] = {}
        """Why each question has no answer. Libraries catch such errors, and score all the same."""
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, api: str, body: bytes) -> tuple[str, bytes]:
        """Return the type and the bytes of the answer to a request, or raise."""
        if api != "/chat/completions":
            raise InputError(f"ctx.model_url serves /chat/completions, and not {api}.")
        asked = read_request(body)
        reply = self._reply(asked)
        require_answer(reply)
        completion = as_completion(reply, asked)
        if asked.is_stream:
            return "text/event-stream", as_stream(completion)
        return "application/json", json.dumps(completion).encode()

    def _reply(self, asked: ChatRequest) -> Reply:
        """Ask the model, less each sampling setting that it refuses by name.

        Libraries set a temperature for every model, and reasoning models take none.
        """
        settings = dict(asked.settings)
        while True:
            try:
                return self._ask(asked.turns, asked.tools, asked.must_call, settings)
            except InputError as error:
                named = (key for key in _SAMPLING if key in settings and f"'{key}'" in str(error))
                if not (refused := next(named, None)):
                    raise
                del settings[refused]
                print(
                    f"The judge model does not take `{refused}`, so it is not sent.",
                    file=sys.stderr,
                )


class _Handler(BaseHTTPRequestHandler):
    server: ModelAddress

    def do_POST(self) -> None:
        _, is_ours, api = self.path.partition(self.server.prefix)
        if not is_ours:
            self.send_error(404)
            return
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        question = question_of(body)
        try:
            status, (kind, data) = 200, self.server.answer("/" + api.strip("/"), body)
            self.server.failures.pop(question, None)
        except OpenEvalError as error:
            self.server.failures[question] = error
            # The meter has tried again where that helps. After a 400, no client does.
            status, kind = 400, "application/json"
            data = json.dumps({"error": {"message": str(error)}}).encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments: object) -> None:
        """The judge's log is for the judge."""
