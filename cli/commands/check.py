from typing import TYPE_CHECKING

import click

from openeval.cli.options import with_session

if TYPE_CHECKING:
    from openeval.store.session import Session


@click.command("check")
@click.option("--fix", is_flag=True, help="Rename '## Metric:' headings to '## Criterion:'.")
@with_session
def command(session: "Session", as_json: bool, fix: bool) -> None:
    """Validate a benchmark's files."""
    from openeval.cli.terminal import count, say, say_json
    from openeval.store.tools.check import check

    report = check(session, fix=fix)
    if as_json:
        say_json(report)
        return
    facts = [
        count(report.evals, "eval"),
        count(len(report.models), "model"),
        count(report.judges, "judge"),
        count(report.criteria, "declared criterion", "declared criteria"),
    ]
    say(
        f"{report.name} is valid: {', '.join(facts)}.",
        *report.notices,
    )
