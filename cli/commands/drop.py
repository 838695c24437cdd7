from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("drop")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--whole", is_flag=True, help="Take out all that a deleted or unlisted log gave.")
@options.reason
def command(call: Invocation, paths: tuple[str, ...], **given: Any) -> None:
    """Take a log's lost slots out of the scores.

    It also ends the faults of a log that was imported by name.
    """
    from openeval.store.commands.lost_slots import drop

    call.change(drop, *paths, **given)
