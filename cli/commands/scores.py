from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("scores")
@click.option(
    "--by", type=click.Choice(["group", "eval", "criterion", "category"]), help="Add rows."
)
@options.category
@options.as_of
@options.fail_under
def command(call: Invocation, by: str | None, fail_under: float | None, **given: Any) -> int:
    """Print the scorecard, now or at any earlier point."""
    from openeval.cli.output.scorecard import gate, print_scorecard
    from openeval.cli.terminal import say_json
    from openeval.store.queries.scores import scores

    card = scores(call.session, by=by or (None if call.as_json else "auto"), **given)
    say_json(card) if call.as_json else print_scorecard(card, all_rows=bool(by))
    return 0 if fail_under is None else gate(card, fail_under)
