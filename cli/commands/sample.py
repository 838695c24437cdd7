from typing import Any

import click

from openeval.cli.invocation import Invocation, subcommand


@subcommand("sample")
@click.option("--size", type=click.IntRange(1), required=True, metavar="N", help="Evals a model.")
@click.option("--seed", type=int, metavar="S", help="Default: that of the last draw, else 0.")
@click.option("--output", "-o", metavar="FILE", help="Write a CSV to label in a spreadsheet.")
@click.option(
    "--criterion", multiple=True, metavar="ID", help="Also ask about this, which no judge has yet."
)
def command(call: Invocation, **given: Any) -> None:
    """Draw random evals for people to label.

    It takes --size evals of each model, with all their repetitions. A larger size with the same
    seed adds to the draw. People see the recording and its case. Of imported data they see only
    `target` and what a judge names, since the rest may hold a verdict.
    """
    from openeval.cli.output.labels import sample_lines
    from openeval.store.commands.sample import sample

    call.show(sample(call.session, **given), sample_lines)
