"""Chooses the values of a case that a labeller may see."""

import re
from collections.abc import Iterator

from openeval.core.benchmark.definition import JudgeSpec
from openeval.core.benchmark.evals import Eval
from openeval.core.benchmark.templates import placeholders, value_at
from openeval.core.codec import Json, ReadBlob

_STEP = re.compile(r"""(?:\.get\(|\[)\s*["']([^"'\n]+)["']\s*[\])]?|\.(\w+)\b(?!\()""")
_READ_IN_CODE = re.compile(rf"\bdata((?:{_STEP.pattern})+)")


def named_values(data: dict[str, Json], of: Eval, read: ReadBlob) -> dict[str, Json]:
    """Keep the target, and what the eval's judges name, of data that came with a recording.

    The rest is whatever another tool left there, which may be a verdict or the model's name.
    """
    specs = (JudgeSpec.read(each.spec, read) for each in of.judges.values() if data)
    paths = ["target", *(path for spec in specs for path in _paths(spec, read))]
    found = {path.lower(): (path, value_at(data, path)) for path in paths}
    return {path: value for path, value in found.values() if value not in (None, "")}


def _paths(spec: JudgeSpec, read: ReadBlob) -> Iterator[str]:
    options = [each for each in spec.options.values() if isinstance(each, str)]
    yield from filter(None, options)
    for text in [*options, *(read(at).decode(errors="replace") for at in spec.files.values())]:
        yield from (path for path, _ in placeholders(text))
        for found in _READ_IN_CODE.finditer(text):
            yield ".".join(key or name for key, name in _STEP.findall(found[1]))
