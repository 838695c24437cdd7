"""Schema 4 to 5: what was called a metric is a criterion. Only structure is renamed."""

import re

from openeval import Json, Migration

_HEADING = re.compile(r"(^\ufeff?|[\r\n])## Metric:(?=[ \t]*[a-z][a-z0-9_]*[ \t]*[—–-])")
"""A line that only starts like a heading is prose."""


class Schema4(Migration):
    """Converts OpenEval's schema 4 to 5, in which what was called a metric is a criterion.

    A schema 4 run scores only the criteria that its rubrics declare. Its metrics, which it never
    stored, are measured from the evidence.
    """

    name = "openeval-4"
    source = 4
    target = 5

    def convert(self, kind: str, record: Json) -> Json:
        if kind in ("benchmark_runs", "revisions"):
            for each in record["definition"]["evals"]:
                _declarations(each, "judge")
        elif kind == "judge_runs":
            _declarations(record["input"], "rubric")
            record["input"] |= {"kind": "llm", "protocol": 4}
            _judgment(record.get("judgment"))
        elif kind == "judge_checks":
            _judgment((record.get("decision") or {}).get("judgment"))
        elif kind == "snapshots":
            self._snapshot(record["payload"])
        elif kind == "submissions":
            for submission in record:
                _submission(submission.get("input"))
        return record

    def _snapshot(self, payload: Json) -> None:
        self.convert("benchmark_runs", payload["benchmark"])
        for run in payload["judgments"]:
            self.convert("judge_runs", run)
        for model in payload["scores"]:
            model["unscoredEvals"] = []
            for component in model["components"]:
                component["criterion"] = component.pop("metric")


def _declarations(holder: Json, rubric: str) -> None:
    holder["criteria"] = holder.pop("metrics")
    holder[rubric] = _HEADING.sub(r"\1## Criterion:", holder[rubric])


def _judgment(judgment: Json) -> None:
    if judgment:
        judgment["scores"] = {
            score.pop("id"): score | {"source": "judge.md"} for score in judgment.pop("metrics")
        }


def _submission(given: Json) -> None:
    """The audit holds rejected submissions too, which may have any shape. Those stay as written."""
    if isinstance(given, dict) and "metrics" in given:
        scores = given["scores"] = given.pop("metrics")
        if isinstance(scores, list) and all(isinstance(each, dict) for each in scores):
            ids = {each["id"] for each in scores if isinstance(each.get("id"), str)}
            if len(ids) == len(scores):
                given["scores"] = {each.pop("id"): each for each in scores}
