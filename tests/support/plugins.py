"""Distributions that are found as installed ones are, without an installer."""

import shutil
import sys
from importlib import invalidate_caches

import pytest


class Site:
    def __init__(self, folder, monkeypatch):
        self.folder, self._modules = folder, []
        folder.mkdir()
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder))

    def install(self, name, source, version="1.2", target=None):
        info = self.folder / f"{name}-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        (info / "entry_points.txt").write_text(f"[openeval]\n{name} = {target or name}\n")
        (self.folder / f"{name}.py").write_text(f"import openeval\n{source}")
        self._modules.append(name)
        invalidate_caches()

    def uninstall_all(self):
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        for name in self._modules:
            sys.modules.pop(name, None)
        invalidate_caches()


@pytest.fixture
def site(tmp_path, monkeypatch):
    made = Site(tmp_path / "site", monkeypatch)
    yield made
    made.uninstall_all()
