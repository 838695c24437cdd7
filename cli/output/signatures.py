"""What was signed, and by whom."""

from collections.abc import Iterator

from openeval.cli.terminal import table
from openeval.core.scoring.aggregate import Bounds, ModelScore
from openeval.core.scoring.statistics.totals import corrected_text
from openeval.core.text import count, one_line
from openeval.store.commands.snapshot import SignedSnapshot
from openeval.store.queries._signatures import Signature
from openeval.store.signing.statement import SignedScore


def signed_lines(made: SignedSnapshot) -> Iterator[str]:
    """Say what has just been signed, and how to check it."""
    yield f"Signed '{made.name}' with the key {made.key}."
    yield f"Position {made.position}, head {made.head}"
    yield from _score_lines(made.scores, made.names)
    yield from (f"Text: {made.text_file}", f"Signature: {made.signature_file}")
    yield "With your public key in a file allowed_signers, anyone can check those two by:"
    yield f"  {made.check_command}"


def signature_lines(good: Signature) -> Iterator[str]:
    """Say who signed what, and what the signature leaves out."""
    yield f"{one_line(good.signer)} signed '{good.snapshot}' with the key {good.key}."
    yield f"  {one_line(good.benchmark)}, {good.run}, position {good.position}, head {good.head}"
    yield from _score_lines(good.scores, good.names)
    yield from (f"  These scores pass no gate: {one_line(fault)}" for fault in good.faults)
    if good.later_events:
        yield f"  Unsigned by this: {count(good.later_events, 'later event')}."
    else:
        yield "  No unsigned event came after."
    if good.differences:
        yield from (f"  {one_line(each)}" for each in good.differences)
        command = f"scores --run {good.run} --as-of {good.snapshot}"
        yield f"  `{command}` shows what was signed."
    if good.later_redactions:
        redactions = count(good.later_redactions, "later redaction")
        yield f"  Texts may differ from those that were signed, after {redactions}."


def _score_lines(scores: list[SignedScore], names: dict[str, str]) -> Iterator[str]:
    def named(model: str) -> str:
        return f"{model} ({one_line(names[model])})" if model in names else model

    rows = (
        [named(each.model), _figure(each), count(each.evals, "eval"), _corrected(each)]
        for each in scores
    )
    yield from (f"  {line}" for line in table(rows, right=(1,)))


def _corrected(score: SignedScore) -> str:
    if not (found := score.corrected):
        return ""
    edited = ", seen before a rubric edit" if found.rubric_edited else ""
    return f"corrected {corrected_text(found)} from {count(found.labels, 'labelled eval')}{edited}"


def _figure(score: SignedScore) -> str:
    shown = ModelScore(score.model, score.percentage, Bounds(score.lower, score.upper))
    return str(shown) if score.evals else "no score"
