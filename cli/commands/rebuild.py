from openeval.cli.invocation import Invocation, subcommand


@subcommand("rebuild")
def command(call: Invocation) -> None:
    """Replay the log into fresh projections."""
    from openeval.store.commands.rebuild import rebuild

    position, head, _ = rebuild(call.session)
    line = f"Replayed the log to position {position}, head {head}"
    call.show({"position": position, "head": head}, lambda _: [line])
