import click

from openeval.cli.invocation import Invocation, subcommand


@subcommand("check")
@click.option("--fix", is_flag=True, help="Rename '## Metric:' headings to '## Criterion:'.")
def command(call: Invocation, fix: bool) -> None:
    """Validate a benchmark's files."""
    from openeval.core.text import count
    from openeval.store.tools.check import check

    report = check(call.session, fix=fix)
    facts = [
        count(report.evals, "eval"),
        count(len(report.models), "model"),
        count(report.judges, "judge"),
        count(report.criteria, "declared criterion", "declared criteria"),
    ]
    facts += [count(len(report.tags), "tag")] if report.tags else []
    tags = [f"Tag {name}: {' | '.join(each) or 'any value'}" for name, each in report.tags.items()]
    lines = [f"{report.name} is valid: {', '.join(facts)}.", *tags, *report.notices]
    call.show(report, lambda _: lines)
