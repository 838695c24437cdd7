from typing import TYPE_CHECKING

import click

from openeval.cli.options import with_session

if TYPE_CHECKING:
    from openeval.store.session import Session


@click.command("image")
@click.option("--verification", is_flag=True, help="Only the image for verifications.")
@with_session
def command(session: "Session", as_json: bool, verification: bool) -> None:
    """Build or fetch the images for Docker or Podman."""
    from openeval.cli.terminal import say, say_json
    from openeval.store.tools.image import image

    built = image(session, verification=verification)
    if as_json:
        say_json(built)
    else:
        say(*(f"{each.engine} has {each.image} ({each.id})." for each in built))
