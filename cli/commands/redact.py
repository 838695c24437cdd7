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
    """Erase a leaked text from the store's files."""
    from openeval.cli.terminal import count, say, say_json
    from openeval.core.text import read_text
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
