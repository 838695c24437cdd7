from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("log")
@click.option("--since", metavar="POINT", help="Only events after this point.")
@click.option("--type", metavar="TYPE", help="Only events of this type.")
@click.option("--limit", "-n", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@options.as_of
def command(call: Invocation, **given: Any) -> None:
    """List the events, oldest first."""
    from openeval.cli.output.events import event_lines
    from openeval.store.queries.log import log

    call.stream(log(call.session, **given), event_lines)
