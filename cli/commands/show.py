import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("show")
@click.argument("id")
@click.option(
    "--full", is_flag=True, help="Cut nothing, and add transcripts, artifacts and frozen sources."
)
@options.as_of
def command(call: Invocation, id: str, full: bool, as_of: str | None) -> None:
    """Show one eval run with its trace and every judgment."""
    from openeval.cli.output.eval_run import eval_run_lines
    from openeval.store.queries.eval_runs import show

    run = show(call.session, id, as_of=as_of)
    with call.session.ledger.read() as reader:
        call.stream(run, lambda run: eval_run_lines(reader, run, full))
