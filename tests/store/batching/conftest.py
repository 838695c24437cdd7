import pytest

from openeval.store.batching import doubt
from support.batch_server import PRICE, BatchServer


@pytest.fixture(params=["responses", "anthropic"])
def each_api(request):
    """A test that uses this runs twice, with `provider` speaking each API."""
    return request.param


@pytest.fixture
def provider(request, monkeypatch):
    monkeypatch.setattr(doubt, "_PAUSES_S", (0,))
    monkeypatch.setenv("LAB_KEY", "sk-lab-7f3a9c41d2e85b60")
    both = "each_api" in request.fixturenames
    with BatchServer(request.getfixturevalue("each_api") if both else "responses") as running:
        yield running


@pytest.fixture
def quiz(bench, provider):
    """Four cases, one chat model and one rubric."""
    return bench.write(
        {
            "benchmark.toml": 'models = ["lab/small"]\nrepetitions = 1\n\n'
            '[judge]\nmodel = "lab/grader"\n\n'
            f'[providers.lab]\nbase_url = "{provider.url}"\napi = "{provider.api}"\n'
            f'api_key_env = "LAB_KEY"\n{PRICE}\n',
            "evals/sums/prompt.md": "What is {{sum}}?",
            "evals/sums/cases.csv": "id,sum\na,1+3\nb,2+2\nc,3+1\nd,4+0\n",
            "evals/sums/judge.md": "## Criterion: right — Is right\n\nPass if it is four.\n",
        }
    )
