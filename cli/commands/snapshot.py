import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("snapshot")
@click.argument("name", required=False)
@click.option("--sign", metavar="KEY", help="Sign it, or the one of that name, with this SSH key.")
@options.reason
def command(call: Invocation, name: str | None, sign: str | None, reason: str | None) -> None:
    """Name this point. Without a name, list the snapshots.

    For a key in ssh-agent, give --sign its .pub file. A second person signs with the same name and
    their own key. The signed text names the store, run, position and head, and has each model's
    score, any corrected score, and each fault that fails a gate. Copies go to results/signatures/.
    """
    from openeval.cli.output.signatures import signed_lines
    from openeval.cli.terminal import table
    from openeval.store.commands.snapshot import SignedSnapshot, snapshot, snapshots

    if name is None and (sign is not None or reason is not None):
        option = "--reason" if sign is None else "--sign"
        raise click.UsageError(f"{option} needs the NAME of a snapshot.")
    named = None if name is None else snapshot(call.session, name, sign=sign, reason=reason)
    if isinstance(named, SignedSnapshot):
        call.show(named, signed_lines)
        return
    found = [named] if named else snapshots(call.session)
    rows = ([each.name, f"position {each.position}", each.head] for each in found)
    call.show(named or found, lambda _: table(rows))
