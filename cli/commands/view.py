import click

from openeval.cli.invocation import Invocation, subcommand


@subcommand("view")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=4173, help="Default: 4173. 0 takes a free one."
)
def command(call: Invocation, port: int) -> None:
    """Serve the viewer on this machine, until Ctrl-C.

    A page's address holds its filters: `run=`, `category=`, `lab=`, `family=`, `model=`, `where=`,
    `by=`, `as_of=`, `theme=` and `private=1`. A script sends the token as `?token=…` or
    `Authorization: token …`.
    """
    from openeval.cli.terminal import tell
    from openeval.cli.viewer.server import ViewerServer

    tell(f"Reading {call.session.ledger.backend.name}")
    with ViewerServer(call.session, port) as server:
        call.show({"url": server.url}, lambda _: [server.url])
        # `tell` flushes stdout first, so a program that waits for the URL gets it.
        tell("Ctrl-C stops the viewer.")
        server.serve_until_interrupted()
