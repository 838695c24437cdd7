"""A log that changes while a batch holds its judgments."""

import json

import pytest

from support.batch_server import PRICE

ROW = {"prompt": "What is 2+2?", "response": "Four", "model": "m/a", "target": "4"}


@pytest.mark.parametrize(("data", "sizes"), [({"topic": "a"}, [3]), ({"target": "5"}, [3, 3])])
def test_only_data_that_the_judge_reads_is_paid_for_again(bench, provider, data, sizes):
    def log(**more):
        rows = (ROW | {"task_id": n} | more for n in range(3))
        return bench.write({"l.jsonl": "\n".join(map(json.dumps, rows))}).results

    settings = (
        'recordings = ["l.jsonl"]\n[judge]\nmodel = "lab/grader"\n[providers.lab]\n'
        f'base_url = "{provider.url}"\napi = "{provider.api}"\napi_key_env = "LAB_KEY"\n{PRICE}\n'
    )
    rubric = "## Criterion: right — Is right\n\nPass if it is {{target}}.\n"
    bench.write({"benchmark.toml": settings, "judge.md": rubric})
    provider.holds = True
    log().rejudge(batch=True, wait=False)
    log(**data).rejudge(batch=True, wait=False)
    provider.holds = False
    report = log(**data, lang="en").rejudge()
    assert provider.sizes == sizes and not provider.live
    assert bench.percentages() == {"m/a": 100}
    assert report.ok and report.spent.usd == pytest.approx(provider.usd)
    assert not bench.results.plan().work and bench.results.verify().ok
