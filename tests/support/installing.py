"""The project, installed as a user would install it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.needs import PROJECT

UV = str(Path(sys.executable).with_name("uv"))
# Tests trust no certificate, but an installer has to reach its index.
_TRUST = {name: value for name, value in os.environ.items() if name.startswith("SSL_CERT_")}


def sh(*command, **options):
    given = options.get("env", os.environ).items()
    options["env"] = {k: v for k, v in given if not k.startswith("SSL_CERT_")} | _TRUST
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_of_project(target):
    litter = shutil.ignore_patterns(
        ".git", ".venv", ".*_cache", "__pycache__", "results", ".hypothesis"
    )
    return shutil.copytree(PROJECT, target, symlinks=True, ignore=litter)


def clean_environment(folder, *requirements):
    """A new virtual environment's `bin` folder, with the requirements installed."""
    sh(UV, "venv", "--quiet", "--python", sys.executable, folder)
    pins = PROJECT / "constraints.txt"
    sh(UV, "pip", "install", "--quiet", "--python", folder, "--constraint", pins, *requirements)
    return folder / "bin"
