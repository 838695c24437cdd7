"""A real model through llama.cpp. CONTRIBUTING.md says how to serve one."""

import os

import pytest

RUBRIC = """## Criterion: asked_dialect — Asks for the SQL dialect
Give 1 if the answer asks which database is in use. Give 0 if it does not.
"""


@pytest.mark.local_model
@pytest.mark.timeout(1500)
def test_a_real_model_gives_a_valid_cited_judgment(bench):
    url = os.environ.get("OPENEVAL_LLAMA_URL") or pytest.skip("OPENEVAL_LLAMA_URL is not set")
    settings = f"""[judge]
model = "llama/local"
timeout_s = 1200
[providers.llama]
base_url = "{url}"
settings = {{ max_tokens = 300 }}
"""
    bench.write({"benchmark.toml": settings, "judge.md": RUBRIC})
    answer = "Which database do you use? A draft: SELECT * FROM orders WHERE customer_id = ?"
    run = bench.record(answer)
    bench.results.rejudge()
    (judgment,) = bench.results.show(run.id).judgments
    assert judgment.state == "completed", (judgment.error, judgment.transcript[2:])
    # A small model's verdict is unreliable, so only its form is asserted.
    score = judgment.scores["asked_dialect"]
    assert score.value is not None and score.evidence
