from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("override")
@click.argument("eval_run")
@click.argument("criterion")
@click.argument("value", metavar="[VALUE]", default="unset")
@click.option("--lift", is_flag=True, help="Remove the override.")
@options.reason
def command(call: Invocation, **given: Any) -> None:
    """Set a person's score, which outlives rejudging.

    VALUE is a number from 0 to 1, null for unresolved, or n/a for an optional criterion.
    """
    from openeval.store.commands.override import override

    call.change(override, **given)
