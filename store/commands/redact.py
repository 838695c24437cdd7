"""Erase a leaked text from the files on disk. The chain, the scores and the citations stand."""

from contextlib import ExitStack
from dataclasses import dataclass

from openeval.core.errors import InputError
from openeval.core.events.payloads import TextRedacted
from openeval.core.recording.redaction import Mask
from openeval.store.redaction.erasure import Erasure
from openeval.store.session import Session


@dataclass(frozen=True)
class Redaction:
    """What `redact` changed, and the log's head afterwards."""

    blobs: int
    eval_runs: list[str]
    """Those whose recordings changed. They are judged again only with `force`."""
    position: int
    head: str


def redact(session: Session, text: str, *, reason: str | None = None) -> Redaction:
    """Mask every copy of `text` in the whole store. If this is interrupted, repeat it."""
    mask = Mask(text)
    with ExitStack() as locks:
        with session.ledger.read() as reader:
            run, runs = session.find_run(reader), reader.runs()
            run = run or reader.newest_run() or session.require_run(reader)
        # A judge in flight could still quote the text.
        for each in sorted(each.id for each in runs):
            locks.enter_context(session.lock(each))
        with session.write() as writer:
            erasure = Erasure(writer, mask)
            replaced, eval_runs = erasure.run()
            if replaced:
                why = writer.put_text(reason and mask.string(reason))
                writer.append(run.id, TextRedacted(replaced, eval_runs, why))
            head = writer.head()
        session.ledger.purge()
    if left := erasure.numbers.left:
        places = "; ".join(f"{place} ({count:,})" for place, count in sorted(left.items()))
        raise InputError(
            f"The text remains as a number that cannot be masked, in: {places}. "
            "Every other copy in the store is masked."
        )
    return Redaction(len(replaced), eval_runs, head.position, head.hash)
