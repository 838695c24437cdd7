from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand

_GATES = ("fail_under", "min_kappa", "max_flips")


def _pairs(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    sides = [[side.strip() for side in each.split("=")] for each in given]
    if any(len(each) != 2 or not all(each) for each in sides):
        raise click.BadParameter("write two criterion ids, as in correct=accuracy.")
    pairs = {each[0]: each[1] for each in sides}
    if ours := next((ours for ours, theirs in sides if pairs[ours] != theirs), None):
        raise click.BadParameter(f"'{ours}' can have only one partner.")
    return pairs


@subcommand("calibrate")
@click.option(
    "--against",
    default="controls",
    metavar="REFERENCE",
    help="controls (the default), labels, overrides, imported, a judge's name or another model.",
)
@click.option("--since", metavar="POINT", help="With labels: is the judge better than it was then?")
@click.option("--judge", multiple=True, metavar="NAME", help="Try this judge only.")
@click.option(
    "--pair",
    multiple=True,
    callback=_pairs,
    metavar="OURS=THEIRS",
    help="Compare two criteria whose ids differ.",
)
@click.option(
    "--repeats", type=click.IntRange(1), default=1, metavar="N", help="Judge N times, to see flips."
)
@click.option(
    "--threshold", default=0.5, metavar="SCORE", help="The least score that passes. Default: 0.5."
)
@click.option("--force", is_flag=True, help="Judge anew, and reuse no judgment.")
@click.option(
    "--fail-under",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Exit 1 unless every criterion agrees on this share of its labels.",
)
@click.option(
    "--min-kappa",
    type=click.FloatRange(-1, 1),
    metavar="KAPPA",
    help="Exit 1 unless every criterion reaches this kappa.",
)
@click.option(
    "--max-flips",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Exit 1 if a criterion flips on more of its recordings.",
)
@options.filters
@options.spending
def command(call: Invocation, **given: Any) -> int:
    """Measure judges against labels; change no score.

    A control has a `response`, or in JSONL `messages`, and a label under each criterion's id or
    under `labels`. It may have an `id`, a `note`, a `prompt`, `gaps`, and either the `case` that it
    answers or its own `data` (in CSV, `data.KEY`). A control with no response, labelled null,
    stands for a recording that is unavailable.

    A recording's first judgment is its verdict. One that failed or is unresolved has no verdict, is
    in no figure, and counts as wrong for --fail-under. Kappa's interval is the Jeffreys
    posterior's. --json has every mistake, the four counts and `mean_error`. It neither sends nor
    collects batches.
    """
    from openeval.cli.output.calibration import finish_calibration
    from openeval.cli.output.progress import interaction
    from openeval.store.commands.calibrate import calibrate

    gates = {name: limit for name in _GATES if (limit := given.pop(name)) is not None}
    if "max_flips" in gates and given["repeats"] < 2:
        raise click.UsageError("--max-flips needs --repeats 2 or more.")
    with interaction() as hooks:
        report = calibrate(call.session, **given, **hooks)
    return finish_calibration(report, call.as_json, gates)
