import click

from openeval.cli.invocation import Invocation, subcommand


@subcommand("check")
@click.option("--fix", is_flag=True, help="Rename '## Metric:' headings to '## Criterion:'.")
def command(call: Invocation, fix: bool) -> None:
    """Validate a benchmark's files."""
    from openeval.cli.terminal import count
    from openeval.store.tools.check import check

    report = check(call.session, fix=fix)
    facts = [
        count(report.evals, "eval"),
        count(len(report.models), "model"),
        count(report.judges, "judge"),
        count(report.criteria, "declared criterion", "declared criteria"),
    ]
    call.show(report, lambda _: [f"{report.name} is valid: {', '.join(facts)}.", *report.notices])
