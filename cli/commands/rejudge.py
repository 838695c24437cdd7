from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, force_judging, subcommand


@subcommand("rejudge")
@click.argument("eval_runs", metavar="[EVAL_RUN]...", nargs=-1)
@options.filters
@options.sampling
@options.spending
@options.batching
@options.fail_under
@force_judging
@click.option(
    "--preview", is_flag=True, help="Record judgments and show the change; select nothing."
)
@click.option(
    "--within",
    type=float,
    metavar="POINTS",
    help="Preview only until each model's change is known to ± this.",
)
@click.option("--failed", is_flag=True, help="Also try what has failed three times.")
def command(call: Invocation, eval_runs: tuple[str, ...], **given: Any) -> int:
    """Judge recorded runs by the current judges.

    --within judges evals in the order of --seed. It checks the interval at 50 evals and after each
    further 10, and stops on its width alone. Unresolved scores widen it further, and a larger
    sample is not drawn for them. It asks for consent to the most that it can cost, and takes
    neither --sample nor --batch.
    """
    from openeval.store.commands.run import PreviewInterrupted, rejudge

    try:
        return call.work(rejudge, *eval_runs, **given)
    except PreviewInterrupted as stopped:
        call.finish(stopped.report, None)
        raise
