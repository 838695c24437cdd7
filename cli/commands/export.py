import sys
from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, gate, subcommand


@subcommand("export")
@click.option(
    "--format",
    "name",
    required=True,
    metavar="NAME",
    help="jsonl, csv, markdown, junit, png, svg, html, bundle, openeval5, or a plugin's.",
)
@click.option("--output", "-o", default="-", metavar="PATH", help="Default: stdout, for text.")
@options.where
@options.by
@options.category
@options.as_of
@click.option(
    "--since", metavar="POINT", help="markdown, html: add what moved since a point or a bundle."
)
@click.option("--chart", metavar="NAME", help="png, svg: scorecard, totals, radar or heatmap.")
@click.option("--theme", metavar="NAME", help="png, svg: light or dark.")
@click.option("--recordings", is_flag=True, help="html: include recordings and reasons.")
@click.option("--option", multiple=True, metavar="KEY=VALUE", help="For a plugin's format.")
@options.fail_under
def command(
    call: Invocation,
    name: str,
    output: str,
    option: tuple[str, ...],
    fail_under: float | None,
    **given: Any,
) -> int:
    """Write the results as a report, chart, table or store."""
    from openeval.cli.terminal import say_json, tell
    from openeval.core.extensions.members import member
    from openeval.core.reporting.exporter import Exporter
    from openeval.store.queries.export import export, exporter_for

    chosen = {key: value for key, value in given.items() if value}
    for each in option:
        key, equals, value = each.partition("=")
        if not equals or key in ("session", "format", "output", "by", "where"):
            problem = f"'{each}' is not a format's KEY=VALUE."
            raise click.BadParameter(problem, param_hint="--option")
        chosen[key] = value
    shared = ("as_of", "by", "category", "since", "where")
    own = {key: chosen[key] for key in chosen if key not in shared}
    # Where stdout is a file that the shell appends to, its path must not be replaced.
    piped = output in ("-", "/dev/stdout")
    if piped and member(exporter_for(call.session, name, own)[0], Exporter, "binary"):
        raise click.UsageError(f"The {name} format is not text. Add --output PATH.")
    done = export(call.session, name, sys.stdout.buffer if piped else output, **chosen)
    tell(*done.notes)
    if done.output and call.as_json:
        say_json(done)
    elif done.output:
        tell(f"Wrote {done.output}, at position {done.position}.")
    if fail_under is None:
        return 0
    return gate(call.checked(done.scorecard, chosen.get("as_of") in (None, "now")), fail_under)
