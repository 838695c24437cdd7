from pathlib import Path

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("redact")
@click.option(
    "--text-file",
    required=True,
    metavar="FILE",
    help="Holds the text, so that no shell history does.",
)
@options.reason
def command(call: Invocation, text_file: str, reason: str | None) -> None:
    """Erase a leaked text from the store's files.

    It masks the text in recordings, native records, files, logs, reasons and quotes, also where
    JSON escapes it, and then rewrites the database. If it is interrupted, run it again. It fails
    where the text is part of an id or is a measured number. A redacted recording is judged again
    only with --force.

    On PostgreSQL it also erases the planner's statistics. It fails while a transaction, a
    replication slot or a standby holds the old rows.
    """
    from openeval.cli.terminal import say, say_json
    from openeval.core.text import count, read_text
    from openeval.store.commands.redact import redact

    done = redact(call.session, read_text(Path(text_file)).strip(), reason=reason)
    if call.as_json:
        say_json(done)
    elif done.blobs:
        recordings = count(len(done.eval_runs), "recording")
        say(f"Masked the text in {count(done.blobs, 'blob')}, which touches {recordings}.")
        say("Bundles, exports and imported files still have it.")
    else:
        say("The store does not hold that text.")
