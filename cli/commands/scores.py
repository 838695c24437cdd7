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
    """Print the scorecard, now or at any earlier point.

    Every --where must hold. Quote < and > in a shell. 10, 10.0 and "10" are one value, and other
    texts are exact. >=v3.9 compares versions and >=+3.9 numbers, where >=3.9 could mean either.
    A list has each of its items. (missing) matches an absent or empty value, and
    (unresolved) one that is still due. Runs that cannot be compared are left out, and counted in a
    note. No gate passes while such a run may yet match, or while a value is ambiguous or matches
    nothing.

    With --json, `selections` has what the notes say of each model: its `states`, `served_by`,
    `without_scores`, `shared_criteria`, `shared_tags` and imported `metrics`.
    """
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
