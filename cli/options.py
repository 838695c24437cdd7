"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def with_session(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options of every command. The function gets `session` and `as_json` first.

    What it returns is the exit code.
    """

    @wraps(function)
    def opened(
        benchmark: str, store: str | None, run: str | None, as_json: bool, **options: Any
    ) -> Any:
        from openeval.cli.terminal import tell
        from openeval.store.session import Session

        with (
            Session(benchmark, store=store, run=run, notify=tell) as session,
            session.environment(),
        ):
            return function(session, as_json, **options)

    return together(
        click.option("--benchmark", default=".", metavar="DIR", help="The benchmark folder."),
        click.option(
            "--store",
            metavar="PATH|URL",
            help="Default: $OPENEVAL_STORE, else results/openeval.db.",
        ),
        click.option("--run", metavar="ID", help="The benchmark run. Default: this folder's."),
        click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    )(opened)


reason = click.option("--reason", help="Why, for the log.")
as_of = click.option("--as-of", metavar="POINT", help="A log position, a time or a snapshot.")
category = click.option(
    "--category", multiple=True, metavar="NAME", help="Score only these criteria."
)
where = click.option(
    "--where",
    multiple=True,
    metavar="KEY=VALUE",
    help="Only what matches; also != < <= > >=. KEY is data.NAME, tag.NAME, score.CRITERION, "
    "metric.NAME, state, model, eval or day.",
)
by = click.option(
    "--by",
    metavar="KEY",
    help="Add a row for each group, eval, criterion or category, or value of a key of --where.",
)
fail_under = click.option(
    "--fail-under",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Exit 1 unless every model's lower bound reaches this.",
)
filters = together(
    click.option("--only-eval", multiple=True, metavar="ID", help="An eval, a group or a glob."),
    click.option("--only-model", multiple=True, metavar="MODEL", help="Work on this model only."),
    click.option(
        "--only-category", multiple=True, metavar="NAME", help="Evals with such a criterion."
    ),
    click.option("--only-repetition", multiple=True, type=int, metavar="N", help="Counted from 1."),
)
sampling = together(
    click.option("--sample", type=click.IntRange(1), metavar="N", help="Work on N random evals."),
    click.option("--seed", type=int, metavar="S", help="Chooses the sample. Default: 0."),
)
spending = together(
    click.option(
        "--max-cost", type=click.FloatRange(0), metavar="USD", help="Start no work past this."
    ),
    click.option("--yes", "-y", is_flag=True, help="Do not ask before expensive work."),
    click.option(
        "--concurrency", type=click.IntRange(1), metavar="N", help="Overrides the setting."
    ),
    click.option("--executor", default="local", metavar="NAME|URL", help="Where jobs run."),
    reason,
)
batch = click.option("--batch", is_flag=True, help="Use providers' batch APIs, at half the price.")
batching = together(
    batch,
    click.option(
        "--no-wait", "wait", flag_value=False, default=True, help="Leave open batches for later."
    ),
)
composition = together(
    click.option("--new", is_flag=True, help="Start a benchmark run, and reuse nothing."),
    click.option("--model", multiple=True, metavar="MODEL", help="Add a model to the run."),
    click.option("--final-only", is_flag=True, help="Stop no run early, and finish any that was."),
)
