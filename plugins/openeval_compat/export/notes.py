"""What someone who opens the exported folder in OpenEval should expect."""

from collections.abc import Iterator, Sequence

from openeval import Json
from openeval.plugins.openeval_compat.export.database import Database
from openeval.plugins.openeval_compat.hashing import js_fingerprint
from openeval.plugins.openeval_compat.source_scores import SourceJudgment, source_scores
from openeval.unstable import ModelScore, same_score

_PROTOCOL = 4


def forecast(database: Database, ours: Sequence[ModelScore]) -> Iterator[str]:
    (benchmark,) = database.records("benchmark_runs")
    definition = benchmark["definition"]
    evals = {each["id"]: each for each in definition["evals"]}
    slots = [s for s in database.records("slots") if s["active"] and s["evalId"] in evals]
    verdicts, outdated = {}, 0
    for slot in slots:
        run = database.record("judge_runs", slot["judgeRunId"])
        if run and (verdict := SourceJudgment.of(run)):
            verdicts[run["id"]] = verdict
            wanted = _judge_hash(definition["judge"], evals[slot["evalId"]], run["input"])
            outdated += slot["judgeHash"] != wanted
    theirs = source_scores(definition, slots, verdicts, declared_only=False)
    yield from list(_changes(ours, theirs)) or ["Schema 5's rules change no score."]
    if outdated:
        yield (
            f"OpenEval will want to rejudge {outdated:,} of {len(verdicts):,} judged slots, whose "
            "judge hash covers an older rubric, heading or protocol. Their scores count until then."
        )
    else:
        yield "OpenEval will rejudge nothing, unless its judge prompt has changed since."


def _changes(ours: Sequence[ModelScore], theirs: Sequence[ModelScore]) -> Iterator[str]:
    here, there = ({each.model: each for each in side} for side in (ours, theirs))
    for model in here | there:
        if model not in there:
            yield f"OpenEval will not score {model}, which the source's last definition lacks."
        elif model not in here:
            yield f"OpenEval will also score {model}, which the source's last definition lists."
        elif not same_score(here[model], there[model]):
            yield f"Under schema 5's rules, {model} scores {there[model]}, not {here[model]}."


def _judge_hash(settings: Json, each: Json, last: Json) -> str:
    """What OpenEval would plan for an eval. `last`, a judge run's input, has the judge prompt."""
    judge = {"timeoutMs": settings["timeoutMs"]}
    inputs = {"protocol": _PROTOCOL, "rubric": each["judge"], "judge": judge}
    if each["judge"]:
        judge |= {key: settings[key] for key in ("model", "websearch") if key in settings}
        inputs["agent"] = last.get("agent")
    if each.get("code"):
        inputs["code"] = each["code"]["hash"]
        if each.get("codeCriteria"):
            inputs["codeIds"] = sorted(one["id"] for one in each["codeCriteria"])
        if last.get("verification"):
            judge["verification"] = last["verification"]
    return js_fingerprint(inputs)
