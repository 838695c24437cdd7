import click

from openeval.cli.invocation import Invocation, subcommand


@subcommand("prepare")
@click.option("--output", required=True, metavar="DIR", help="A new or empty folder.")
@click.option("--only-eval", multiple=True, metavar="ID", help="An eval, a group or a glob.")
def command(call: Invocation, output: str, only_eval: tuple[str, ...]) -> None:
    """Write out the workspaces that candidates start in."""
    from openeval.core.text import count
    from openeval.store.tools.prepare import prepare

    prepared = prepare(call.session, output, only_eval=only_eval)
    lines = [f"{each.eval}: {count(each.files, 'file')} in {each.path}" for each in prepared]
    nothing = "No eval has a prompt, so there is nothing to prepare."
    call.show(prepared, lambda _: lines or [nothing])
