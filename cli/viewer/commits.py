"""The commits that a candidate made, read from the logs that git keeps in its workspace."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from openeval.core.recording.workspace import Workspace

_HEAD_LOG = ".git/logs/HEAD"
_ENTRY = re.compile(r"\w+ (\w+) (.*?) ?<.*?> (\d{1,11}) \S+\t(.*?): (.*)")


class Commit(NamedTuple):
    """Where one git command left a repository's HEAD."""

    repository: str
    id: str
    author: str
    time: int
    """In microseconds since 1970."""
    action: str
    """Such as `commit`, `commit (amend)` or `reset`."""
    subject: str


def commits(workspace: Workspace) -> Iterator[Commit]:
    """Yield what each repository logged between the two snapshots, oldest first."""
    for path, change in workspace.changes().items():
        if f"/{path}".endswith(f"/{_HEAD_LOG}") and change in ("added", "changed"):
            known = set(_log(workspace, path, "initial"))
            for line in _log(workspace, path, "final"):
                if line not in known and (entry := _ENTRY.match(line)):
                    commit, author, seconds, action, subject = entry.groups()
                    repository = path.removesuffix(_HEAD_LOG)
                    yield Commit(repository, commit, author, int(seconds) * 10**6, action, subject)


def _log(workspace: Workspace, path: str, revision: str) -> list[str]:
    entry = workspace.entries(revision).get(path)
    return workspace.text(path, revision).split("\n") if entry and entry.sha256 else []
