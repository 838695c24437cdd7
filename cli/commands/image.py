import click

from openeval.cli.invocation import Invocation, subcommand


@subcommand("image")
@click.option("--verification", is_flag=True, help="Only the image for verifications.")
def command(call: Invocation, verification: bool) -> None:
    """Build or fetch the images for Docker or Podman."""
    from openeval.store.tools.image import image

    built = image(call.session, verification=verification)
    call.show(built, lambda _: (f"{each.engine} has {each.image} ({each.id})." for each in built))
