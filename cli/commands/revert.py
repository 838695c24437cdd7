import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("revert")
@click.argument("point")
@options.reason
def command(call: Invocation, point: str, reason: str | None) -> None:
    """Restore a point's definition, selections and overrides."""
    from openeval.cli.output.diff import MOST_FLIPS
    from openeval.store.commands.revert import revert

    call.change(revert, point, reason=reason, max_reasons=None if call.as_json else MOST_FLIPS)
