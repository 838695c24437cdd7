"""Brings in each eval run with its judge runs, one at a time, so that memory stays flat."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import fsum
from typing import NamedTuple

from openeval import EvalRun, Json, JudgeRun, Recording, parse_json
from openeval.plugins.openeval_compat.definitions import Definitions, limits_of
from openeval.plugins.openeval_compat.evidence import read_evidence
from openeval.plugins.openeval_compat.integrity import REPAIRED, Integrity
from openeval.plugins.openeval_compat.judge_runs import SourceJudgeRun
from openeval.plugins.openeval_compat.scores import read_scores
from openeval.plugins.openeval_compat.source import SourceRecord, SourceStore
from openeval.plugins.openeval_compat.source_scores import SourceJudgment
from openeval.unstable import (
    Address,
    Cost,
    Destination,
    Evidence,
    clean_id,
    dumps,
    encode_text,
    kept_path,
    loads,
    microseconds,
)

FINISHED = ".finished"
"""Ends the id of an execution that was first migrated while it was still running."""

_USAGE = ("session.step.ended", "session.step.failed", "session.usage.recorded")


class Judged(NamedTuple):
    """Where one of the source's judgments went: a judge run for each judge."""

    runs: dict[str, str]
    verdict: SourceJudgment


class Executions:
    def __init__(
        self, source: SourceStore, into: Destination, definitions: Definitions, integrity: Integrity
    ) -> None:
        self._source, self._into, self._definitions = source, into, definitions
        self._integrity, self._checks = integrity, integrity.checks
        self.eval_runs: dict[str, str] = {}
        """The source's id → ours."""
        self.judged: dict[str, Judged | None] = {}
        """By the source's id. None for a judge run that has no judgment."""
        self.folders: set[str] = set()
        self.other_files: dict[str, Address] = {}
        """The files that differ from those kept when their execution first came in."""
        self.costs: defaultdict[str, list[Cost]] = defaultdict(list)
        self.counts: Counter[str] = Counter()

    def bring_in(self) -> None:
        waiting = defaultdict(list)
        for record in self._source.records("judge_runs"):
            waiting[record.value["input"]["evalRunId"]].append(record.value["id"])
        for record in self._source.records("eval_runs"):
            run, evidence = self._eval_run(record)
            checkpoints = dict(self._checkpoints(record.value["id"]))
            for name in waiting.pop(record.value["id"], ()):
                for judge_run in self._source.records("judge_runs", id=name):
                    self._judge_run(judge_run, run, evidence, checkpoints)
        for eval_run, names in waiting.items():
            self._checks.gaps.append(
                f"runner.db: The eval run {eval_run} is missing, so {', '.join(names)} is kept "
                "only in the original database."
            )

    def _eval_run(self, record: SourceRecord) -> tuple[EvalRun, Evidence | None]:
        run, given, into = record.value, record.value["input"], self._into
        first_gap = len(self._checks.gaps)
        name, known = self._identify(run, into.eval_run(clean_id(run["id"])))
        files = self._keep("eval-runs", run, known)
        found = None
        if run.get("evidence"):
            found = read_evidence(run["evidence"], run.get("metrics"), self._integrity, into)
        recording = found or Recording(given["prompt"])
        recording.origin["image_id"] = given.get("imageId")
        recording.gaps = self._checks.gaps[first_gap:]
        if not run.get("evidence"):
            recording.gaps.append("OpenEval recorded no evidence for this run.")
        encoded = recording.encode()
        setup, environment = self._definitions.candidate(run)
        ours = EvalRun(
            name,
            clean_id(given["evalId"]),
            clean_id(given["model"]),
            given["repetition"],
            "interrupted" if run["state"] == "running" else run["state"],
            into.put(encoded),
            len(encoded),
            has_evidence=found is not None and not run.get("interrupted"),
            setup=setup,
            environment=environment,
            prompt=into.put(encode_text(given["prompt"])),
            limits=limits_of(given),
            started_at=microseconds(run["startedAt"]),
            elapsed_ms=run.get("elapsedMs"),
            cost_usd=self._cost(run, given["evalId"]),
            error=into.put(encode_text(run["error"])) if run.get("error") else None,
            replaces=run.get("replaces"),
            native=into.put(record.original),
            files=into.put(dumps(files)) if files and not known else None,
            stopped_early=run["state"] == "stopped",
        )
        self.eval_runs[run["id"]] = name
        if not known:
            into.add(ours)
        elif found and not found.gaps and known.recording != ours.recording:
            self._report_lasting_gaps(known)
        return known or ours, Evidence(found, ours.recording, into.blob) if found else None

    def _report_lasting_gaps(self, known: EvalRun) -> None:
        """Report the gaps of a run that came in damaged.

        Records never change, so restoring a file at the source does not mend one.
        """
        if known.recording and known.state != "interrupted":
            self._checks.gaps += (
                f"{gap} It is whole now, but only a new store can take it in."
                for gap in Recording.decode(self._into.blob(known.recording)).gaps
                if not gap.endswith(REPAIRED)
            )

    def _checkpoints(self, eval_run: str) -> Iterator[tuple[str, Recording | None]]:
        for record in self._source.records("evidence_checkpoints", eval_run_id=eval_run):
            reference = record.value
            yield reference["hash"], read_evidence(reference, None, self._integrity, self._into)

    def _judge_run(
        self,
        record: SourceRecord,
        of: EvalRun,
        evidence: Evidence | None,
        checkpoints: Mapping[str, Recording | None],
    ) -> None:
        run, into = record.value, self._into
        name, known = self._identify(run, into.judge_run(clean_id(run["id"])))
        files = self._keep("judge-runs", run, known)
        checks = [c.value for c in self._source.records("judge_checks", judge_run_id=run["id"])]
        # A decision cites what its check saw, which is a prefix unless the check was final.
        decisive = next((each for each in checks if each["id"] == run.get("decisionCheckId")), None)
        if decisive and (seen := decisive["checkpoint"]["hash"]) in checkpoints:
            prefix = checkpoints[seen]
            evidence = Evidence(prefix, into.put(prefix.encode()), into.blob) if prefix else None
        scores = read_scores(run, evidence, self._checks)
        self.counts["citations"] += sum(len(score.evidence) for score in scores.values())
        whole = SourceJudgeRun(run, scores, evidence, checks, self._events(run), files)
        first, *rest = whole.halves(name, of, self._definitions, into)
        first = replace(
            first,
            cost_usd=0 if run["input"]["kind"] == "code" else self._cost(run, of.eval),
            native=into.put(record.original),
            files=into.put(dumps(files)) if files and not known else None,
        )
        if not known:
            for half in (first, *rest):
                into.add(half)
        runs, verdict = {half.judge: half.id for half in (first, *rest)}, SourceJudgment.of(run)
        self.judged[run["id"]] = Judged(runs, verdict) if verdict else None

    def _identify(self, run: Json, known: Json) -> tuple[str, Json]:
        """Our id for an execution, and its record if we have it.

        Records never change, so one that came in unfinished and has since finished needs a second.
        """
        name = clean_id(run["id"])
        if known and known.state == "interrupted" and run["state"] != "running":
            was = parse_json(self._into.blob(known.native), name)
            if was["state"] == "running" and not run.get("interrupted"):
                find = self._into.judge_run if isinstance(known, JudgeRun) else self._into.eval_run
                return name + FINISHED, find(name + FINISHED)
        return name, known

    def _keep(self, parent: str, run: Json, known: EvalRun | JudgeRun | None) -> dict[str, Address]:
        self.folders.add(folder := f"{parent}/{run['id']}")
        files = self._source.folder.keep(folder, self._into.put, self._checks.gaps.append)
        if session := run.get("session"):
            self._integrity.check(session["database"], session["databaseHash"])
        if known:
            kept = loads(self._into.blob(known.files)) if known.files else {}
            if kept != files:
                self.other_files |= files
        self.counts["files"] += len(set(map(kept_path, files)))
        return files

    def _cost(self, run: Json, eval_id: str) -> float | None:
        usd: float | None = ((run.get("session") or {}).get("accounting") or {}).get("costUSD")
        if usd is None:
            usage = (event["data"] for event in self._events(run) if event["type"] in _USAGE)
            reported = fsum(each.get("cost") or 0 for each in usage)
            self.costs[clean_id(eval_id)].append(Cost(None, reported, 1))
        else:
            self.costs[clean_id(eval_id)].append(Cost(usd, usd))
        return usd

    def _events(self, run: Json) -> list[Json]:
        rows = self._source.records("events", execution_id=run["id"])
        return [row.value["event"] for row in rows]
