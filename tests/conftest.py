import os

import pytest
from hypothesis import HealthCheck, settings

from support.bench import Bench
from support.model_server import ModelServer
from support.postgres import PostgresServer

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    """No test may reach a real provider, store or Docker engine."""
    for name in os.environ:
        if name.endswith(("_API_KEY", "_BASE_URL")) or name in ("OPENEVAL_STORE", "OPENEVAL_ACTOR"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_HOST", "unix:///nonexistent/docker.sock")
    # Trusting no authority also spares each client the loading of some 150 certificates.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", "/nonexistent")


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def each_database(request):
    """A test that uses this runs twice, with the store of `bench` on each database."""
    if request.param == "sqlite":
        yield None
    else:
        with request.getfixturevalue("postgres").database() as url:
            yield url


@pytest.fixture
def bench(tmp_path, request):
    """An empty benchmark folder."""
    both = "each_database" in request.fixturenames
    store = request.getfixturevalue("each_database") if both else None
    with Bench(tmp_path / "bench", store) as made:
        yield made


@pytest.fixture
def sql(bench, server):
    """Two evals with rubrics, one with judge.py too; one model, two repetitions."""
    bench.settings(server)
    bench.write(
        {
            "evals/ask/prompt.md": "Write a query.",
            "evals/ask/judge.md": "# Ask\n\n## Criterion: asked — Asks\nCategories: talk\n\nPass.\n",
            "evals/ask/judge.py": 'criteria = {"short": {"categories": ["style"]}}\n\n'
            'def judge(ctx):\n    return {"scores": {"short": len(ctx.response.text) < 80}}\n',
            "evals/bind/prompt.md": "Bind a parameter.",
            "evals/bind/judge.md": "## Criterion: bound — Binds\n\nPass if it binds.\n",
        }
    )
    return bench


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so a skip there means that a check has silently gone."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr[2]}"
    return report
