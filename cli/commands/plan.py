from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("plan")
@options.filters
@options.sampling
@options.composition
@options.batch
@click.option(
    "--max-cost", type=click.FloatRange(0), metavar="USD", help="Show what this would defer."
)
@click.option("--yes", "-y", is_flag=True, expose_value=False, hidden=True)
def command(call: Invocation, **given: Any) -> None:
    """Show the missing and changed work, why, and its cost."""
    from openeval.cli.output.work import print_plan
    from openeval.cli.terminal import say_json
    from openeval.store.commands.run import plan

    found = plan(call.session, **given)
    say_json(found) if call.as_json else print_plan(found, given["max_cost"])
