from typing import Any

import click

from openeval.cli.invocation import Invocation, subcommand


@subcommand("label")
@click.argument("source", metavar="FILE|EVAL_RUN")
@click.argument("criterion", required=False)
@click.argument("value", metavar="[VALUE]", default="unset")
@click.option("--note", help="Why the label is right.")
def command(call: Invocation, **given: Any) -> None:
    """Record people's labels; change no score.

    VALUE is pass, fail, a number from 0 to 1, n/a, or null to take a label back.

    For a penalty, write 1 if it happened and 0 if not. In a FILE, `labelled_by` names the person,
    and `done_by` lists who has labelled the row. Leave `wording` as it is, and save the file as
    UTF-8.
    """
    from openeval.cli.output.labels import labelled_lines
    from openeval.store.commands.label import label

    call.show(label(call.session, **given), labelled_lines)
