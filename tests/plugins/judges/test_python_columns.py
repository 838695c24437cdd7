import pytest

from openeval.plugins.judges.python.judge import PythonJudge

ROW = {"A": 1, "b": 2}


def essence(body, row=ROW, above=""):
    return PythonJudge().data_essence(f"{above}\nasync def judge(ctx):\n {body}".encode(), row)


@pytest.mark.parametrize(
    "body",
    [
        'return ctx.data["a"] == ctx.response.text',
        'return ctx.data.get("a", 0), "c" in ctx.data',
        'case = ctx.data; return await ctx.grade(f"Says {case.a}")',
    ],
)
def test_only_the_columns_that_the_source_names_count(body):
    assert essence(body) == essence(body, {"new": 0, "b": 3, "a": 1})
    assert essence(body) not in (None, essence(body, {"A": True}), essence(body, {"b": 2}))


@pytest.mark.parametrize(
    ("above", "body"),
    [
        ("", "return helper(ctx)"),
        ("", "return helper(ctx.data)"),
        ("", "return ctx.data[key]"),
        ("", "return ctx.data.get(key)"),
        ("", "return ctx.data.items()"),
        ("", 'return helper("a", ctx.data.get)'),
        ("", 'return f"{ctx.data}"'),
        ("", "case = ctx.data; return len(case)"),
        ("", "global case; case = ctx.data"),
        ("", "return await ctx.grade(RUBRIC, template=True)"),
        ("", 'return "{ctx.data}".format(**locals())'),
        ("@wrapped", "return 1"),
        ("from shared import *", "return 1"),
        ("", "return 1\njudge = wrapped(judge)"),
    ],
)
def test_a_row_that_goes_anywhere_else_is_unknown(above, body):
    assert essence(body, above=above) is None
