from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("merge-runs")
@click.argument("names", metavar="[TO] FROM", nargs=-1, required=True)
@click.option(
    "--source-run", metavar="ID", help="The run of the other store. Default: this benchmark's."
)
@options.reason
def command(call: Invocation, names: tuple[str, ...], **given: Any) -> int:
    """Fill this run's empty slots from another run or store.

    FROM is a benchmark run, a bundle, or a store's path or URL. TO is the same as --run.

    An empty store becomes an exact copy of the other. Otherwise only what is current here is taken,
    with its overrides, labels and draws, but no signatures. Where the two runs have overridden a
    score differently, this run's decision stays and the exit code is 1.
    """
    from openeval.cli.output.diff import print_change
    from openeval.cli.terminal import credit, tell
    from openeval.store.commands.merge_runs import merge_runs

    if len(names) > 2:
        raise click.UsageError("Merge one run at a time.")
    if len(names) == 2:
        if call.session.run_name not in (None, names[0]):
            raise click.UsageError("Name the run once: as TO, or with --run.")
        call.session.run_name = names[0]
    done = merge_runs(call.session, names[-1], **given)
    if done.events or call.as_json or not done.conflicts:
        print_change(done, call.as_json)
    for each in done.conflicts:
        ours, theirs = (
            f"{side.actor} {'lifted the override' if side.lifted else f'set {credit(side.value)}'}"
            for side in (each.ours, each.theirs)
        )
        tell(f"Conflict: {each.eval_run} {each.criterion}: here {ours}, there {theirs}.")
    if done.conflicts:
        tell("This run's decisions stay. Use `openeval override` on either side until they agree.")
    return int(bool(done.conflicts))
