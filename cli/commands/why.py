from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("why")
@click.argument("names", metavar="[MODEL [EVAL [CRITERION]]]", nargs=-1)
@click.option("--model", help="The same as MODEL.")
@click.option("--eval", metavar="ID", help="An eval, a group or a glob.")
@click.option("--criterion", metavar="ID", help="The same as CRITERION.")
@click.option(
    "--limit", type=click.IntRange(1), default=20, metavar="N", help="Evals a model, worst first."
)
@options.category
@options.as_of
def command(call: Invocation, names: tuple[str, ...], **given: Any) -> None:
    """Trace a score down to its judgments and quotes."""
    from openeval.cli.output.why import why_lines
    from openeval.store.queries.why import why

    unnamed = [key for key in ("model", "eval", "criterion") if given[key] is None]
    if len(names) > len(unnamed):
        raise click.UsageError("Give at most a model, an eval and a criterion.")
    given.update(zip(unnamed, names, strict=False))
    call.show(why(call.session, **given), why_lines)
