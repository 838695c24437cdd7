"""One Inspect sample as a recording with its scores."""

from collections.abc import Iterator
from dataclasses import replace

from openeval import HumanEdit, ImportedRun, ImportedScore, ImportOptions, Json, Recorder, as_text
from openeval.plugins.importers.inspect.conversation import record_conversation, resolved
from openeval.plugins.importers.inspect.outcome import outcome
from openeval.plugins.importers.inspect.usage import observe
from openeval.plugins.importers.records import as_name
from openeval.unstable import content_text, microseconds, split_reasoning

_WORDS = {"C": 1, "P": 0.5, "I": 0, "N": 0, "yes": 1, "true": 1, "no": 0, "false": 0}
_SAME = "UNCHANGED"
_NO_VERDICT = ("grader_failed", "scoring_failed")


class SampleReader:
    """Reads the samples of one log, whose header names their task, model and scorers."""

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

    def slot(self, sample_id: Json, epoch: Json) -> ImportedRun:
        """Return the slot of a sample, with no recording."""
        name = f"{self.task}/{as_name(sample_id)}"
        return ImportedRun(
            name, self.model, None, int(epoch), self.task, started_at=self._started_at
        )

    def read(self, sample: Json, raw: bytes) -> ImportedRun:
        """Return a sample's run. `raw` is kept as its native record."""
        recorder, attachments = Recorder(), sample.get("attachments") or {}
        said = record_conversation(recorder, sample)
        state, error = outcome(sample, self._candidate, recorder)
        observe(recorder.activity, sample, self._candidate)
        metadata = sample.get("metadata") or {}
        data = {**metadata, "metadata": metadata, "target": sample.get("target", "")}
        if sample.get("choices"):
            data["choices"] = sample["choices"]
        completion = resolved((sample.get("output") or {}).get("completion"), attachments)
        recording = recorder.finish(
            prompt=_prompt(recorder, resolved(sample.get("input"), attachments)),
            # What Inspect scored. An agent's submit tool sets it without adding a message.
            response=split_reasoning(as_text(completion))[1] if completion else said,
            data=data,
        )
        return replace(
            self.slot(sample["id"], sample.get("epoch", 1)),
            recording=recording,
            state=state,
            error=error,
            scores={} if sample.get("invalidation") else dict(self._scores(sample)),
            native=raw,
        )

    def _scores(self, sample: Json) -> Iterator[tuple[str, ImportedScore]]:
        for scorer, score in (sample.get("scores") or {}).items():
            history = score.get("history") or ()
            first, last = history[0] if history else score, score["value"]
            reason, value = as_text(first.get("explanation") or ""), first["value"]
            if isinstance(value, dict) or isinstance(last, dict):
                self._several.add(scorer)
            elif scorer in self._several and last != last:
                continue  # One NaN stands for all the keys, which are then unresolved.
            was = value if isinstance(value, dict) else {scorer: value}
            # An excluded sample has one NaN in place of all its keys.
            now = last if isinstance(last, dict) else dict.fromkeys(was, last)
            if first.get("reason") in _NO_VERDICT or reason.startswith("Grade not found in model"):
                was = {}
            edits = [each for each in history[1:] if each.get("value", _SAME) != _SAME]
            for key in now:
                given, edited = _number(was.get(key)), _number(now[key])
                changed = edits and _known(edited) != _known(given)
                edit = HumanEdit(_known(edited), _provenance(edits[-1])) if changed else None
                yield self.score_name(scorer, key), ImportedScore(given, reason, edit)


def _known(value: Json) -> Json:
    """Return a value, or None for NaN."""
    return value if value == value else None


def _number(value: Json) -> Json:
    if not isinstance(value, str):
        return value
    if (known := _WORDS.get(value, _WORDS.get(value.lower()))) is not None:
        return known
    try:
        return float(value)
    except ValueError:
        return value


def _provenance(edit: Json) -> str:
    who = edit.get("provenance") or {}
    when = f" on {who['timestamp']}" if who.get("timestamp") else ""
    author, reason = who.get("author") or "unknown", who.get("reason") or "No reason given"
    return f"{reason} (edited in Inspect by {author}{when})"


def _prompt(recorder: Recorder, given: Json) -> str | None:
    """Of an input that is a conversation, what the user said last."""
    if not isinstance(given, list):
        return None if given is None else as_text(given)
    asked = [message for message in given if message["role"] == "user"]
    return content_text(recorder, asked[-1].get("content")) if asked else None
