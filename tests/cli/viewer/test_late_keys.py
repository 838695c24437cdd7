"""A key that was stored before it was known shows nowhere, not even in part."""

import io

KEY = "Mm4kQ9zXv2Bn7Lp1Tr6Ws3JdAa11Bb22Cc33Dd44"
KEYS = f"{KEY}," * 400
JUDGE = """
def judge(ctx):
    cited = {"kind": "response", "quote": ctx.response.text[:410]}
    return {"scores": {"s": {"value": 1, "reason": ctx.response.text, "evidence": [cited]}}}
"""


def shows_a_part(text):
    return any(KEY[at : at + 6] in text for at in range(len(KEY) - 5))


def test_a_text_is_masked_before_it_is_cut(bench, viewer):
    bench.write({"judge.py": JUDGE}).record(KEYS)
    bench.results.rejudge()
    bench.write({".env": f"MY_API_KEY={KEY}\n"})
    (run,) = bench.results.list()
    shown = {path: viewer.get(path, id=run.id).html for path in ("/run", "/run/judgments")}
    shown["show"] = bench.cli("show", run.id).stdout
    assert all("*" * 40 in text for text in shown.values())
    assert not [place for place, text in shown.items() if shows_a_part(text)]


def test_a_reports_edits_are_cut_between_lines(bench):
    bench.write({"judge.py": JUDGE}).record("Fine.")
    bench.results.rejudge()
    bench.results.snapshot("before")
    bench.write({"judge.py": f"{JUDGE}\nx = '{KEYS * 4}'\n"}).results.rejudge()
    bench.write({".env": f"MY_API_KEY={KEY}\n"})
    bench.results.export("markdown", report := io.BytesIO(), since="before")
    assert "### Edits" in (text := report.getvalue().decode()) and not shows_a_part(text)
