from typing import TYPE_CHECKING

import click

from openeval.cli.options import with_session

if TYPE_CHECKING:
    from openeval.store.session import Session


@click.command("prepare")
@click.option("--output", required=True, metavar="DIR", help="A new or empty folder.")
@click.option("--only-eval", multiple=True, metavar="ID", help="An eval, a group or a glob.")
@with_session
def command(session: "Session", as_json: bool, output: str, only_eval: tuple[str, ...]) -> None:
    """Write out the workspaces that candidates start in."""
    from openeval.cli.terminal import count, say, say_json
    from openeval.store.tools.prepare import prepare

    prepared = prepare(session, output, only_eval=only_eval)
    if as_json:
        say_json(prepared)
    else:
        lines = [f"{each.eval}: {count(each.files, 'file')} in {each.path}" for each in prepared]
        say(*lines or ["No eval has a prompt, so there is nothing to prepare."])
