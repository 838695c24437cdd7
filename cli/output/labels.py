"""What was drawn, and what was labelled."""

from collections.abc import Iterator

from openeval.cli.terminal import table, wrapped
from openeval.core.text import count
from openeval.store.commands._labeller import Labelled
from openeval.store.commands.sample import Sample


def sample_lines(sample: Sample) -> Iterator[str]:
    rows = [[m, f"{n:,}", f"{sample.population[m]:,}"] for m, n in sample.drawn.items()]
    yield from (f"{sample.id}, seed {sample.seed}, at position {sample.position}", "")
    yield from (*table([["Model", "Drawn", "Evals"], *rows], right=(1, 2)), "")
    lacking = sum(not each.is_labelled for each in sample.items)
    said = [f"It takes {count(len(sample.items), 'label')}, and lacks {lacking:,}."]
    if sample.unrecorded:
        said.append(
            f"There is no recording to label in {count(sample.unrecorded, 'drawn slot')}: "
            "`openeval run` or `retry` records them."
        )
    if sample.output:
        said.append(f"Fill in the column 'label', and then run `openeval label {sample.output}`.")
    elif lacking:
        said.append("Give them under Label in `openeval view`, or repeat this with --output FILE.")
    yield wrapped(" ".join(said))


def labelled_lines(done: Labelled) -> Iterator[str]:
    yield from map(wrapped, done.notices)
    counts = f"{done.added:,} added, {done.replaced:,} replaced, {done.unchanged:,} unchanged"
    yield f"Labels by {done.actor}: {counts}."
