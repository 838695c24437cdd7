"""The steps of an ATIF trajectory as a recording."""

from openeval import Json, Recorder, ToolCall, Usage, as_text
from openeval.plugins.importers.atif.files import Part, Trajectory, subagent_references
from openeval.plugins.importers.records import expecting
from openeval.unstable import content_text, microseconds, split_reasoning

_ROLES = {"system": "system", "user": "user", "agent": "assistant"}
_UNKNOWN_FAILURE = "A call failed, and the trajectory does not say which of its step's calls."


def usage_of(sent: Json, output: Json, cached: Json, cost: Json) -> Usage:
    """Convert counts whose input includes cache reads. No tokens at all means not counted."""
    if sent is None or output is None or not sent + output:
        return Usage(cost_usd=float(cost) if cost else None)
    read = int(cached or 0)
    cost = None if cost is None else float(cost)
    return Usage(max(int(sent) - read, 0), int(output), cache_read=read, cost_usd=cost)


class TrajectoryReader:
    """Records one trajectory, and notes its model, request and times."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.model: str | None = None
        self.request: list[str] = []
        """What the user said before the agent's first step."""
        self.times: list[int] = []
        self._said: set[str] = set()
        self._acted = False

    def read(self, trajectory: Trajectory, side: str | None = None) -> None:
        """Record every step, as the main session or as the session `side`."""
        first, last, recorder = trajectory.parts[0], trajectory.parts[-1], self._recorder
        with expecting("an ATIF trajectory", first.path):
            agent, earlier = first.value.get("agent") or {}, len(recorder.activity.usage)
            if side is None:
                recorder.origin |= {"agent": agent.get("name"), "version": agent.get("version")}
            else:
                recorder.activity.sessions += 1
            # A step often drops the provider that the agent's own entry names.
            self.model = as_text(agent.get("model_name") or "") or None
            subagents = dict(trajectory.subagents)
            self._parts(trajectory.parts, subagents, side)
            # These are embedded in a file, though no step refers to them.
            for name in list(subagents):
                self._subagent(name, subagents)
            self._reconcile(last.value.get("final_metrics") or {}, earlier)
        if trajectory.cut_short:
            self._missing("The trajectory continues in a file that is missing.")
        if self.times:
            recorder.activity.elapsed.append((min(self.times) // 1000, max(self.times) // 1000))

    def _parts(self, parts: list[Part], subagents: dict[str, list[Part]], side: str | None) -> None:
        for part in parts:
            for number, step in enumerate(part.value["steps"], 1):
                with expecting(f"an ATIF trajectory (step {number})", part.path):
                    self._step(step, side, part is not parts[0])
                for name, _ in subagent_references(step):
                    self._subagent(name, subagents)

    def _subagent(self, name: str, subagents: dict[str, list[Part]]) -> None:
        if child := subagents.pop(name, None):
            self._recorder.activity.sessions += 1
            self._parts(child, subagents, name)
        elif child is not None:
            self._missing("A subagent's trajectory is missing.")

    def _step(self, step: Json, side: str | None, continued: bool) -> None:
        recorder, role = self._recorder, _ROLES.get(step["source"])
        if role is None:
            raise ValueError(f"the source is {step['source']!r}")
        text = content_text(recorder, step.get("message"))
        copied = step.get("is_copied_context")
        if copied and (continued or side):
            # A handoff is marked as copied too, yet occurs nowhere else. It is context, not work.
            if text and text not in self._said:
                self._said.add(recorder.say("system", text, side).text)
            return
        self._said.add(text)
        inline, text = split_reasoning(text) if role == "assistant" else ("", text)
        for thought in filter(None, (step.get("reasoning_content"), inline)):
            recorder.say("reasoning", as_text(thought), side)
        recorder.say(role, text, side)
        self._tools(step, side)
        if time := microseconds(step.get("timestamp")):
            self.times.append(time)
        if ((step.get("extra") or {}).get("context_management") or {}).get("type") == "compaction":
            recorder.activity.compactions.update(["started", "completed"])
        if role == "user" and not self._acted:
            self.request.append(text)
        elif role == "assistant":
            if side is None and not self._acted:
                self._name_model(as_text(step.get("model_name") or ""))
            self._acted = True
            if not copied and step.get("llm_call_count") != 0:
                self._account(step.get("metrics") or {})

    def _name_model(self, name: str) -> None:
        if name and not (self.model or "").endswith(f"/{name}"):
            self.model = name

    def _tools(self, step: Json, side: str | None) -> None:
        recorder = self._recorder
        calls = [
            recorder.call(
                as_text(call["function_name"]),
                call.get("arguments"),
                call.get("tool_call_id"),
                side,
            )
            for call in step.get("tool_calls") or ()
        ]
        unnamed = []
        for result in (step.get("observation") or {}).get("results") or ():
            text = content_text(recorder, result.get("content"))
            if result.get("source_call_id"):
                recorder.answer(result["source_call_id"], text, text if _failed(result) else None)
            elif result.get("content") is not None or _failed(result):
                unnamed.append((text, _failed(result)))
        if unnamed:
            self._share(unnamed, [call for call in calls if call.status == "called"], side)
        # Some writers mark the call, or the step that holds one call, and not the result.
        whole_step = (step.get("extra") or {}).get("tool_result_is_error")
        for call, given in zip(calls, step.get("tool_calls") or (), strict=True):
            if _failed(given) or (whole_step and len(calls) == 1):
                call.status, call.error = "failed", call.content or ""
        if whole_step and len(calls) > 1 and all(call.status != "failed" for call in calls):
            recorder.gap(_UNKNOWN_FAILURE)

    def _share(
        self, results: list[tuple[str, bool]], calls: list[ToolCall], side: str | None
    ) -> None:
        """Record the results that name no call.

        Order proves nothing, so each open call gets all the results that name no call.
        """
        texts, failures = zip(*results, strict=True)
        text, failed = "\n".join(texts), any(failures) if len(calls) == 1 else all(failures)
        for call in calls:
            call.status = "failed" if failed else "succeeded"
            call.content, call.error = text, text if failed else None
        if len(calls) > 1:
            self._recorder.gap("Calls in one step share their output, which names none of them.")
            if any(failures) and not failed:
                self._recorder.gap(_UNKNOWN_FAILURE)
        elif not calls:
            for each in texts:
                self._recorder.say("tool", each, side)

    def _account(self, metrics: Json) -> None:
        keys = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
        self._recorder.activity.usage.append(usage_of(*map(metrics.get, keys)))
        self._recorder.activity.requests.update(["started", "succeeded"])

    def _reconcile(self, totals: Json, earlier: int) -> None:
        """Use the file's totals where a step has no counts. The `earlier` are other files'."""
        keys = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
        total = usage_of(*(totals.get(f"total_{key}") for key in keys))
        usage = self._recorder.activity.usage[earlier:]
        if total.input is None:
            return
        if not usage or any(each.input is None for each in usage):
            self._recorder.activity.usage[earlier:] = [total]
        elif (total.output or 0) > sum(each.output or 0 for each in usage):
            self._missing("The trajectory's own totals count more tokens than its steps do.")
        elif total.cost_usd and all(each.cost_usd is None for each in usage):
            self._recorder.activity.usage[earlier:] = [total]

    def _missing(self, what: str) -> None:
        self._recorder.gap(what)
        self._recorder.activity.complete = False


def _failed(call_or_result: Json) -> bool:
    """Return whether a call or its result is marked as an error. Each writer has its own key."""
    extra = call_or_result.get("extra") or {}
    flagged = extra.get("is_error") or extra.get("tool_result_is_error")
    return bool(flagged) or extra.get("status") in ("error", "failed")
