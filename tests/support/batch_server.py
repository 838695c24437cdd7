"""OpenAI's and Anthropic's batch and live APIs on loopback, with a bill of their own."""

import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from anthropic.types.beta.messages import BetaMessageBatch
from openai.types import Batch

from support import provider_replies

LIVE_USD = 0.002
PRICE = "price = { input = 1, output = 10 }"
_USAGE = {"input_tokens": 1000, "output_tokens": 100}


@dataclass
class Job:
    """A batch. `answers` maps a request's id to a body, or to the status that it failed with."""

    id: str
    requests: dict
    file: str | None = None
    created: float = field(default_factory=time.time)
    ending: str | None = None
    answers: dict = field(default_factory=dict)
    is_purged: bool = False


def verdict(request, value=1):
    """The arguments of a judge's call, for a request in either API."""
    (tool,) = (each for each in request["tools"] if each["name"] == "submit_judgment")
    criteria = (tool.get("parameters") or tool["input_schema"])["properties"]["scores"]
    score = {"value": value, "reason": "It is so.", "evidence": [{"kind": "response"}]}
    return {"scores": dict.fromkeys(criteria["properties"], score)}


def turns(request):
    return len(
        [m for m in request.get("input") or request["messages"] if m.get("role") != "system"]
    )


def usual_answer(request):
    return verdict(request, int("STRICT" not in str(request))) if "tools" in request else "Four."


class BatchServer(ThreadingHTTPServer):
    """`script` maps a request to a text, to a judge's arguments, or to `(status, message)`.

    A batch ends when it is first asked after, unless `holds`. `on_step(name)` is called before
    `upload`, `create`, `list`, `poll` and `download`, and after `created`. It may give a status.
    """

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api, self.url = api, f"http://127.0.0.1:{self.server_port}/v1"
        self.jobs, self.files, self.live, self.headers = [], {}, [], []
        self.usd, self.usage, self.holds, self.most_requests = 0, _USAGE, False, 1000
        self.script, self.on_step = usual_answer, lambda name: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        import sys

        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    @property
    def sizes(self):
        return [len(job.requests) for job in self.jobs]

    def end(self, job, ending="completed", answered=None):
        """End a batch, with replies to only its first `answered` requests."""
        for name, request in list(job.requests.items())[:answered]:
            job.answers[name] = self.answer(request, 0.5)
        job.ending = ending

    def answer(self, request, share):
        said = self.script(request)
        if isinstance(said, tuple):
            return said[0], {
                "type": "error",
                "error": {"type": _KINDS[said[0]], "message": said[1]},
            }
        self.usd += share * (self.usage["input_tokens"] + 10 * self.usage["output_tokens"]) / 1e6
        call = {"name": "submit_judgment"}
        if self.api == "anthropic":
            call |= {"type": "tool_use", "id": "toolu_1", "input": said}
            block = provider_replies.text(said) if isinstance(said, str) else call
            return provider_replies.anthropic(request, [block], usage=self.usage)[:2]
        call |= {"type": "function_call", "call_id": "call_1", "arguments": json.dumps(said)}
        text = provider_replies.output_message(
            {"type": "output_text", "text": said, "annotations": []}
        )
        body = {"id": "resp_1", "object": "response", "created_at": 1, "status": "completed"}
        output = [text if isinstance(said, str) else call]
        return 200, body | {"model": request["model"], "output": output, "usage": self.usage}

    def described(self, job):
        count = len(job.requests)
        if self.api == "anthropic":
            counts = dict.fromkeys(("succeeded", "errored", "canceled", "expired", "processing"), 0)
            moment = datetime.fromtimestamp(job.created, UTC)
            return BetaMessageBatch(
                id=job.id,
                type="message_batch",
                created_at=moment,
                expires_at=moment,
                processing_status="ended" if job.ending else "in_progress",
                request_counts=counts | {"succeeded" if job.ending else "processing": count},
                results_url=job.ending and f"{self.url}/messages/batches/{job.id}/results",
            ).model_dump(mode="json")
        has_files = job.ending and job.ending != "failed"
        return Batch(
            id=job.id,
            object="batch",
            completion_window="24h",
            created_at=int(job.created),
            endpoint="/v1/responses",
            input_file_id=job.file,
            status=job.ending or "in_progress",
            request_counts={"total": count, "completed": 0, "failed": 0},
            output_file_id=f"{job.id}-output" if has_files else None,
            error_file_id=f"{job.id}-errors" if has_files else None,
            errors={"data": [{"message": "Too many tokens are enqueued."}]}
            if job.ending == "failed"
            else None,
        ).model_dump(mode="json")

    def results(self, job, file=None):
        """Last first, and with U+2028 unescaped."""
        lines = []
        for name in reversed(job.requests):
            status, body = job.answers.get(name, (None, None))
            if self.api == "anthropic":
                kind = "canceled" if job.ending == "cancelled" else "expired"
                kind = kind if status is None else "succeeded" if status == 200 else "errored"
                result = {"type": kind, "message" if status == 200 else "error": body}
                lines.append({"custom_id": name, "result": result})
            elif (status == 200) == (file == "output"):
                response = status and {"status_code": status, "body": body}
                error = None if status else {"code": f"batch_{job.ending}", "message": "Not run."}
                lines.append({"custom_id": name, "response": response, "error": error})
        return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode()


