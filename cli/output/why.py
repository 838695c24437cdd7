"""A score, traced to its citations."""

from collections.abc import Iterator
from heapq import nlargest

from openeval.cli.output.eval_run import cited
from openeval.cli.terminal import credit, indented, moment, wrapped
from openeval.core.events.payloads import SelectionCause
from openeval.core.reporting.early_stops import check_line
from openeval.core.scoring.selection import STATE_MEANINGS
from openeval.core.scoring.tags import tag_text
from openeval.core.text import count
from openeval.store.queries.why import CriterionTrace, EvalTrace, Explanation, ScoreTrace, TagTrace

_MOST_CRITERIA = 25
"""For each eval, when there are several."""
_CAUSES: dict[SelectionCause, str] = {
    "judged": "when it was judged",
    "recorded": "when it was recorded",
    "models": "by a change of models",
    "adopted": "because it matches the judge",
    "selected": "by choice",
    "reverted": "by a revert",
    "imported": "on import",
    "merged": "by a merge",
    "migrated": "on migration",
}


def why_lines(found: Explanation) -> Iterator[str]:
    for model in found.models:
        yield f"{model.model}: {model.score}, the mean of {count(model.score.evals, 'eval')}"
        for each in model.evals:
            yield f"  {each.eval}: {each.score}, {_share(each)}"
            if each.score.unscored_evals:
                yield "    Its criteria are not all known yet, so it is wholly unresolved."
            shown = each.criteria if len(model.evals) == 1 else _costliest(each.criteria)
            for criterion in shown:
                name = f" ({criterion.name})" * (criterion.name != criterion.criterion)
                yield f"    {criterion.criterion}{name}: {_weighed(criterion)}"
                yield from (
                    indented(line, " " * 6) for score in criterion.scores for line in _score(score)
                )
            if more := len(each.criteria) - len(shown):
                yield f"    … and {more:,} criteria that lose no more; name the eval to see them"
            yield from (indented(line, " " * 4) for tag in each.tags for line in _tag(tag))
        if model.omitted_evals:
            yield f"  … and {model.omitted_evals:,} no worse; name the model, with --limit"
        yield ""
    if found.notes:
        yield from (*map(wrapped, found.notes), "")
    yield f"Position {found.position}, head {found.head[:32]}"


def _costliest(criteria: list[CriterionTrace]) -> list[CriterionTrace]:
    """Of a long list, keep the criteria that lose, or may lose, the most points."""

    def loss(trace: CriterionTrace) -> float:
        if not isinstance(trace.value, int | float):
            return abs(trace.weight) if trace.value is None else 0
        return max(trace.weight, 0) - trace.weight * trace.value

    return nlargest(_MOST_CRITERIA, criteria, loss) if criteria[_MOST_CRITERIA:] else criteria


def _share(trace: EvalTrace) -> str:
    if trace.score.is_left_out:
        return "left out of the mean, as no positive weight applies"
    adds = f"which adds {trace.points.lower:.4g} points"
    if all(each.weight == 1 for each in trace.criteria):
        return adds
    return f"{adds}; its positive weights come to {trace.positive_weight:g}"


def _weighed(trace: CriterionTrace) -> str:
    if trace.weight == 1:
        return credit(trace.value)
    text = f"{credit(trace.value)}, {'a penalty of' if trace.weight < 0 else 'at'} weight "
    if not isinstance(trace.value, int | float):
        return f"{text}{trace.weight:g}"
    verb = "loses" if trace.weight < 0 else "earns"
    return f"{text}{trace.weight:g}, {verb} {abs(trace.weight * trace.value):.4g}"


def _tag(tag: TagTrace) -> Iterator[str]:
    value = f"{tag_text(tag.value)}  {tag.judge_run or ''}".rstrip()
    yield f"tag {tag.tag}, repetition {tag.repetition} = {value}"
    details = [tag.reason, *(cited(each) for each in tag.evidence if each.kind != "recording")]
    yield from (indented(line, "  ") for line in details if line)


def _score(score: ScoreTrace) -> Iterator[str]:
    yield f"repetition {score.repetition} = {credit(score.value)}  {score.eval_run or ''}".rstrip()
    details = []
    if score.saving:
        details.append(wrapped(str(score.saving)))
    elif score.state in STATE_MEANINGS:
        details.append(f"{score.state}: {STATE_MEANINGS[score.state]}")
    details += [check_line(number, check) for number, check in enumerate(score.checks, 1)]
    if override := score.override:
        when = moment(override.time)
        details.append(f"overridden by {override.actor} at {when}: {override.reason}")
    if lapse := score.lapse:
        details.append(f"an override has lapsed (position {lapse.position}): {lapse.reason}")
    if score.unresolved:
        details.append(f"no judgment: {score.unresolved}")
    if score.judge_run:
        version = score.judge_version and f"version {score.judge_version[:12]}"
        facts = [score.judge, version, score.judge_model, score.distribution, "stale" * score.stale]
        about = ", ".join(filter(None, facts))
        details += [f"{score.judge_run} gave {credit(score.judged_value)}: {about}", score.reason]
        details += [cited(each) for each in score.evidence if each.kind != "recording"]
        details += [f"source {url}" for url in score.sources]
    if choice := score.selected:
        how = ": ".join(filter(None, [_CAUSES[choice.cause], choice.reason]))
        when = f"{moment(choice.time)} (position {choice.position})"
        details.append(f"selected by {choice.actor} at {when} {how}")
    yield from (indented(line, "  ") for line in details if line)
