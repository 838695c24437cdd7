"""The one rule for whether a stored result is current, which is to say that it can be reused."""

from collections.abc import Iterable, Mapping

from openeval.core.benchmark.evals import Catalog, Eval
from openeval.core.codec import ReadBlob
from openeval.core.events.payloads import EvalRun, JudgeRun, Version
from openeval.core.events.slots import IMPORTED
from openeval.core.extensions.registry import Registry
from openeval.core.planning.fingerprints import fingerprints

_LIMITS = {
    "timed_out": "timeout_s",
    "cost_limited": "max_cost_usd",
    "output_limited": "max_output_mib",
}


class Matcher:
    """Compares stored results with a catalog's definition.

    A `pin` is the version that stood when a person chose the result. It holds until an edit.
    """

    def __init__(self, catalog: Catalog, read_blob: ReadBlob, registry: Registry | None) -> None:
        self.catalog = catalog
        self._prints = fingerprints(lambda at: catalog.derived(at) or read_blob(at), registry)

    def judgment_change(
        self, run: JudgeRun, of: Eval, judge: str, pin: Version | None = None
    ) -> str | None:
        """Name what has changed since a judgment was made, or return None if it is current."""
        if judge == IMPORTED:
            return None if run.judge == IMPORTED else "the judge"
        if judge not in of.judges:
            return "the judge"
        version = judge_version(of, judge)
        if pin and not self._prints.judge_change(pin, version):
            return None
        return self._prints.judge_change(run.version, version)

    def current_judgments(self, runs: Iterable[JudgeRun], of: Eval, judge: str) -> list[JudgeRun]:
        """Keep the judge runs that today's version of a judge made, failed ones too."""
        return [run for run in runs if not self.judgment_change(run, of, judge)]

    def recording_change(self, run: EvalRun, of: Eval) -> str | None:
        """Name what has changed since a run was recorded, or return None if it is current.

        An imported run is always current, and so is one that the files do not say how to make.
        """
        version = self.catalog.version(of, run.model)
        if not run.setup or not version[0] or of.folder is None:
            return None
        change = self._prints.candidate_change(run.version, version)
        if not change and run.state != "completed":
            change = self._prints.access_change(run.setup, version[0])
        return change or _limit_change(run, of.folder.limits)

    def keeps_recording(self, pin: Version | None, of: Eval, model: str) -> bool:
        """Tell whether a person's choice of a recording still stands."""
        version = self.catalog.version(of, model)
        return pin is not None and not self._prints.candidate_change(pin, version)


def judge_version(of: Eval, judge: str) -> list[str | None]:
    """Return the inputs of the fingerprint of a judge's work on an eval."""
    return [of.judges[judge].spec, of.data] if judge in of.judges else [None, None]


def _limit_change(run: EvalRun, limits: Mapping[str, float]) -> str | None:
    """A limit matters only to a run that hit it, or that would hit it now."""
    if run.limits == limits:
        return None
    hit = _LIMITS.get(run.state)
    if hit and run.limits.get(hit) != limits.get(hit):
        return hit
    used = {"timeout_s": (run.elapsed_ms or 0) / 1000, "max_cost_usd": run.cost_usd or 0}
    for name, amount in used.items():
        if limits.get(name, amount) < min(amount, run.limits.get(name, amount)):
            return name
    return None
