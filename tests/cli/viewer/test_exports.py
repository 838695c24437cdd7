"""What the viewer and `export` give under a model filter, and that both draw one picture."""

import io
import json
import re

import pytest

from openeval import InputError

JUDGE = """
criteria = {"a": {"categories": ["first"]}, "b": {"categories": ["second"]}}
def judge(ctx):
    return {"scores": dict(zip("ab", map(float, ctx.response.text.split())))}
"""
ANSWERS = {"x/best": "1 0.8", "x/middle": "0 0.9", "x/worst": "0 0"}


@pytest.fixture
def scored(bench):
    """`x/middle` leads only in the second category."""
    bench.write({"judge.py": JUDGE})
    for model, answer in ANSWERS.items():
        for n in range(6):
            bench.record(answer, eval=f"group{2 + 8 * (n % 2)}/task{n}", model=model)
    bench.results.rejudge()
    return bench


def exported(bench, format, **options):
    bench.results.export(format, stream := io.BytesIO(), **options)
    return stream.getvalue()


def test_a_model_that_leads_only_those_shown_gets_no_star_and_no_verdict(scored, viewer):
    note = "A filter hides 1 of the 3 models, and 1 of those ranks above all that are shown."
    card = scored.results.scores(by="category", where="model!=x/best")
    assert [row.leaders for row in (card.overall, *card.rows)] == [
        [False, False],
        [False, False],
        [True, False],
    ]
    for format in ("markdown", "html", "svg"):
        text = exported(scored, format, where="model!=x/best").decode()
        assert "A filter hides 1 of the 3 models" in text
        assert "is better" not in text and "★ 45.0%" not in text
    for query in ({"model": ["x/middle", "x/worst"]}, {"where": "model!=x/best"}):
        page = viewer.get("/", **query).text
        assert "2 of 3 models" in page and "middle leads" not in page
        assert "★ 45.0%" not in page and "★ 90.0%" in page
        assert "★" not in viewer.get("/eval", id="group2/task0", **query).text
        saved = json.loads(viewer.get("/scores.json", **query).body)
        assert (saved["hidden_models"], saved["notes"]) == (1, [note])


def test_the_leader_of_all_keeps_its_lead_under_a_filter(scored, viewer):
    assert b"x/best is better" in exported(scored, "markdown", where="model!=x/middle")
    page = viewer.get("/", model=["x/best", "x/worst"]).text
    assert "best leads" in page and "★ 90.0%" in page and "★ 80.0%" not in page


def test_groups_stand_in_for_categories_on_the_screen_and_in_both_images(scored, viewer):
    scored.write({"judge.py": JUDGE.replace('"first"', "").replace('"second"', "")})
    scored.results.rejudge()
    assert viewer.get("/").text.count("group10") == 1
    assert b">group10<" in exported(scored, "svg")
    image = viewer.get("/image.png", chart="scorecard", theme="dark").body
    assert image == exported(scored, "png", theme="dark")


def test_groups_come_in_natural_order(scored, viewer):
    assert [row.name for row in scored.results.scores(by="group").rows] == ["group2", "group10"]
    assert re.findall(r"group\d+", viewer.get("/").text) == ["group2", "group10"]


def test_the_totals_chart_refuses_rows_that_it_would_not_draw(scored):
    for by in ("score.a", "group"):
        with pytest.raises(InputError, match="takes no --by"):
            exported(scored, "svg", chart="totals", by=by)


def test_a_radar_takes_three_categories(scored, viewer):
    assert "Radar" not in viewer.get("/categories").text
    assert b"Radar" not in exported(scored, "html")
    scored.edit("judge.py", '"second"', '"second", "third"')
    scored.results.rejudge()
    assert "Radar" in viewer.get("/categories").text
    assert b"Radar" in exported(scored, "html")


def test_an_image_has_the_theme_of_the_screen(scored, viewer, page):
    page.emulate_media(color_scheme="dark")
    for query, theme in [("", "dark"), ("?theme=light", "light")]:
        page.goto(viewer.link(query))
        with page.expect_download() as saved:
            page.locator("#totals").get_by_text("Export image").click()
        expected = exported(scored, "png", chart="totals", theme=theme)
        assert saved.value.path().read_bytes() == expected
