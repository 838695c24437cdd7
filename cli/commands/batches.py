from typing import Any

import click

from openeval.cli.invocation import Invocation, subcommand


@subcommand("batches")
@click.option("--cancel", is_flag=True, help="End the open batches early, and keep their replies.")
@click.option(
    "--forget", multiple=True, metavar="BATCH", help="Give a batch up. It may be paid for twice."
)
def command(call: Invocation, **given: Any) -> None:
    """List the batches sent to providers, or cancel them.

    A batch whose submission was cut off is `in doubt`, and is looked for in the provider's list
    before anything is sent again. That needs the key that sent it, and with Anthropic may take
    until the batch ends. Providers keep results for 29 days, after which a batch is `lost`. A
    cancelled batch may take ten minutes to end.
    """
    from openeval.cli.output.batches import batch_lines
    from openeval.store.commands.batches import batches

    call.show(batches(call.session, **given), batch_lines)
