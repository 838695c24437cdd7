from typing import Any

import click

from openeval.cli.invocation import Invocation, subcommand


@subcommand("checkout")
@click.argument("point", required=False)
@click.option(
    "--path", multiple=True, metavar="FILE", help="Only this file, named from the benchmark."
)
@click.option("--force", is_flag=True, help="Also replace edits that the store does not hold.")
def command(call: Invocation, **given: Any) -> None:
    """Write a point's files back from the store.

    It writes settings, prompts, cases, judges and workspaces, and skips credentials and redacted
    files. It never writes outside the benchmark: such a file of cases goes to its eval's folder.
    """
    from openeval.store.commands.checkout import checkout

    done = checkout(call.session, **given)
    lines = [f"Wrote {name}" for name in done.written]
    lines += [f"Removed {name}, which the store keeps" for name in done.removed]
    lines += [f"Skipped {name}, which is withheld or not in a safe place" for name in done.skipped]
    call.show(done, lambda _: lines or ["The files already agree."])
