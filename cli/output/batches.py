"""The batches that were sent to providers."""

from collections.abc import Iterator

from openeval.cli.terminal import moment, table, wrapped
from openeval.core.models.cost import dollars
from openeval.store.projections.provider_batches import Batch, waiting_notice


def batch_lines(batches: list[Batch]) -> Iterator[str]:
    if not batches:
        yield "No batch has been sent. `openeval run --batch` sends some."
        return
    heading = ["Batch", "Sent", "Model", "State", "Requests", "Replies", "Cost", "Provider's id"]
    yield from table([heading, *map(_row, batches)], right=(4, 5, 6))
    if notice := waiting_notice(batches):
        yield wrapped(notice)
    if unused := sum(each.unused for each in batches):
        yield wrapped(
            f"Replies that no result is made of yet: {unused:,}. `openeval run` uses those that "
            "match the files, at no cost."
        )


def _row(batch: Batch) -> list[str]:
    usd = batch.estimate_usd if batch.is_open else batch.cost_usd
    return [
        batch.id,
        moment(batch.sent_at),
        batch.model,
        batch.state.replace("_", " "),
        f"{batch.requests:,}",
        "-" if batch.is_open else f"{batch.replies:,}",
        "?" if usd is None else f"{'~' * batch.is_open}{dollars(usd)}",
        batch.handle or "-",
    ]
