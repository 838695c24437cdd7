"""What a command's function is given: its session, and the ways to print a result.

`--help` imports this module, so whatever is slow to import waits until a command runs.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from openeval.cli import options

if TYPE_CHECKING:
    from openeval.core.scoring.scorecard import Scorecard
    from openeval.store.session import Session
    from openeval.store.work.operation import RunReport

Result = TypeVar("Result")
Card = TypeVar("Card", bound="Scorecard")

_MOST_FAULTS = 10


class Invocation(NamedTuple):
    """One use of a command: its open session, and whether `--json` was given."""

    session: "Session"
    as_json: bool

    def show(self, result: Result, lines: Callable[[Result], Iterable[str]]) -> None:
        """Print a result as JSON, or else as its `lines`."""
        from openeval.cli.terminal import say, say_json

        say_json(result) if self.as_json else say(*lines(result))

    def stream(self, result: Result, lines: Callable[[Result], Iterable[str]]) -> None:
        """Print a result of any length as `show` does. No stored text may span two `lines`."""
        from openeval.cli.terminal import say_all, say_json

        say_json(result) if self.as_json else say_all(lines(result))

    def change(self, action: Callable[..., Any], *names: str, **given: Any) -> None:
        """Make a change to the store, and print what it moved."""
        from openeval.cli.output.diff import print_change

        print_change(action(self.session, *names, **given), self.as_json)

    def work(
        self, action: Callable[..., Any], *names: str, fail_under: float | None = None, **given: Any
    ) -> int:
        """Run an operation with consent and progress, print its report, and give the exit code."""
        from openeval.cli.output.progress import interaction

        with interaction() as hooks:
            report = action(self.session, *names, **given, **hooks)
        return self.finish(report, fail_under, is_present=not given.get("preview"))

    def finish(self, report: "RunReport", fail_under: float | None, is_present: bool = True) -> int:
        """Print an operation's report, and give the exit code. A gate, if given, alone decides."""
        from openeval.cli.output.work import exit_code, print_run

        if fail_under is None:
            print_run(report, self.as_json)
            return exit_code(report)
        report = self.checked(report, is_present)
        print_run(report, self.as_json)
        return gate(report, fail_under)

    def checked(self, card: Card, is_present: bool) -> Card:
        """Return a scorecard with all the faults that a gate must know of."""
        from dataclasses import replace

        from openeval.store.work.gates import score_faults

        return replace(card, faults=score_faults(self.session, card, is_present))


def gate(card: "Scorecard", percent: float) -> int:
    """Say why a checked scorecard fails a gate, and give the exit code."""
    from openeval.cli.terminal import tell

    if card.faults or card.passes(percent):
        return tell_faults(card.faults)
    short = [f"{m.model} ({m})" for m in card.shown().models if not m.reaches(percent)]
    tell(f"Not sure to reach {percent:g}%: {', '.join(short) or 'there are no results'}.")
    return 1


def tell_faults(faults: Sequence[str]) -> int:
    """Print what keeps any gate from passing, and give the exit code."""
    from openeval.cli.terminal import first, tell

    tell(*first([f"The gate fails. {each}" for each in faults], _MOST_FAULTS, "`scores --json`"))
    return int(bool(faults))


def subcommand(name: str) -> Callable[[Callable[..., int | None]], click.Command]:
    """Make a command of a function that takes an `Invocation` and may return an exit code."""

    def decorate(function: Callable[..., int | None]) -> click.Command:
        @click.command()
        @options.with_session
        def shared(session: "Session", as_json: bool, **given: Any) -> int | None:
            return function(Invocation(session, as_json), **given)

        command = click.command(name)(function)
        command.params += shared.params
        command.callback = shared.callback
        return command

    return decorate


model_names = options.together(
    click.argument("models", metavar="[MODEL]...", nargs=-1),
    click.option("--model", multiple=True, help="The same as MODEL."),
)
force_judging = click.option(
    "--force", is_flag=True, help="Judge again what is current, or has failed three times."
)
