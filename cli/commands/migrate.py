import click

from openeval.cli.invocation import Invocation, subcommand


@subcommand("migrate")
@click.argument("source")
@click.option("--dry-run", is_flag=True, help="Print the receipt, and write nothing.")
def command(call: Invocation, source: str, dry_run: bool) -> int:
    """Bring in OpenEval's results.

    SOURCE is a run folder, a benchmark or its results/. It is only read.
    """
    from openeval.cli.output.migration import report_lines
    from openeval.cli.terminal import tell
    from openeval.store.commands.migrate import migrate

    report = migrate(call.session, source, dry_run=dry_run)
    call.show(report, report_lines)
    tell(*(f"Not migrated: {problem}" for problem in report.problems))
    return int(not report.ok)
