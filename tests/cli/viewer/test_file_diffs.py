from hypothesis import given
from hypothesis import strategies as st

from openeval.cli.viewer.file_diffs import source_diff

LINES = st.lists(st.sampled_from("aaaab"), max_size=25)


def diff(old, new):
    files = {"old": old, "new": new}
    return source_diff(
        lambda name: "".join(f"{line}\n" for line in files[name]).encode(), "old", "new"
    )


@given(LINES, LINES, LINES, LINES)
def test_the_lines_turn_the_old_file_into_the_new(head, before, after, tail):
    old, new = head + before + tail, head + after + tail
    lines = [line for hunk in diff(old, new).hunks for line in hunk]
    assert all(old[line.old - 1] == line.text for line in lines if line.old)
    assert all(new[line.new - 1] == line.text for line in lines if line.new)
    removed = {line.old for line in lines if line.sign == "-"}
    added = {line.new for line in lines if line.sign == "+"}
    kept = [text for n, text in enumerate(old, 1) if n not in removed]
    assert kept == [text for n, text in enumerate(new, 1) if n not in added]


def test_a_long_file_shows_a_small_change_and_refuses_a_rewrite():
    old = [str(n % 150) for n in range(50_000)]
    (hunk,) = diff(old, [*old[:30_000], "new", *old[30_000:]]).hunks
    assert [(line.new, line.text) for line in hunk if line.sign != " "] == [(30_001, "new")]
    assert "too many to compare" in diff(old, old[::-1]).note
