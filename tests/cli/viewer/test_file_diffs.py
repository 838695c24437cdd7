import pytest
from hypothesis import given
from hypothesis import strategies as st

from openeval.cli.cuts import pieces
from openeval.cli.viewer.file_diffs import file_diff, source_diff
from openeval.cli.viewer.long_lines import changes_within
from openeval.core.recording.workspace import FileEntry

LINES = st.lists(st.sampled_from("aaaabbcd"), max_size=25)


def diff(old, new):
    files = {"old": old, "new": new}
    return source_diff(
        lambda name: "".join(f"{line}\n" for line in files[name]).encode(), "old", "new"
    )


@given(LINES, LINES, LINES, LINES)
def test_the_lines_turn_the_old_file_into_the_new(head, before, after, tail):
    old, new = head + before + tail, head + after + tail
    lines = diff(old, new).lines
    assert all(old[line.old - 1] == line.text for line in lines if line.old)
    assert all(new[line.new - 1] == line.text for line in lines if line.new)
    removed = {line.old for line in lines if line.sign == "-"}
    added = {line.new for line in lines if line.sign == "+"}
    kept = [text for n, text in enumerate(old, 1) if n not in removed]
    assert kept == [text for n, text in enumerate(new, 1) if n not in added]


def test_a_long_file_of_repeated_lines_shows_just_its_distant_changes():
    old = [str(n % 150) for n in range(50_000)]
    lines = diff(old, ["7", *old[1:49_000], "new", *old[49_000:]]).lines
    changed = [(line.sign, line.text) for line in lines if line.sign != " "]
    assert changed == [("-", "0"), ("+", "7"), ("+", "new")]
    assert sum(line.starts_hunk for line in lines) == 2
    assert "shown as rewritten" in diff(old[:3000], old[2999::-1]).notes[0]


@pytest.mark.parametrize(
    ("after", "mode", "note"),
    [
        (b"a\n\xff\n", 0o755, "Its mode changed from 644 to 755."),
        (b"a\r\n\xff\r\n", 0o644, "Its line ends changed from LF to CRLF."),
        (b"a\n\xff", 0o644, "It lost the line break at its end."),
        (b"\xef\xbb\xbfa\n\xff\n", 0o644, "It gained a byte order mark."),
        (b"a\n\xfe\n", 0o644, "Only line ends, or bytes that are not UTF-8, changed."),
    ],
)
def test_a_change_that_no_line_shows_is_put_in_words(after, mode, note):
    blobs = {"old": b"a\n\xff\n", "new": after}
    found = file_diff(blobs.get, FileEntry("f", 4, "old"), FileEntry("f", 4, "new", mode))
    assert (found.notes, {line.sign for line in found.lines}) == ([note], {" "})


@pytest.mark.parametrize("filler", ["x" * 20_000, "some words, " * 1700], ids=["solid", "words"])
def test_a_long_line_shows_each_part_that_changed(bench, viewer, filler):
    old = f"# {filler} one {filler} two {filler} ten {filler}"
    new = old.replace(" one", " FIRST").replace(" two", " SECOND").replace(" ten", "")
    lines = diff([old], ["a line before it", new]).lines
    within = changes_within([e.sign for e in lines], [e.text for e in lines], range(3), 2000)
    marked = [
        "".join(text for kind, text in pieces(line, 2000, changes=within[n]) if kind == "quote")
        for n, line in ((0, old), (2, new))
    ]
    assert [each.replace(" ", "") for each in marked] == ["onetwoten", "FIRSTSECOND"]

    bench.record("Done.")
    for text in (old, new):
        bench.write({"judge.py": f"{text}\ndef judge(ctx):\n    return {{'scores': {{'a': 1}}}}\n"})
        bench.results.rejudge()
    page = viewer.get(next(e for e in viewer.get("/changes").links if "/causes" in e)).html
    assert "<mark>SECOND</mark>" in page and len(page) < 20_000
