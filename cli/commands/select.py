import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("select")
@click.argument("id")
@options.reason
def command(call: Invocation, id: str, reason: str | None) -> None:
    """Choose an earlier eval run or judgment for its slot."""
    from openeval.store.commands.select import select

    call.change(select, id, reason=reason)
