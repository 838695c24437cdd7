from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("merge-runs")
@click.argument("names", metavar="[TO] FROM", nargs=-1, required=True)
@click.option("--source-run", metavar="ID", help="The run of the other store. Default: its newest.")
@options.reason
def command(call: Invocation, names: tuple[str, ...], **given: Any) -> None:
    """Fill this run's empty slots from another run or store.

    FROM is a benchmark run, a bundle, or a store's path or URL. TO is the same as --run.
    """
    from openeval.store.commands.merge_runs import merge_runs

    if len(names) > 2:
        raise click.UsageError("Merge one run at a time.")
    if len(names) == 2:
        call.session.run_name = names[0]
    call.change(merge_runs, names[-1], **given)
