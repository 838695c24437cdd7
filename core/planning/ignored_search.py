"""Tells whether a judgment of the first release was made under a web search that it ignored."""

import re
from collections.abc import Iterable
from functools import cached_property

from openeval.core.benchmark.definition import Definition
from openeval.core.codec import Address, ReadBlob, decode_text

_COMMENT = re.compile(r"(?m)^\s*(#|//).*")
# Stored settings are never run, so those that import a file may have got anything from it.
_MAY_ASK = re.compile(r"""\bwebsearch\b(?!["']?\s*[=:]\s*false)|\bfrom\s*["']\.""")


class IgnoredSearch:
    """Reads the settings that stood beside each judge, in the `adopted` definitions."""

    def __init__(self, read_blob: ReadBlob, adopted: Iterable[Address]) -> None:
        self._read, self._adopted = read_blob, adopted

    def was_never_asked(self, spec: Address) -> bool:
        """Tell whether the settings show that no search was asked for. Without any, they do not."""
        return self._asked.get(spec) is False

    @cached_property
    def _asked(self) -> dict[Address, bool]:
        asked: dict[Address, bool] = {}
        for address in self._adopted:
            definition = Definition.decode(self._read(address))
            files = [at for name, at in definition.files.items() if _is_settings(name)]
            texts = (_COMMENT.sub("", decode_text(self._read(at))) for at in files)
            may_ask = not files or any(map(_MAY_ASK.search, texts))
            for judge in definition.all_judges():
                asked[judge.spec] = may_ask or asked.get(judge.spec, False)
        return asked


def _is_settings(path: str) -> bool:
    return path.lower().startswith("benchmark.")
