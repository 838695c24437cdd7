from hypothesis import given, seed, settings
from hypothesis import strategies as st

from openeval.core.reporting.charts.labels import fit_apart, text_width

PARTS = st.text("aW8 -/千\u0301\x00", max_size=40)


@st.composite
def near_copies(draw):
    """Names that share three long stretches, and differ a little between them."""
    start, middle, end = (draw(PARTS) * 2 for _ in range(3))
    small = st.text("78B -", max_size=3)
    gaps = draw(st.lists(st.tuples(small, small), min_size=1, max_size=12))
    return [f"{start}{first}{middle}{second}{end}" for first, second in gaps]


@seed(18)
@settings(max_examples=150, deadline=None)
@given(near_copies(), st.integers(70, 300), st.integers(1, 3), st.booleans())
def test_labels_fit_and_are_equal_only_for_equal_names(names, width, most, bold):
    labels = fit_apart(names, width, 12, most, bold)
    assert all(len(lines) <= most for lines in labels)
    assert all(text_width(line, 12, bold) <= width + 0.01 for lines in labels for line in lines)
    joined = ["".join(lines) for lines in labels]
    assert len(set(joined)) == len(set(names)) == len(set(zip(names, joined, strict=True)))


@seed(18)
@settings(max_examples=60, deadline=None)
@given(st.integers(0, 15), st.integers(0, 15), st.integers(90, 300), st.integers(1, 3))
def test_the_word_that_differs_is_kept_whole_wherever_it_is(before, after, width, most):
    sizes = ["8B", "70B", "405B"]
    names = [f"{'Llama-' * before}{size}{'-Turbo' * after}" for size in sizes]
    for size, lines in zip(sizes, fit_apart(names, width, 12, most), strict=True):
        assert size in "".join(lines) and "[" not in "".join(lines)
