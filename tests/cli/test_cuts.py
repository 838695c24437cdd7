from hypothesis import given
from hypothesis import strategies as st

from openeval.cli.cuts import pieces

TEXTS = st.lists(st.sampled_from(["a" * 90, "b" * 700, " ", "\n"]), max_size=20).map("".join)


@given(TEXTS, TEXTS, st.integers(8, 2000), st.sampled_from([None, "QUOTE"]))
def test_the_pieces_make_up_the_text_and_keep_its_ends_and_its_quote(before, after, limit, quote):
    found = pieces(text := f"{before}QUOTE{after}", limit, quote)
    assert "".join(each.text for each in found) == text
    assert [each.text for each in found if each.kind == "quote"] == [quote] * bool(quote)
    assert found[0].kind == found[-1].kind == "shown"
    assert sum(len(each.text) for each in found if each.kind != "gap") < limit + 2000
