"""Tells whether the judges have changed since people's labels could be seen."""

from collections.abc import Iterable
from functools import cache

from openeval.core.benchmark.definition import Definition, JudgeSpec
from openeval.core.codec import ReadBlob


def is_edited(old: Definition, new: Definition, evals: Iterable[str], read: ReadBlob) -> bool:
    """Tell whether any of these evals has a new judge, or one with other words, code or model.

    A server's address or a library's version is no way to fit a judge to labels.
    """

    @cache
    def wording(address: str) -> list[object]:
        spec = JudgeSpec.read(address, read)
        return [spec.files, spec.code, spec.options, spec.model, spec.model_settings]

    def rubric(of: Definition, lineage: tuple[str, ...]) -> list[object]:
        own = [of.folders[name].case_criteria for name in lineage]
        judges = sorted(of.judges(lineage).items())
        return [*filter(None, own), *((name, wording(each.spec)) for name, each in judges)]

    lineages = {(old.lineage(name), new.lineage(name)) for name in evals}
    return any(rubric(old, was) != rubric(new, now) for was, now in lineages)
