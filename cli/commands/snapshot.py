import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("snapshot")
@click.argument("name", required=False)
@options.reason
def command(call: Invocation, name: str | None, reason: str | None) -> None:
    """Name this point. Without a name, list the snapshots."""
    from openeval.cli.terminal import table
    from openeval.store.commands.snapshot import snapshot, snapshots

    named = None if name is None else snapshot(call.session, name, reason=reason)
    found = [named] if named else snapshots(call.session)
    rows = ([each.name, f"position {each.position}", each.head] for each in found)
    call.show(named or found, lambda _: table(rows))
