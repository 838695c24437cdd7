"""Serves a `JudgeContext` to `host/context.mjs`, in OpenEval's names and shapes."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from openeval import InputError, Json, JudgeContext, suggestion
from openeval.plugins._shared.typescript import shapes
from openeval.plugins._shared.typescript.parents import session_of
from openeval.plugins._shared.typescript.sessions import Sessions

_REQUEST_KEYS = ("commands", "revision", "cwd", "files", "artifacts", "timeoutMs")


class ServedContext:
    def __init__(self, ctx: JudgeContext) -> None:
        self._ctx, self._sessions = ctx, Sessions(ctx)
        self._scratch: TemporaryDirectory[str] | None = None
        workspace, sessions = ctx.workspace, self._sessions
        self._members: dict[str, Callable[..., Json]] = {
            "recording.events": self._events,
            "recording.tools": self._tools,
            "recording.sessions": sessions.infos,
            "recording.messages": sessions.messages,
            "recording.export": sessions.export,
            "workspace.files": lambda *given: list(map(shapes.file, workspace.files(*given))),
            "workspace.read": lambda *given: b64encode(workspace.read(*given)).decode(),
            "workspace.text": workspace.text,
            "workspace.diff": lambda path: asdict(workspace.diff(path)),
            "workspace.materialize": lambda *given: str(workspace.materialize(*given)),
            "verification.run": self._verify,
            "verification.read": lambda result, path: b64encode(
                ctx.verification.read(result["id"], path)
            ).decode(),
            "verification.text": lambda result, path: ctx.verification.text(result["id"], path),
            "native.database": lambda: self._save("opencode.db", sessions.database()),
        }

    def values(self) -> dict[str, Json]:
        """The members that are not functions."""
        ctx = self._ctx
        metrics = shapes.metrics(ctx)
        run = shapes.run(ctx, metrics)
        return {
            "prompt": ctx.prompt,
            "response": {"text": ctx.response.text},
            "data": dict(ctx.data),
            "criteria": ctx.criteria,
            "run": run,
            "metrics": metrics,
            "recording": {
                "evidence": shapes.evidence(ctx),
                "sessionID": session_of(ctx.recording),
                "coverage": ctx.recording.coverage,
                "gaps": ctx.recording.gaps,
            },
            "native": {
                "version": ((run or {}).get("session") or {}).get("opencodeVersion"),
                "readerVersion": None,
            },
        }

    def serve(self, member: str, *arguments: Json) -> Json:
        given = list(arguments)
        while given and given[-1] is None:  # An `undefined` arrives as None, and means the default.
            given.pop()
        try:
            return self._members[member](*given)
        except (AttributeError, KeyError, TypeError):
            raise InputError(f"It cannot be called with {repr(given)[:200]}.") from None

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def _events(self, wanted: Mapping[str, str] = {}) -> list[Json]:
        return [
            shapes.event(each)
            for each in self._ctx.recording.events(wanted.get("type", ""))
            if wanted.get("sessionID") in (None, (each.event.get("data") or {}).get("sessionID"))
        ]

    def _tools(self, wanted: Mapping[str, str] = {}) -> list[Json]:
        recording = self._ctx.recording
        return [
            shapes.tool_call(self._ctx, call)
            for call in recording.tools(wanted.get("name"))
            if wanted.get("sessionID") in (None, session_of(recording, call))
        ]

    def _verify(self, request: dict[str, Json]) -> Json:
        if unknown := [key for key in request if key not in _REQUEST_KEYS]:
            raise InputError(f"Unknown key '{unknown[0]}'. {suggestion(unknown[0], _REQUEST_KEYS)}")
        options = {key: value for key, value in request.items() if key != "timeoutMs"}
        if "timeoutMs" in request:
            options["timeout_s"] = request["timeoutMs"] / 1000
        verification = self._ctx.verification
        receipt = verification.run(**options)

        def saved(folder: str, path: str) -> str:
            return self._save(f"{receipt.id}/{folder}/{path}", verification.read(receipt, path))

        return shapes.camel_keys(asdict(receipt)) | {
            "startedAt": shapes.iso_time(receipt.started_at),
            "stdout": saved("logs", "stdout"),
            "stderr": saved("logs", "stderr"),
            "artifacts": [
                shapes.file(each) | {"file": saved("artifacts", each.path)}
                for each in receipt.artifacts
            ],
        }

    def _save(self, name: str, data: bytes) -> str:
        """A file that lasts as long as the judgment."""
        self._scratch = self._scratch or TemporaryDirectory(ignore_cleanup_errors=True)
        path = Path(self._scratch.name, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return str(path)
