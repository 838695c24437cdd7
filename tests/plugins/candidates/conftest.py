import tempfile

import pytest


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("LOCAL_KEY", "sk-local-0123456789abcdef0123456789")
    return "sk-local-0123456789abcdef0123456789"


@pytest.fixture(autouse=True)
def no_docker(tmp_path, monkeypatch):
    """`auto` would ask this machine's Docker, which is no part of any test."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The temporary folder that boxes are made in. Its path is longer than a socket's may be."""
    (folder := tmp_path / ("temporary, é " + "x" * 80)).mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder
