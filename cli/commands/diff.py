from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand, tell_faults


@subcommand("diff")
@click.argument("before", metavar="POINT")
@click.argument("after", metavar="[POINT]", required=False)
@click.option(
    "--fail-on-drop",
    type=click.FloatRange(0),
    metavar="POINTS",
    help="Exit 1 if a model's lower bound fell by more.",
)
@click.option("--full", is_flag=True, help="List every flipped verdict and changed line.")
@options.where
@options.category
def command(call: Invocation, fail_on_drop: float | None, full: bool, **given: Any) -> int:
    """Show what moved between two points, and why.

    A point is a log position, a time, a snapshot or a bundle. The second defaults to now.

    One side is turned into the other a cause at a time, so the parts add up. In JSON the causes
    are, in that order: `weights`; `composition` (evals, models, repetitions, categories);
    `applicability` (n/a came or went); `judge_edited` (a judge or a case's data); `rejudged` (the
    same judge again); `new_recording`; `reselection`; `override`; and `clipping` (a negative mean
    raised to 0).

    With --where, a model's eval counts on both sides if any of its runs matches on either.
    """
    from openeval.cli.output.diff import MOST_FLIPS, diff_lines
    from openeval.cli.terminal import tell
    from openeval.store.queries.diff import diff

    found = diff(call.session, max_reasons=None if full or call.as_json else MOST_FLIPS, **given)
    call.stream(found, lambda _: diff_lines(found, full))
    if fail_on_drop is None:
        return 0
    if found.faults:
        return tell_faults(found.faults)
    from openeval.store.work.gates import diff_faults

    drops = found.drops(fail_on_drop)
    for each in drops:
        is_clipped = each.after and each.after.unclipped
        fall = f", by {each.drop:.1f} points before clipping" if is_clipped else ""
        tell(f"{each.model} dropped from {each.before} to {each.after or 'no score'}{fall}.")
    faults = diff_faults(call.session, found, given["before"], given["after"])
    return tell_faults(faults) or int(bool(drops))
