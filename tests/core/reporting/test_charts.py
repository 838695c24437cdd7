import struct
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openeval.core.reporting.charts import CHARTS, Moment, history_chart, to_png
from openeval.core.reporting.charts.labels import fit, text_width
from openeval.core.scoring.aggregate import Bounds
from support.scores import card_of

HOSTILE = '</text><script>"&\x00\x1b[2J\ud800\u2028\uffff'
CATEGORIES = ["agents", "coding", HOSTILE]
TWO = {"a/good": [1, 1, 1, 1, 0, 1], "b/open": [1, None, 0, 1, None, 0]}
TWELVE = {f"{HOSTILE}通义千问/{'long-name-' * 9}{n}": [n / 12, None, [], 1] for n in range(12)}


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.mark.parametrize("scores", [{}, TWO, TWELVE], ids=["empty", "two", "twelve"])
@pytest.mark.parametrize("name", [*CHARTS, "history"])
def test_a_chart_is_inert_xml_that_needs_no_style(name, scores):
    card = card_of(scores, CATEGORIES, HOSTILE)
    if name == "history":
        svg = history_chart([Moment(n, 10**15, card.models, HOSTILE) for n in (1, 2)], "auto", 1)
    else:
        svg = CHARTS[name](card, "auto", True)
    elements = list(ElementTree.fromstring(svg.encode()).iter())
    assert not {each.tag.rpartition("}")[2] for each in elements} & {"script", "style", "image"}
    assert not {key for each in elements for key in each.attrib} & {"style", "id", "href"}
    assert ("No results yet." in texts(svg)) == (not scores)


def test_the_scorecard_has_the_benchmark_on_the_left_a_row_a_category_and_a_column_a_model():
    svg = CHARTS["scorecard"](card_of(TWO, ["agents", "coding"]), "light", False)
    at = {
        each.text: (float(each.get("x")), float(each.get("y")))
        for each in ElementTree.fromstring(svg).findall(".//{*}text")
    }
    assert at["bench"][0] < at["agents"][0] == at["coding"][0] < at["a/good"][0] < at["b/open"][0]
    assert at["a/good"][1] == at["b/open"][1] < at["Overall"][1] < at["agents"][1] < at["coding"][1]
    assert at["★ 100.0%"] == pytest.approx((at["a/good"][0], at["coding"][1]), abs=1)


def test_the_totals_tell_the_range_from_the_interval_in_words():
    card = card_of(TWO)
    shown = texts(CHARTS["totals"](card, "dark", True))
    assert str(card.models[0].interval) in shown
    assert {"83.3%", "95% interval", "33.3–66.7%", "Unresolved"} <= set(shown)
    assert f"run_1 · Position 7, head {'ab' * 16}" in shown


def test_the_heatmap_can_be_sorted_by_a_category():
    card = card_of({"a": [1, 0.5], "b": [0, 1]}, ["first", "second"]).sorted_by("second")
    shown = texts(CHARTS["heatmap"](card, "light", False))
    assert shown[:5] == ["Overall", "first", "second", "b", "a"]
    assert shown[5:11] == ["50.0%", "75.0%", "0.0%", "★ 100.0%", "★ 100.0%", "50.0%"]


@pytest.mark.parametrize("categories", [["one"], ["one", "two"]])
def test_there_is_no_radar_below_three_categories(categories):
    drawn = CHARTS["radar"](card_of(TWO, categories), "light", True)
    assert 'aria-label="Heatmap' in drawn and "so this is a heatmap." in drawn


@pytest.mark.parametrize("name", ["scorecard", "radar", "heatmap"])
def test_a_chart_says_that_a_category_below_zero_is_shown_as_zero(name):
    card = card_of(TWO, CATEGORIES)
    assert "shown as 0" not in CHARTS[name](card, "light", False)
    scores = card.rows[0].models
    scores[0] = replace(scores[0], unclipped=Bounds(-50, -50, 100))
    assert "shown as 0" in " ".join(texts(CHARTS[name](card, "light", False)))


@pytest.mark.parametrize("name", CHARTS)
def test_nearly_equal_names_keep_what_tells_them_apart(name):
    def long(word):
        return f"{'together/meta-llama/' * 3}{word}{'-Instruct-Turbo-128K' * 3}"

    sizes, topics = ["8B", "70B", "405B"], ["law", "maths", "art"]
    card = card_of({long(size): [1, 0, 1] for size in sizes}, [long(each) for each in topics])
    shown = "".join(texts(CHARTS[name](card, "light", True)))
    assert all(word in shown for word in (sizes if name == "totals" else sizes + topics))


def test_history_links_each_moment_and_draws_no_fall_where_scores_are_unresolved():
    cards = [card_of({"a": [value]}) for value in (1, 1, None, 1)]
    moments = [Moment(n, 10**15, card.models) for n, card in enumerate(cards)]
    chart = ElementTree.fromstring(history_chart(moments, link=lambda n: f"?at={n}&x"))
    assert [each.get("href") for each in chart.findall("{*}a")] == [f"?at={n}&x" for n in range(4)]
    lines = [each.get("points").split() for each in chart.findall("{*}polyline[@stroke-dasharray]")]
    assert [len(points) for points in lines] == [2, 1]


def test_the_shipped_font_draws_text_on_a_machine_without_fonts(monkeypatch):
    import resvg_py

    draw = resvg_py.svg_to_bytes
    monkeypatch.setattr(
        resvg_py, "svg_to_bytes", lambda **given: draw(**given, skip_system_fonts=True)
    )
    svgs = [CHARTS["totals"](card_of(TWO, name=name), "light", True) for name in ("one", "two")]
    first, second = map(to_png, svgs)
    assert first != second
    root = ElementTree.fromstring(svgs[0])
    assert struct.unpack(">II", first[16:24]) == (
        2 * int(root.get("width")),
        2 * int(root.get("height")),
    )


@given(st.text("aW -/千\u0301\x00", max_size=120), st.integers(60, 300), st.integers(1, 3))
def test_a_label_always_fits(text, width, most):
    lines = fit(text, width, 13, most)
    assert len(lines) <= most
    assert all(text_width(line, 13) <= width + 0.01 for line in lines)


def test_long_names_keep_the_end_that_tells_them_apart():
    assert fit(f"provider/{'x' * 80}#high", 200, 13)[0].endswith("#high")
