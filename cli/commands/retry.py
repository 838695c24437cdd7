from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("retry")
@click.argument("eval_runs", metavar="EVAL_RUN...", nargs=-1, required=True)
@click.option("--dry-run", is_flag=True, help="Only show the work and its cost.")
@click.option("--force", is_flag=True, help="Also retry a run that completed and was scored.")
@options.spending
def command(call: Invocation, eval_runs: tuple[str, ...], dry_run: bool, **given: Any) -> int:
    """Attempt eval runs again that failed or were cut off."""
    from openeval.cli.output.work import print_plan
    from openeval.cli.terminal import say_json
    from openeval.store.commands.retry import plan_retry, retry

    if dry_run:
        limits = {name: given[name] for name in ("force", "max_cost")}
        (say_json if call.as_json else print_plan)(plan_retry(call.session, *eval_runs, **limits))
        return 0
    return call.work(retry, *eval_runs, **given)
