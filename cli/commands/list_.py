from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("list")
@click.option(
    "--eval", "--only-eval", multiple=True, metavar="ID", help="An eval, a group or a glob."
)
@click.option("--model", "--only-model", "model", multiple=True, help="Only this model's.")
@click.option("--selected", is_flag=True, help="Only those that count.")
@options.where
@options.as_of
def command(call: Invocation, **given: Any) -> None:
    """List eval runs, selected or not."""
    from openeval.cli.output.eval_runs import eval_runs_lines
    from openeval.store.queries.eval_runs import list_eval_runs

    call.stream(list_eval_runs(call.session, **given), eval_runs_lines)
