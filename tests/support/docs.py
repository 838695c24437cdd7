"""Follows a page of the manual as a reader would.

A fenced block marked `file=PATH` is saved, and one marked `sh run` is run, in the page's order.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from support.needs import PROJECT


def follow(page, folder, **variables):
    """Returns all that the commands printed. `$CHECKOUT` is the project, and `cd` carries over."""
    script = []
    text = (PROJECT / page).read_text()
    for _, info, body in re.findall(r"(?ms)^(```+)([^\n]*)\n(.*?)^\1$", text):
        if saved := re.search(r"file=(\S+)", info):
            script.append(f"mkdir -p \"$(dirname '{saved[1]}')\"")
            script.append(f"cat > '{saved[1]}' <<'END_OF_FILE'\n{body}END_OF_FILE")
        elif info.split() == ["sh", "run"]:
            script.append(body)
    assert script, f"{page} has nothing to run"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euc", "\n".join(script)],
        cwd=folder,
        env=os.environ | {"PATH": path, "CHECKOUT": str(PROJECT)} | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout
