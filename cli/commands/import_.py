from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--format", metavar="NAME", help="Default: recognised by content.")
@click.option("--model", help="The model of every recording.")
@click.option("--task", metavar="NAME", help="The group, which prefixes each eval's id.")
@click.option("--messages-field", metavar="KEY", help="The key or column with a conversation.")
@click.option("--prompt-field", metavar="KEY", help="The key or column with the prompt.")
@click.option("--response-field", metavar="KEY", help="The key or column with the response.")
@click.option("--model-field", metavar="KEY", help="The one with the model. Default: model.")
@click.option("--task-field", metavar="KEY", help="The one with the eval's id. Default: task_id.")
@click.option(
    "--trial-field", metavar="KEY", help="The one with the trial, from 0. Default: trial."
)
@click.option(
    "--score-field", "score_fields", multiple=True, metavar="KEY", help="One with a score."
)
@click.option(
    "--scale", multiple=True, metavar="NAME=LOW:HIGH", help="Map a scorer's range onto 0 to 1."
)
@click.option("--new", is_flag=True, help="Import into a new benchmark run.")
@options.reason
def command(call: Invocation, paths: tuple[str, ...], **given: Any) -> int:
    """Add other tools' recordings, from files or folders.

    Files are UTF-8, or UTF-16 with a BOM, and may be packed with gzip. In a folder, hidden files
    are ignored, and each skipped file that might be a log is named. A bad record gives the exit
    code 1, and the rest are imported. A file that cannot be read to its end adds nothing.

    Of two recordings for one slot, the later one in its source counts, or else that of the source
    that began later. Without an order, unnumbered ones are repetitions, equal ones count once, and
    others leave the slot unresolved. A later source replaces all repetitions of each eval and model
    that it plans, unless its own start above 1. A session that has grown replaces its earlier
    recording, unless text was redacted from that.
    """
    from openeval.cli.output.imports import import_lines, problem_lines
    from openeval.cli.terminal import tell
    from openeval.store.commands.import_recordings import import_recordings

    report = import_recordings(call.session, *paths, **given)
    call.show(report, import_lines)
    tell(*problem_lines(report))
    return int(bool(report.problems))
