"""One Inspect sample as a recording with its scores."""

from collections.abc import Iterator

from openeval import HumanEdit, ImportedRun, ImportedScore, ImportOptions, Json, Recorder, as_text
from openeval.plugins.importers.inspect.usage import observe
from openeval.plugins.importers.records import as_name
from openeval.unstable import EvalRunState, content_text, microseconds

_WORDS = {"C": 1, "P": 0.5, "I": 0, "N": 0, "yes": 1, "true": 1, "no": 0, "false": 0}
_LIMITS: dict[str, EvalRunState] = {
    "time": "timed_out",
    "working": "timed_out",
    "cost": "cost_limited",
}
_ATTACHMENT = "attachment://"


class SampleReader:
    def __init__(self, header: Json, options: ImportOptions) -> None:
        spec = header["eval"]
        self._candidate = spec["model"]
        self.task = options.task or as_text(spec["task"])
        self.model = options.model or as_text(spec["model"])
        # Unlike `stats`, this is there from the log's first write, so samples keep their ids.
        self._started_at = microseconds(spec.get("created"))
        self._names: dict[tuple[str, str], str] = {}
        for scorer in spec.get("scorers") or ():
            if not isinstance(scorer.get("metrics"), dict):
                self.score_name(scorer["name"], scorer["name"])
        results = (header.get("results") or {}).get("scores") or ()
        self._several = {
            each.get("scorer") for each in results if each.get("scorer") != each["name"]
        }
        self._several |= {
            s["name"] for s in spec.get("scorers") or () if isinstance(s.get("metrics"), dict)
        }

    def score_name(self, scorer: str, key: str) -> str:
        """A key of a dict score names its criterion, unless another scorer has that name."""
        if (scorer, key) not in self._names:
            self._names[scorer, key] = f"{scorer}_{key}" if key in self._names.values() else key
        return self._names[scorer, key]

    def read(self, sample: Json, raw: bytes) -> ImportedRun:
        recorder = Recorder()
        attachments = sample.get("attachments") or {}
        said = ""
        for message in sample.get("messages") or ():
            text = _message(recorder, _resolved(message, attachments) if attachments else message)
            # The input may hold example answers, which are not the candidate's.
            if message["role"] == "assistant" and message.get("source") != "input" and text.strip():
                said = text
        observe(recorder.activity, sample, self._candidate)
        metadata = sample.get("metadata") or {}
        data = {**metadata, "metadata": metadata, "target": sample.get("target", "")}
        if sample.get("choices"):
            data["choices"] = sample["choices"]
        completion = (sample.get("output") or {}).get("completion")
        recording = recorder.finish(
            prompt=_prompt(recorder, _resolved(sample.get("input"), attachments)),
            # What Inspect scored. An agent's submit tool sets it without adding a message.
            response=as_text(_resolved(completion, attachments) or said),
            data=data,
        )
        error, limit = sample.get("error"), sample.get("limit")
        state = _LIMITS.get(limit.get("type"), "stopped") if limit else "completed"
        return ImportedRun(
            f"{self.task}/{as_name(sample['id'])}",
            self.model,
            recording,
            int(sample.get("epoch", 1)),
            self.task,
            "failed" if error else state,
            as_text(error.get("message", error) if isinstance(error, dict) else error)
            if error
            else None,
            {} if sample.get("invalidation") else dict(self._scores(sample.get("scores") or {})),
            raw,
            self._started_at,
        )

    def _scores(self, scores: Json) -> Iterator[tuple[str, ImportedScore]]:
        for scorer, score in scores.items():
            history = score.get("history") or ()
            first, last = history[0] if history else score, score["value"]
            reason = as_text(first.get("explanation") or "")
            value = None if reason.startswith("Grade not found in model output") else first["value"]
            if isinstance(value, dict) or isinstance(last, dict):
                self._several.add(scorer)
            elif scorer in self._several and last != last:
                continue  # One NaN stands for all the keys, which are then unresolved.
            was, now = (
                each if isinstance(each, dict) else {scorer: each} for each in (value, last)
            )
            for key in now:
                edit = None
                if history and _number(now[key]) != _number(was.get(key)) and now[key] == now[key]:
                    edit = HumanEdit(_number(now[key]), _provenance(history))
                yield (
                    self.score_name(scorer, key),
                    ImportedScore(_number(was.get(key)), reason, edit),
                )


def _number(value: Json) -> Json:
    if not isinstance(value, str):
        return value
    if (known := _WORDS.get(value, _WORDS.get(value.lower()))) is not None:
        return known
    try:
        return float(value)
    except ValueError:
        return value


def _provenance(history: Json) -> str:
    edits = [each for each in history[1:] if each.get("value") != "UNCHANGED"]
    who = (edits[-1].get("provenance") if edits else None) or {}
    when = f" on {who['timestamp']}" if who.get("timestamp") else ""
    author, reason = who.get("author") or "unknown", who.get("reason") or "No reason given"
    return f"{reason} (edited in Inspect by {author}{when})"


def _prompt(recorder: Recorder, given: Json) -> str | None:
    """Of an input that is a conversation, what the user said last."""
    if not isinstance(given, list):
        return None if given is None else as_text(given)
    asked = [message for message in given if message["role"] == "user"]
    return content_text(recorder, asked[-1].get("content")) if asked else None


def _message(recorder: Recorder, message: Json) -> str:
    role, text = message["role"], content_text(recorder, message.get("content"))
    if role == "tool":
        error = message.get("error") or message.get("tool_error")
        said = (error.get("message") or error.get("type")) if isinstance(error, dict) else error
        recorder.answer(message.get("tool_call_id"), text, said or None)
        return text
    if isinstance(message.get("reasoning"), str):
        recorder.say("reasoning", message["reasoning"])
    recorder.say(as_text(role), text)
    for call in message.get("tool_calls") or ():
        recorder.call(as_text(call["function"]), call.get("arguments"), call.get("id"))
    return text


def _resolved(value: Json, attachments: Json) -> Json:
    if isinstance(value, str):
        return (
            attachments.get(value[len(_ATTACHMENT) :], value)
            if value.startswith(_ATTACHMENT)
            else value
        )
    if isinstance(value, dict):
        return {key: _resolved(each, attachments) for key, each in value.items()}
    return [_resolved(each, attachments) for each in value] if isinstance(value, list) else value
