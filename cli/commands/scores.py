from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, gate, subcommand


@subcommand("scores")
@options.by
@options.where
@click.option("--corrected", is_flag=True, help="Add what people would give, from their labels.")
@options.category
@options.as_of
@options.fail_under
def command(call: Invocation, by: str | None, fail_under: float | None, **given: Any) -> int:
    """Print the scorecard, now or at any earlier point."""
    from openeval.cli.output.scorecard import print_scorecard
    from openeval.cli.terminal import say_json
    from openeval.store.queries.sliced_scores import scores

    if given["corrected"] and fail_under is not None:
        raise click.UsageError("--fail-under gates the judge's score, and not the corrected one.")
    card = scores(call.session, by=by or (None if call.as_json else "auto"), **given)
    if fail_under is not None:
        card = call.checked(card, is_present=given["as_of"] in (None, "now"))
    say_json(card) if call.as_json else print_scorecard(card, all_rows=bool(by))
    return 0 if fail_under is None else gate(card, fail_under)