_KINDS = {400: "invalid_request_error", 404: "not_found_error", 500: "api_error"}


class _Refusal(Exception):
    pass


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0].removeprefix("/v1")
        try:
            status, body = self._route(path.replace("/messages/batches", "/batches"), data)
        except _Refusal as refusal:
            status, body = refusal.args[0], {"error": {"message": "No."}}
        is_stream = isinstance(body, bytes) and body.startswith(b"event:")
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header(
                "Content-Type", "text/event-stream" if is_stream else "application/json"
            )
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_DELETE = do_POST

    def _step(self, name):
        if status := self.server.on_step(name):
            raise _Refusal(status)

    def _route(self, path, data):
        server = self.server
        if path in ("/responses", "/messages"):
            server.live.append(json.loads(data))
            return server.answer(server.live[-1], 1)
        if path == "/files":
            self._step("upload")
            form = message_from_bytes(
                f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + data
            )
            (part,) = (each for each in form.get_payload() if each.get_filename())
            server.files[name := f"file-{time.time_ns()}"] = part.get_payload(decode=True)
            return 200, {"id": name, "object": "file"}
        if path == "/batches" and self.command == "POST":
            return 200, server.described(self._create(json.loads(data)))
        if path == "/batches":
            self._step("list")
            return 200, {"data": [*map(server.described, reversed(server.jobs))], "has_more": False}
        if name := re.fullmatch(r"/files/(file-\d+)(/content)?", path):
            if name[1] not in server.files:
                raise _Refusal(404)
            if self.command == "DELETE":
                del server.files[name[1]]
                return 200, {"id": name[1], "deleted": True}
            return 200, server.files[name[1]]
        number, rest = re.fullmatch(r"/\w+/job(\d+)[-/]?([a-z]*).*", path).groups()
        job = server.jobs[int(number)]
        if rest in ("results", "output", "errors"):
            self._step("download")
            if job.is_purged:
                raise _Refusal(404)
            return 200, server.results(job, rest)
        if rest == "cancel":
            server.end(job, "cancelled", answered=1)
        else:
            self._step("poll")
        if not (job.ending or server.holds):
            server.end(job)
        return 200, server.described(job)

    def _create(self, asked):
        self._step("create")
        server, file = self.server, asked.get("input_file_id")
        lines = asked.get("requests") or map(json.loads, server.files[file].split(b"\n"))
        requests = {each["custom_id"]: each.get("params") or each["body"] for each in lines}
        assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in requests)
        if len(requests) > server.most_requests:
            raise _Refusal(413)
        server.jobs.append(job := Job(f"job{len(server.jobs)}", requests, file))
        server.headers.append(self.headers)
        self._step("created")
        return job

    def log_message(self, *arguments):
        pass
