"""The receipt of a migration."""

from collections.abc import Iterator

from openeval.cli.terminal import first, table, wrapped
from openeval.core.text import count
from openeval.store.migrating.receipt import MigrationReceipt, MigrationReport

_MOST_GAPS = 20
_NOUNS = {"events": "native event", "files": "original file"}


def report_lines(report: MigrationReport) -> Iterator[str]:
    for receipt in report.receipts:
        yield from _receipt(receipt)
        yield ""
    yield from _left_to_do(report)
    yield "Dry run: nothing was written." if report.dry_run else f"Store: {report.store}"


def _left_to_do(report: MigrationReport) -> Iterator[str]:
    if report.dry_run and any(each.gaps for each in report.receipts):
        yield "If you have a backup, restore the files with gaps first: records never change."
    if any(each.schema == 4 and not each.already_migrated for each in report.receipts):
        yield "`openeval check --fix` renames the `## Metric:` headings in your rubrics."


def _receipt(receipt: MigrationReceipt) -> Iterator[str]:
    merged = f", merged into {receipt.merged_into}" if receipt.merged_into else ""
    yield f"{receipt.folder} (schema {receipt.schema}{merged})"
    checked = (
        count(receipt.hashes_checked, "hash", "hashes"),
        count(receipt.quotes_checked, "quote"),
    )
    added = (
        "nothing; it was already migrated" if receipt.already_migrated else _listed(receipt.added)
    )
    yield wrapped(f"Found: {_listed(receipt.counts)}", "  ")
    yield f"  Added: {added}"
    yield f"  Checked: {' and '.join(checked)}, with {count(len(receipt.gaps), 'gap')}"
    yield f"  Cost: {receipt.cost}"
    rows = [["Model", "Before", "After", ""]]
    for each in receipt.scores:
        notes = [] if each.equal else ["DIFFERS"]
        if each.after.stale:
            notes.append(f"{each.after.stale} stale")
        rows.append([each.model, str(each.before), str(each.after), ", ".join(notes)])
    yield from (f"  {line}" for line in table(rows, right=(1, 2)))
    yield from (f"  {line}" for line in first([f"Gap: {gap}" for gap in receipt.gaps], _MOST_GAPS))


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(
        count(number, _NOUNS.get(kind) or kind.replace("_", " ").removesuffix("s"))
        for kind, number in counts.items()
    )
