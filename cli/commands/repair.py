import click

from openeval.cli.invocation import Invocation, subcommand


@subcommand("repair")
@click.option("--reason", required=True, help="What happened, for the log.")
def command(call: Invocation, reason: str) -> None:
    """Log what a damaged store has lost, so that work can go on."""
    from openeval.store.commands.repair import repair

    done = repair(call.session, reason=reason)
    logged = [*done.lost, f"The loss is logged at position {done.position}, head {done.head}"]
    call.show(done, lambda _: logged if done.lost else ["Nothing is lost. Nothing was logged."])
