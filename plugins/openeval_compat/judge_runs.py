"""One of OpenEval's judge runs as ours, which hold one judge's judgment each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from openeval import CriterionScore, EvalRun, Json, JudgeRun, Judgment
from openeval.plugins._shared.typescript.spelling import snake_case
from openeval.plugins.openeval_compat.definitions import Definitions
from openeval.plugins.openeval_compat.judge_specs import CODE, RUBRIC
from openeval.plugins.openeval_compat.transcripts import transcript
from openeval.unstable import (
    Address,
    Destination,
    Evidence,
    JudgeDetail,
    JudgeRunState,
    derived_id,
    microseconds,
)

_JUDGES = {"llm": [RUBRIC], "code": [CODE], "hybrid": [RUBRIC, CODE]}


@dataclass(frozen=True)
class SourceJudgeRun:
    """A source's record, with all that belongs to it."""

    record: Json
    scores: Mapping[str, CriterionScore]
    evidence: Evidence | None
    """What its citations point into."""
    checks: Sequence[Json]
    events: Sequence[Json]
    files: Mapping[str, Address]

    def halves(
        self, name: str, of: EvalRun, definitions: Definitions, into: Destination
    ) -> Iterator[JudgeRun]:
        """Yield our judge runs, one for each judge.

        The first has the id `name`. The code half of a hybrid run follows it.
        """
        run, given, evidence = self.record, self.record["input"], self.evidence
        judges = _JUDGES[given["kind"]]
        cited = [evidence.address, evidence.recording.origin["manifest"]] if evidence else []
        for judge in judges:
            own = {c: s for c, s in self.scores.items() if len(judges) == 1 or s.source == judge}
            if judge == RUBRIC:
                spec = definitions.rubric(
                    of.eval, given["rubric"], given["criteria"], given["model"]
                )
                detail = self._rubric_detail(own)
            else:
                spec = definitions.code(of.eval, given, given.get("verification"))
                detail = self._code_detail(own, into)
            detail = replace(detail, error=run.get("error"), attachments=[a for a in cited if a])
            is_first = judge == judges[0]
            timed = run if is_first else run.get("code") or run
            yield JudgeRun(
                name if is_first else derived_id("judge", name, judge),
                of.id,
                judge,
                self._state(),
                detail.judgment.values,
                into.put(detail.encode()),
                spec,
                model=given["model"] if judge == RUBRIC else None,
                started_at=microseconds(timed.get("startedAt")),
                elapsed_ms=timed.get("elapsedMs"),
                part_of=None if is_first else name,
                checks=len(self.checks) if judge == RUBRIC else 0,
                of_stopped_run=of.stopped_early,
            )

    def _state(self) -> JudgeRunState:
        """Return its state in our words.

        A monitor can end without a judgment. That is neither a result to reuse nor a failure.
        """
        state = self.record["state"]
        undecided = state == "completed" and not self.record.get("judgment")
        unfinished = state == "running" or self.record.get("interrupted")
        return "interrupted" if undecided or unfinished else state

    def _rubric_detail(self, scores: dict[str, CriterionScore]) -> JudgeDetail:
        accounting = (self.record.get("session") or {}).get("accounting") or {}
        return JudgeDetail(
            Judgment(scores, {"checks": list(self.checks)} if self.checks else None),
            transcript=list(transcript(self.events)),
            tokens=accounting.get("tokens"),
        )

    def _code_detail(self, scores: dict[str, CriterionScore], into: Destination) -> JudgeDetail:
        code = self.record.get("code") or {}
        output = code.get("output")
        if isinstance(output, dict) and scores:
            output = {key: value for key, value in output.items() if key != "scores"} or None
        paths = (code[stream] for stream in ("stdout", "stderr") if code.get(stream))
        logs = (self.files.get(path.replace("\\", "/")) for path in paths)
        return JudgeDetail(
            Judgment(scores, output),
            log="".join(into.blob(log).decode(errors="replace") for log in logs if log),
            verifications=list(map(_receipt, code.get("verifications") or ())),
        )


def _receipt(theirs: Json) -> Json:
    """A verification, under the keys of ours. Its logs and artifacts are among the kept files."""
    commands = [_snake_keys(each) for each in theirs.get("commands") or ()]
    started = microseconds(theirs.get("startedAt"))
    return _snake_keys(theirs) | {"commands": commands, "started_at": started}


def _snake_keys(table: Mapping[str, Json]) -> dict[str, Json]:
    return {snake_case(key): value for key, value in table.items()}
