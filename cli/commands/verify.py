import click

from openeval.cli.invocation import Invocation, subcommand


@subcommand("verify")
@click.option("--head", metavar="HASH", help="Also check that this earlier head is in the chain.")
@click.option(
    "--signers", metavar="FILE", help="Also require signatures, by keys of this allowed_signers."
)
def command(call: Invocation, head: str | None, signers: str | None) -> int:
    """Check the chain, blobs, citations and projections.

    With --signers, the exit code is 1 if the store has no signature, or if one is by a key that
    FILE does not allow in the namespace `openeval`, does not fit its text, names another history,
    or gives figures that the ledger does not. It is also 1 if no signature covers what `scores`
    shows now.
    """
    from openeval.cli.terminal import say, say_json
    from openeval.core.text import count
    from openeval.store.queries.verify import verify

    report = verify(call.session, head=head, signers=signers)
    if call.as_json:
        say_json(report)
        return int(not report.ok)
    for each in report.problems:
        say(f"FAILED{f' at position {each.position}' if each.position else ''}: {each.message}")
    if report.ok:
        checked = (
            count(report.events, "event"),
            count(report.blobs, "blob"),
            count(report.citations, "citation"),
        )
        say(f"Verified {', '.join(checked)} and the projections.")
    if report.head_position:
        say(f"That head is in the chain, at position {report.head_position}.")
    if report.signatures:
        from openeval.cli.output.signatures import signature_lines

        say(*(line for each in report.signatures for line in signature_lines(each)))
    for loss in report.losses:
        say(loss)
    if report.redactions:
        say(f"The log records {count(report.redactions, 'redaction')}.")
    say(f"Position {report.position}, head {report.head}")
    return int(not report.ok)
