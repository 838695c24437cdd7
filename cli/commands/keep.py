import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("keep")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@options.reason
def command(call: Invocation, paths: tuple[str, ...], reason: str | None) -> None:
    """Go on counting the slots that a listed log has lost."""
    from openeval.store.commands.lost_slots import keep

    call.change(keep, *paths, reason=reason)
