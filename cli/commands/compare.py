from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("compare")
@click.argument("first", metavar="MODEL")
@click.argument("second", metavar="MODEL")
@options.where
@options.category
@options.as_of
def command(call: Invocation, **given: Any) -> None:
    """Say whether one model is really better than another."""
    from openeval.cli.output.comparison import comparison_lines
    from openeval.store.queries.compare import compare

    call.show(compare(call.session, **given), comparison_lines)
