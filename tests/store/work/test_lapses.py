"""What a person said of a merit does not count for the fault that takes over its id."""

import pytest

from support.labelling import read_rows, write_rows

MERIT = "## Criterion: tone — Tone\n\nIt is kind.\n\n## Criterion: fine — Fine\n\nPass.\n"
REWORD, FLIP = ("It is kind", "It is rude"), ("Tone\n", "Tone\nWeight: -1\n")


@pytest.fixture
def scored(bench, server):
    bench.settings(server, 'models = ["local/small"]\nrepetitions = 1')
    bench.write({"judge.md": MERIT, "evals/a/prompt.md": "One."}).results.run()
    bench.results.sample(1, output=bench.root / "drawn.csv")
    rows = [row | {"label": 1} for row in read_rows(bench.root / "drawn.csv")]
    bench.table = write_rows(bench.root / "filled.csv", rows)
    bench.results.label(bench.table)
    bench.results.override(rows[0]["eval_run"], "tone", 1, reason="It is.")
    bench.results.snapshot("merit")
    return bench


def edit(bench, *edits):
    for each in edits:
        bench.edit("judge.md", *each)
    bench.results.run()


def standing(bench):
    """Whether the override of `tone` counts, and whether its label does."""
    shown = bench.results.show(bench.results.list(selected=True)[0].id)
    compared = {row.criterion for row in bench.results.calibrate(against="labels").criteria}
    return any(each.in_force for each in shown.overrides), "tone" in compared


@pytest.mark.parametrize(
    ("steps", "stands"),
    [
        ([[REWORD]], True),
        ([[FLIP, ("Pass.", "Do pass.")]], True),
        ([[REWORD, ("Tone\n", "Tone\nWeight: 3\n")]], True),
        ([[REWORD, FLIP]], False),
        ([[FLIP, ("— Tone", "— Rude")]], False),
        ([[REWORD], [FLIP]], False),
    ],
)
def test_they_lapse_once_both_the_text_and_the_sign_differ(scored, steps, stands):
    for edits in steps:
        edit(scored, *edits)
    assert standing(scored) == (stands, stands)
    assert ("has lapsed" in scored.cli("why").stdout) != stands


def test_a_rename_hides_no_reversal(scored):
    (scored.root / "evals/a").rename(scored.root / "evals/b")
    scored.results.notify = (notices := []).append
    edit(scored, REWORD, FLIP)
    assert standing(scored) == (False, False) and "have lapsed" in " ".join(notices)


def test_an_old_table_is_left_out_and_a_revert_brings_both_back(scored):
    edit(scored, REWORD, FLIP)
    assert "Left out" in " ".join(scored.results.label(scored.table).notices)
    assert "no longer count: tone" in " ".join(scored.results.calibrate(against="labels").notices)
    scored.results.revert("merit")
    assert standing(scored) == (True, True) and scored.results.verify().ok


def test_what_is_said_of_the_fault_stands(scored):
    edit(scored, REWORD, FLIP)
    scored.results.sample(1, output=scored.root / "drawn.csv")
    rows = [row | {"label": 1} for row in read_rows(scored.root / "drawn.csv")]
    scored.results.label(write_rows(scored.table, rows))
    scored.results.override(rows[0]["eval_run"], "tone", 1, reason="That too.")
    edit(scored, ("rude", "very rude"))
    assert standing(scored) == (True, True)
