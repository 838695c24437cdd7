from typing import TYPE_CHECKING

import click

from openeval.cli import options

if TYPE_CHECKING:
    from openeval.store.session import Session


@click.command("plugins")
@options.with_session
def command(session: "Session", as_json: bool) -> None:
    """List what each plugin provides, and what failed."""
    from openeval.cli.main import BUILT_IN
    from openeval.cli.terminal import say, say_json
    from openeval.store.queries.plugins import plugins

    found = plugins(session)
    for plugin in found:
        taken = (name for name in plugin.provides.get("commands", ()) if name in BUILT_IN)
        plugin.errors.extend(
            f"'{name}' is a command already. The built-in is used." for name in taken
        )
    if as_json:
        say_json(found)
        return
    for plugin in found:
        lines = [f"  {kind}: {', '.join(names)}" for kind, names in plugin.provides.items()]
        lines += (f"  FAILED: {error}" for error in plugin.errors)
        say(f"{plugin} ({plugin.module})", *lines or ["  It provides nothing."])
