"""What one model's selected runs and judgments hold beside their scores, and how to say it."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from openeval.core.codec import dumps, loads
from openeval.core.events.payloads import EvalRunState
from openeval.core.text import count, first_few

_MOST_NAMED = 8

STATE_MEANINGS: dict[EvalRunState, str] = {
    "truncated": "cut at max_tokens, and judged as cut",
    "blocked": "refused by a provider's filter",
    "crashed": "ended by the candidate's own failure",
    "timed_out": "stopped at the time limit",
    "cost_limited": "stopped at the cost limit",
    "output_limited": "stopped at the output limit",
    "memory_limited": "stopped at the memory limit",
    "disk_limited": "stopped at the disk limit",
    "process_limited": "stopped at the limit on processes",
    "stopped": "ended before a final answer",
    "failed": "ended by an error",
    "interrupted": "cut off by the end of an operation",
}
"""Every state but `completed`, with what became of the runs that are in it."""


@dataclass(frozen=True)
class MetricMean:
    """The mean of an imported metric, over the selected runs that have it."""

    mean: float
    runs: int


@dataclass(frozen=True)
class SelectionSummary:
    """What one model's selected runs and judgments hold beside their scores, in any category."""

    states: dict[EvalRunState, int] = field(default_factory=dict)
    """How many runs are in each state but `completed`."""
    served_by: dict[str, int] = field(default_factory=dict)
    """How many runs had replies under each model name."""
    without_scores: dict[str, int] = field(default_factory=dict)
    """By judge, how many of its judgments hold neither a score nor a tag."""
    metrics: dict[str, MetricMean] = field(default_factory=dict)
    """By name, the imported scorers that were kept as metrics."""
    shared_criteria: dict[str, int] = field(default_factory=dict)
    """By criterion, in how many runs several of our judges have scored it."""
    shared_tags: dict[str, int] = field(default_factory=dict)
    """By tag, in how many runs several of our judges have given it."""


@dataclass
class SelectionCounts:
    """The sums behind a `SelectionSummary`. They are exact, so taking a run out leaves no trace."""

    states: Counter[EvalRunState] = field(default_factory=Counter)
    served_by: Counter[str] = field(default_factory=Counter)
    without_scores: Counter[str] = field(default_factory=Counter)
    shared_criteria: Counter[str] = field(default_factory=Counter)
    shared_tags: Counter[str] = field(default_factory=Counter)
    metric_runs: Counter[str] = field(default_factory=Counter)
    metric_sums: dict[str, Fraction] = field(default_factory=dict)

    def add_run(self, state: EvalRunState, served_by: Iterable[str], sign: int) -> None:
        """Count an eval run in, or with `sign` -1 out."""
        if state != "completed":
            self.states[state] += sign
        for name in set(served_by):
            self.served_by[name] += sign

    def add_metrics(self, metrics: Mapping[str, float], sign: int) -> None:
        """Count an imported judgment's finite metrics in, or with `sign` -1 out."""
        for name, value in metrics.items():
            if abs(value) <= sys.float_info.max:
                self.metric_runs[name] += sign
                self.metric_sums[name] = self.metric_sums.get(name, 0) + Fraction(sign * value)

    def summary(self) -> SelectionSummary:
        """Return the counts, with each metric's mean."""
        means = {
            name: MetricMean(float(self.metric_sums[name] / runs), runs)
            for name, runs in self.metric_runs.items()
        }
        return SelectionSummary(
            dict(self.states),
            dict(self.served_by),
            dict(self.without_scores),
            means,
            dict(self.shared_criteria),
            dict(self.shared_tags),
        )

    def encode(self) -> bytes:
        """Return the stored form. The same counts always have the same bytes."""
        judged = (self.without_scores, self.shared_criteria, self.shared_tags, self.metric_runs)
        counters = (self.states, self.served_by, *judged)
        counts = [sorted([name, n] for name, n in each.items() if n) for each in counters]
        sums = [[name, str(self.metric_sums[name])] for name in sorted(+self.metric_runs)]
        return dumps([*counts, sums])

    @classmethod
    def decode(cls, data: bytes) -> "SelectionCounts":
        """Read the stored form."""
        states, served_by, without_scores, shared, tags, metric_runs, sums = map(dict, loads(data))
        return cls(
            Counter(states),
            Counter(served_by),
            Counter(without_scores),
            Counter(shared),
            Counter(tags),
            Counter(metric_runs),
            {name: Fraction(text) for name, text in sums.items()},
        )


def selection_notes(summaries: Mapping[str, SelectionSummary]) -> Iterator[str]:
    """Yield the sentences that a reader of these models' scores needs."""
    yield from state_notes({model: each.states for model, each in summaries.items()})
    for model, each in summaries.items():
        if len(each.served_by) > 1:
            names = _listed(f"{name} in {count(n, 'run')}" for name, n in each.served_by.items())
            yield f"The score of {model} spans replies from several models: {names}."
    unscored = sum((Counter(each.without_scores) for each in summaries.values()), Counter[str]())
    for judge, n in sorted(unscored.items()):
        yield f"The judge {judge} gave no scores for {count(n, 'run')}, and adds nothing there."
    yield from clash_faults(summaries)
    for metric in sorted({name for each in summaries.values() for name in each.metrics}):
        means = _listed(
            f"{model} {found.mean:,.6g}"
            for model, each in summaries.items()
            if (found := each.metrics.get(metric))
        )
        yield (
            f"The imported scorer {metric} is kept as a metric, and earns nothing. Mean: {means}. "
            "If it is a score, --scale gives its range."
        )


def clash_faults(summaries: Mapping[str, SelectionSummary]) -> Iterator[str]:
    """Yield a fault for each criterion or tag that several judges gave, since one hides another."""
    shared = sum((Counter(each.shared_criteria) for each in summaries.values()), Counter[str]())
    for criterion, n in sorted(shared.items()):
        yield (
            f"Several judges scored {criterion} for {count(n, 'run')}, and only one can count. "
            "No gate passes until each score has an id of its own."
        )
    shared = sum((Counter(each.shared_tags) for each in summaries.values()), Counter[str]())
    for tag, n in sorted(shared.items()):
        yield (
            f"Several judges gave the tag {tag} for {count(n, 'run')}, so it is unresolved there. "
            "No gate passes until each tag has an id of its own."
        )


def state_notes(by_model: Mapping[str, Mapping[EvalRunState, int]]) -> Iterator[str]:
    """Yield a sentence for each unusual state: how many selected runs are in it, and whose."""
    for state, meaning in STATE_MEANINGS.items():
        if counts := {model: n for model, each in by_model.items() if (n := each.get(state))}:
            whose = _listed(f"{model} {n:,}" for model, n in counts.items())
            yield f"{count(sum(counts.values()), 'run')} {state} ({meaning}): {whose}."


def _listed(parts: Iterable[str]) -> str:
    return first_few(list(parts), _MOST_NAMED)
