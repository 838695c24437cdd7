import sys

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand

_ON_A_TERMINAL = 100


@subcommand("search")
@click.argument("text")
@click.option("--regex", is_flag=True, help="TEXT is a regular expression.")
@options.where
@click.option("--all", "everything", is_flag=True, help="Also runs and judgments not selected.")
@click.option(
    "--limit",
    type=click.IntRange(0),
    metavar="N",
    help=f"Stop after N passages; 0 is no limit. Default: {_ON_A_TERMINAL} on a terminal, else 0.",
)
@options.as_of
def command(
    call: Invocation,
    text: str,
    regex: bool,
    where: tuple[str, ...],
    everything: bool,
    limit: int | None,
    as_of: str | None,
) -> None:
    """Find passages in messages, tool calls and judges' reasons.

    Letter case is ignored. A tool call is searched by its name, input, error and output. Ids, case
    data and workspace files are not searched. --regex takes Python's syntax, and stops if one
    recording takes over a second. The exit code is 0 whether or not anything matches.
    """
    from contextlib import closing

    from openeval.cli.output.search import print_json, print_matches
    from openeval.core.searching.query import query_of
    from openeval.store.queries.search import SearchResult, stream_matches

    if limit is None and sys.stdout.isatty() and not call.as_json:
        limit = _ON_A_TERMINAL
    result, query = SearchResult(), query_of(text, regex, call.session.secrets())
    found = stream_matches(call.session, query, result, where, as_of, everything, limit or None)
    with closing(found):
        print_json(found, result) if call.as_json else print_matches(found, result, everything)
