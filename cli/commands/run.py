from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, force_judging, subcommand


@subcommand("run")
@options.filters
@options.sampling
@options.composition
@options.spending
@options.batching
@options.fail_under
@force_judging
@click.option(
    "--watch", is_flag=True, help="Go on, and do the work that each saved file calls for."
)
def command(call: Invocation, watch: bool, **given: Any) -> int:
    """Record and judge what is missing or changed."""
    from openeval.store.commands.run import run

    if watch:
        if given.pop("force"):
            raise click.UsageError("--force would judge everything again at each save.")
        return _watch(call, **given)
    return call.work(run, **given)


def _watch(call: Invocation, fail_under: float | None, **given: Any) -> int:
    from openeval.cli.output.progress import interaction
    from openeval.cli.terminal import tell
    from openeval.store.commands.watch import watch

    with interaction() as hooks:
        for outcome in watch(call.session, **given, **hooks):
            if isinstance(outcome, Exception):
                tell(f"Error: {outcome}")
            else:
                call.finish(outcome, fail_under)
            tell("Watching for changes. Ctrl-C stops.")
    return 0
