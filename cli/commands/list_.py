from typing import Any

import click

from openeval.cli import options
from openeval.cli.invocation import Invocation, subcommand


@subcommand("list")
@click.option(
    "--eval", "--only-eval", multiple=True, metavar="ID", help="An eval, a group or a glob."
)
@click.option("--model", "--only-model", "model", multiple=True, help="Only this model's.")
@click.option("--selected", is_flag=True, help="Only those that count.")
@options.as_of
def command(call: Invocation, **given: Any) -> None:
    """List eval runs, selected or not."""
    from openeval.cli.terminal import credit, say, say_json, table
    from openeval.store.queries.eval_runs import list_eval_runs

    runs = list_eval_runs(call.session, **given)
    if call.as_json:
        say_json(runs)
        return
    rows = [["Eval run", "Eval", "Model", "Rep", "State", "Scores"]]
    for run in runs:
        scores = " ".join(f"{name}={credit(value)}" for name, value in run.scores.items())
        shown = scores if run.selected else "(not selected)"
        rows.append([run.id, run.eval, run.model, str(run.repetition), run.state, shown])
    say(*table(rows, right=(3,)) if runs else ["No eval runs."])
