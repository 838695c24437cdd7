"""The `match` judge in a benchmark."""

import json

import pytest

from openeval import InputError, Registry, testing

TABLES = """
[judges.correct]
use = "match"
mode = "number"
target = "answer"
categories = ["maths"]

[judges.has_unit]
use = "match"
mode = "includes"
target = "unit"
"""


def cases(answer="9 * 2 = 18\n#### 18", **more):
    rows = [{"id": "eggs", "answer": answer, "unit": "dollars", **more}]
    return {"evals/sums/cases.jsonl": "\n".join(map(json.dumps, rows))}


def test_two_tables_follow_their_targets(bench, server):
    server.candidate = lambda request: {"role": "assistant", "content": "9 eggs make $18.00."}
    top = 'models = ["local/small"]\nrepetitions = 1\n'
    provider = f'[providers.local]\nbase_url = "{server.url}"\n'
    bench.write({"benchmark.toml": top + provider + TABLES, "evals/sums/prompt.md": "How much?"})
    bench.write(cases()).results.run()
    assert bench.percentages() == {"local/small": 50}
    by_criterion = bench.cli("scores", "--by", "criterion").stdout
    assert "correct" in by_criterion and "has" in by_criterion

    bench.write(cases(answer="#### 19")).results.run()
    assert bench.percentages() == {"local/small": 0}
    bench.write(cases(answer="")).results.run()
    assert bench.percentages() == {"local/small": None}
    bench.write(cases(Target="x", note="9"))
    bench.edit("benchmark.toml", 'target = "unit"', 'target = "note"')
    bench.results.run()
    assert bench.percentages() == {"local/small": 100}
    assert server.take() == (1, 0)
    bench.cli("verify")


def test_a_target_that_is_added_later_rejudges(bench):
    bench.write({"benchmark.toml": "[judges.match]\n", **cases()}).record("18", eval="sums/eggs")
    bench.results.rejudge()
    assert bench.percentages() == {"my/agent": None}
    bench.write(cases(target=18)).results.rejudge()
    assert bench.percentages() == {"my/agent": 100}


def test_a_score_cites_what_it_read():
    judge = Registry.discover().get("judges", "match")
    sample = testing.recording("18 less 0 is $18.", data={"target": 18})
    (cited,) = testing.judged(judge, sample, {"mode": "number"}).scores["correct"].evidence
    assert (cited.quote, cited.span) == ("$18", [13, 16])


@pytest.mark.parametrize(
    ("mode", "target"),
    [
        ("exact", "4"),
        ("includes", "4"),
        ("number", "4"),
        ("choice", "B"),
        ("regex", r"\d"),
        ("json_schema", {"type": "object"}),
    ],
)
def test_each_mode_keeps_the_contract(mode, target):
    judge = Registry.discover().get("judges", "match")
    testing.check_judge(judge, {"mode": mode}, data={"target": target})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('mode = "numbr"', "Did you mean 'number'"),
        ('traget = "a"', "Did you mean 'target'"),
        ('target = "{{answer}}"', "must name a column"),
        ("tolerance = 0.1", 'needs mode = "number"'),
        ('mode = "number"\ntolerance = -1', "a number from 0"),
        ('mode = "regex"\npattern = "("', "no regular expression"),
        ('mode = "regex"\npattern = "\\byes"', "single quotes"),
        ('mode = "json_schema"\nschema = { type = "thing" }', "schema is wrong at"),
        ('mode = "json_schema"\nschema = "schema.json"', "not a path"),
    ],
)
def test_a_bad_option_is_refused_at_its_table(bench, table, message):
    bench.write({"benchmark.toml": f'\n[judges.correct]\nuse = "match"\n{table}\n'})
    with pytest.raises(InputError, match=rf"benchmark.toml:2: .*{message}"):
        bench.results.plan()
