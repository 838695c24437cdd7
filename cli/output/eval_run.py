"""One eval run, with its trace and every judgment."""

from collections.abc import Iterator

from openeval.cli.terminal import credit, indented, moment, shortened, wrapped
from openeval.core.codec import Json
from openeval.core.judging.judgment import CriterionScore
from openeval.core.judging.tags import TagValue
from openeval.core.models.cost import dollars
from openeval.core.recording.citations import Citation
from openeval.core.recording.evidence import item_text
from openeval.core.reporting.early_stops import check_line
from openeval.core.reporting.views import EvalRunView, JudgeRunView
from openeval.core.scoring.tags import tag_text
from openeval.core.scoring.weighting import penalty_mark
from openeval.core.text import as_text
from openeval.store.ledger.reader import Reader
from openeval.store.queries.judgment_details import ReceiptView, receipts, settings, transcript

_LONGEST = 2000


def eval_run_lines(reader: Reader, run: EvalRunView, full: bool) -> Iterator[str]:
    yield f"{run.id}: {run.eval}, {run.model}, repetition {run.repetition}"
    selected = "selected" if run.selected else "not selected"
    yield ", ".join([run.state, selected, *_metrics(run.metrics)])
    if run.saving:
        yield wrapped(str(run.saving))
    yield from (f"Tag {name}: {tag_text(value)}" for name, value in run.tags.items())
    if run.error:
        yield f"Error: {run.error}"
    yield from (f"Not captured: {gap}" for gap in run.gaps)
    texts = {m["id"]: (m["role"], m["text"]) for m in run.messages}
    texts |= {call.id: ("tool call", item_text(call)) for call in run.tools}
    for item in run.trace:
        if texts[item][1]:
            yield from ("", f"[{item}] {texts[item][0]}", _block(texts[item][1], full))
    for judgment in run.judgments:
        yield ""
        yield from _judgment(reader, judgment, run, full)
    for each in run.overrides:
        what = "lapsed" if each.lapsed else "lifted" if each.lifted else f"= {credit(each.value)}"
        force = ", in force" if each.in_force else ""
        yield ""
        yield f"Override of {each.criterion} {what} by {each.actor} at {moment(each.time)}{force}"
        yield indented(each.reason or "")


def _metrics(metrics: Json) -> Iterator[str]:
    if tokens := metrics.get("tokens"):
        yield f"{tokens['input']:,} tokens in, {tokens['output']:,} out"
    if (usd := metrics.get("cost", {}).get("usd")) is not None:
        yield dollars(usd)
    if (elapsed := metrics.get("timing", {}).get("elapsed_ms")) is not None:
        yield f"{elapsed / 1000:.1f} s"


def _judgment(reader: Reader, run: JudgeRunView, of: EvalRunView, full: bool) -> Iterator[str]:
    facts = [run.judge, run.state, "selected" if run.selected else "not selected", run.model]
    facts += [run.distribution, None if run.purpose == "score" else run.purpose]
    yield f"{run.id}: {', '.join(filter(None, facts))}"
    for criterion, score in run.scores.items():
        ignored = run.selected and of.scored_by.get(criterion) != run.id
        weight = of.weights.get(criterion, 1)
        weighed = f", weight {weight:g}{penalty_mark(weight)}" if weight != 1 else ""
        yield f"  {criterion} = {credit(score.value)}{weighed}{' (not counted)' * ignored}"
        yield from _grounds(score, full)
    for name, tag in run.tags.items():
        ignored = run.selected and of.tagged_by.get(name) != run.id
        yield f"  tag {name} = {tag_text(tag.value)}{' (not counted)' * ignored}"
        yield from _grounds(tag, full)
    for number, check in enumerate(run.checks, 1):
        yield f"  {check_line(number, check)}"
        if check.reason:
            yield _block(check.reason, full)
    output = run.output
    if run.checks:
        output = {key: value for key, value in output.items() if key not in ("checks", "ending")}
        if ending := run.output.get("ending"):
            yield f"  {ending}"
    extras = {"Error": run.error, "Output": output, "Log": run.log.rstrip()}
    for turn in transcript(reader, of, run) if full else run.transcript:
        if full or (run.error and turn["role"] == "assistant"):
            calls = (f"{call['name']} {call['arguments']}" for call in turn.get("calls", ()))
            said = [turn.get("text", ""), *calls]
            extras[f"Turn {len(extras) - 2} ({turn['role']})"] = "\n".join(filter(None, said))
    if full:
        made_with = settings(reader, run).items()
        extras["Settings"] = "\n".join(f"{name} = {value}" for name, value in made_with)
        extras["Frozen source"] = run.source_text
    for title, value in extras.items():
        if value:
            yield from (f"  {title}:", _block(as_text(value), full))
    for receipt in receipts(reader, run):
        yield from _receipt(reader, receipt, full)


def _receipt(reader: Reader, receipt: ReceiptView, full: bool) -> Iterator[str]:
    started = f", started {moment(receipt.started_at)}" if receipt.started_at else ""
    yield f"  Verification {receipt.id}: {receipt.state}{started}"
    yield from (_block(f"$ {each.line} ({each.ending})", full) for each in receipt.commands)
    yield from (indented(f"{name}: {value}") for name, value in receipt.facts.items())
    for name, text in receipt.outputs.items():
        yield from (f"  Its {name}:", _block(text.rstrip("\n"), full))
    for artifact in receipt.artifacts:
        if not full:
            yield f"  Its artifact {artifact.path}; --full shows it"
        elif (content := artifact.text(reader)) is None:
            yield f"  Its artifact {artifact.path} is {'binary' if artifact.address else 'lost'}."
        else:
            yield from (f"  Its artifact {artifact.path}:", indented(content.rstrip("\n")))


def _grounds(given: CriterionScore | TagValue, full: bool) -> Iterator[str]:
    if given.reason:
        yield _block(given.reason, full)
    yield from (indented(cited(each)) for each in given.evidence if each.kind != "recording")
    yield from (indented(f"source {url}") for url in given.sources)


def cited(citation: Citation) -> str:
    target = " ".join(str(each) for each in (citation.kind, citation.id, citation.path) if each)
    return f"cites {target}: “{citation.quote}”" if citation.quote else f"cites {target}"


def _block(text: str, full: bool) -> str:
    return indented(text if full else shortened(text, _LONGEST, "--full"))
