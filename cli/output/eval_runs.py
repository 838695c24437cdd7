"""Eval runs in brief, a line each."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from openeval.cli.terminal import credit, table_lines, wrapped
from openeval.core.events.payloads import EvalRunState
from openeval.core.reporting.views import EvalRunSummary
from openeval.core.scoring.selection import state_notes
from openeval.core.scoring.weighting import penalty_mark


def eval_runs_lines(runs: Sequence[EvalRunSummary]) -> Iterator[str]:
    """Yield the table of runs, then how many of the selected ones are in each unusual state."""
    states = defaultdict[str, Counter[EvalRunState]](Counter)

    def rows() -> Iterator[list[str]]:
        yield ["Eval run", "Eval", "Model", "Rep", "State", "Scores"]
        for run in runs:
            scores = " ".join(
                f"{name}={credit(value)}{penalty_mark(run.weights.get(name, 1))}"
                for name, value in run.scores.items()
            )
            shown = scores if run.selected else "(not selected)"
            yield [run.id, run.eval, run.model, str(run.repetition), run.state, shown]
            states[run.model][run.state] += run.selected

    yield from table_lines(rows(), right=(3,)) if runs else ["No eval runs."]
    if notes := list(state_notes(states)):
        yield from ("", "Of those that are selected:", *map(wrapped, notes))
