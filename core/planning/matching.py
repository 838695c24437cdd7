"""The one rule for whether a stored result is current, which is to say that it can be reused."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from openeval.core.benchmark.box_limits import BOX_DEFAULTS, BOX_STATES
from openeval.core.benchmark.case_criteria import CaseCriterion, case_criteria, questions
from openeval.core.benchmark.contracts import JudgeFileReader
from openeval.core.benchmark.definition import JudgeRef, JudgeSpec, Reads
from openeval.core.benchmark.early_stop import judges_prefixes
from openeval.core.benchmark.evals import Catalog, Eval
from openeval.core.benchmark.live_files import LiveFiles
from openeval.core.benchmark.run_reads import RunReads, column_digests
from openeval.core.codec import Address, Json, ReadBlob, address_of, dumps, encode_text, loads
from openeval.core.errors import InputError
from openeval.core.events.payloads import EvalRun, JudgeRun, Version
from openeval.core.events.slots import IMPORTED
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry
from openeval.core.planning.fingerprints import fingerprints
from openeval.core.planning.new_data import data_if_alike

UPGRADED = "how a judge sees its files"
"""The change behind a free judgment that the first release may have got wrong."""
_REACHES_DATA = re.compile(
    rb"\.(recording|evidence)\b(?!\.(messages|tools|events|sessions|items|prompt|response|gaps)\b)"
)
"""A judge's ways to a recording's data that pass by `ctx.data`, and so by its `data_essence`."""
_LIMITS = {
    "timed_out": "timeout_s",
    "cost_limited": "max_cost_usd",
    "output_limited": "max_output_mib",
}


class Matcher:
    """Compares stored results with a catalog's definition.

    A `pin` is the version that stood when a person chose the result. It holds until an edit.
    """

    def __init__(
        self,
        catalog: Catalog,
        read_blob: ReadBlob,
        registry: Registry | None,
        root: Path | None = None,
        adopted: Iterable[Address] = (),
    ) -> None:
        """Without the benchmark's `root`, the files that judges read count as unchanged.

        `adopted` are the run's definitions, oldest first, as `Fingerprints` takes them.
        """
        self.catalog, self._files = catalog, LiveFiles(root) if root else None
        self._unstored: dict[Address | None, Callable[[], bytes]] = {}
        """The row or the prompt being compared. It becomes a blob only once a result needs it."""
        self._read_stored = read_blob
        self._prints, self._registry = fingerprints(self._read, registry, adopted), registry
        self._spec = cache(lambda at: JudgeSpec(**loads(self._read(at))))
        self._reads = lru_cache(1024)(lambda at: Reads(**loads(self._read(at))) if at else Reads())
        self._source = cache(self._read)
        # Every part of a long list asks about the same two rows.
        self._criteria = lru_cache(8)(lambda at, column: _criteria(loads(self._read(at)), column))
        self._changed_files = lru_cache(1024)(self._changed_files_of)

    def _read(self, address: Address) -> bytes:
        make = self._unstored.get(address)
        return make() if make else self._read_stored(address)

    def judgment_change(
        self, run: JudgeRun, of: Eval, judge: str, pin: Version | None = None
    ) -> str | None:
        """Name what has changed since a judgment was made, or return None if it is current."""
        if judge == IMPORTED:
            return None if run.judge == IMPORTED else "the judge"
        if judge not in of.judges:
            return "the judge"
        if pin or run.data != of.data:
            self._unstored = {of.data: lambda: dumps(of.row)}
        if pin and self._pin_holds(pin, run, of, judge):
            return None
        spec = of.judges[judge].spec
        if run.spec != spec:
            if change := self._prints.judge_change([run.spec, None], [spec, None]):
                return change
            if self._saw_too_little(self._spec(run.spec), self._spec(spec)):
                return UPGRADED
        if run.data != of.data and not self._same_data(run, of, self._spec(spec)):
            return "the case's data"
        if run.reads and self._reads(run.reads).eval not in (None, of.id):
            return "the eval's name"
        if run.reads and self._reads(run.reads).criteria not in (None, of.criteria_column or ""):
            return "the case's criteria"
        may_grade = of.judges[judge].part or of.judges[judge].offered
        if not may_grade and any(each.id in run.scores for each in of.own_criteria):
            return "who grades the case's criteria"
        return run.reads and next(iter(self._changed_files(run.reads)), None)

    def pin_for(self, run: JudgeRun, of: Eval, judge: str) -> list[str | None]:
        """Return the pin under which a judgment counts until the next edit."""
        changed = self._changed_files(run.reads)
        return judge_version(of, judge) + ([address_of(dumps(changed))] if changed else [])

    def _pin_holds(self, pin: Version, run: JudgeRun, of: Eval, judge: str) -> bool:
        """Tell whether a person's choice stands. A change in an unread column is no edit."""
        spec, _, *files = self.pin_for(run, of, judge)
        if list(pin[2:]) != files or self._prints.judge_change([pin[0], None], [spec, None]):
            return False
        if not self._prints.judge_change([spec, pin[1]], [spec, of.data]):
            return True
        return self._same_data(replace(run, data=pin[1]), of, self._spec(spec))

    def _changed_files_of(self, reads: Address | None) -> dict[str, str]:
        """Return the files that a judgment read and that have changed, with their digests now."""
        probes = self._reads(reads).files if self._files else {}
        now = {probe: self._files.digest(probe) for probe in probes if self._files}
        return {_described(probe): now[probe] for probe in probes if now[probe] != probes[probe]}

    def _saw_too_little(self, old: JudgeSpec, new: JudgeSpec) -> bool:
        """Tell whether a free judgment of the first release must be redone.

        The first release hid files from code, and missed its edits.
        """
        is_ours = old.distribution and old.code is None and new.code is not None
        return bool(is_ours and not old.model and (old.entry or new.code))

    def _asked(self, row: Address | None, spec: JudgeSpec) -> object:
        """Return what a grader is told of a case's own criteria, or None if they are faulty."""
        criteria = self._criteria(row, spec.criteria_column)
        return criteria and [each.question for each in questions(criteria, spec.part)]

    def _same_data(self, run: JudgeRun, of: Eval, spec: JudgeSpec) -> bool:
        """Tell whether a judge would take the same from a judgment's row and from today's.

        Code may have read any value, but not a new column that it never looked for.
        """
        if not run.data or of.row is None:
            return False
        if of.data and self._prints.is_same_but_for_secrets(run.data, of.data):
            return True
        if spec.criteria_column:
            if self._asked(run.data, spec) != self._asked(of.data, spec):
                return False
            if not spec.entry:
                return True
        row = loads(self._read(run.data))
        old, new = ({k.lower(): dumps(v) for k, v in each.items()} for each in (row, of.row))
        if (is_same := self._same_essence(spec, row, of.row)) is not None:
            return is_same
        reads, added = self._reads(run.reads), new.keys() - old.keys()
        is_watched = self._spec(run.spec).code is not None and not reads.whole_row
        unseen = not added or (is_watched and added.isdisjoint(reads.absent_keys))
        if is_watched and reads.unread and reads.unread in new:
            old.pop(reads.unread, None)
        return unseen and old.items() <= new.items()

    def _same_essence(self, spec: JudgeSpec, old: Json, new: Json) -> bool | None:
        """Tell whether a judge takes the same from two rows. None is unknown."""
        judge = self._registry and spec.entry and self._registry.find("judges", spec.kind)
        essence = member(judge, JudgeFileReader, "data_essence") if judge else None
        with suppress(InputError):
            source = self._source(spec.files[spec.entry]) if spec.entry else b""
            if essence and (seen := essence(source, old)) is not None:
                return bool(seen == essence(source, new))
        return None

    def looks_alike(self, old: EvalRun, new: EvalRun, of: Eval, judge: str) -> bool:
        """Tell whether two imported runs differ at most in data that a judge cannot have read."""
        spec = self._spec(of.judges[judge].spec)
        if not spec.entry or _REACHES_DATA.search(self._source(spec.files[spec.entry])):
            return False
        rows = data_if_alike(self._read, old, new)
        # A case in the files is given to the judge in place of a recording's data.
        return bool(rows and self._same_essence(spec, of.row or rows[0], of.row or rows[1]))

    def asks_the_same(self, old: Eval, old_spec: Address, new: Eval, new_spec: Address) -> bool:
        """Tell whether two judges are one, and take the same from their evals' rows."""
        if self._prints.judge_change([old_spec, None], [new_spec, None]):
            return False
        if old.data == new.data:
            return True
        return bool(
            old.row and new.row and self._same_essence(self._spec(new_spec), old.row, new.row)
        )

    def current_judgments(self, runs: Iterable[JudgeRun], of: Eval, judge: str) -> list[JudgeRun]:
        """Keep the judge runs that today's version of a judge made, failed ones too."""
        return [run for run in runs if not self.judgment_change(run, of, judge)]

    def recording_change(self, run: EvalRun, of: Eval) -> str | None:
        """Name what has changed since a run was recorded, or return None if it is current.

        An imported run is always current, and so is one that the files do not say how to make.
        """
        version = self._version(of, run.model)
        if not run.setup or not version[0] or of.folder is None:
            return None
        change = self._prints.candidate_change(run.version, version)
        change = change or (run.reads and self._reads_change(run.reads, of))
        if not change and run.state != "completed":
            change = self._prints.access_change(run.setup, version[0])
        limits = of.folder.limits
        if change or run.limits == limits:
            return change
        return _limit_change(run, limits) or self._box_limit_change(run, limits)

    def _version(self, of: Eval, model: str) -> list[Address | None]:
        version = self.catalog.version(of, model)
        self._unstored = {version[2]: lambda: encode_text(self.catalog.prompt(of))}
        return version

    def _reads_change(self, address: Address, of: Eval) -> str | None:
        """Name a column or a file that a run read, and that has changed."""
        reads, files = RunReads(**loads(self._read(address))), self._files
        if column_digests(of.candidates_row, reads.columns) != reads.columns:
            return "the case's data"
        changed = (p for p, digest in reads.files.items() if files and files.digest(p) != digest)
        return next(map(_described, changed), None)

    def _box_limit_change(self, run: EvalRun, limits: Mapping[str, float]) -> str | None:
        """Name a limit of the box that a run hit and that has moved, or that it would hit now."""
        # A run that names no cores may be from before they were kept.
        cpus = run.limits.get("cpus", limits.get("cpus"))
        if run.state == "timed_out" and cpus != limits.get("cpus") and self._has_box(run):
            return "cpus"
        for name, default in BOX_DEFAULTS.items():
            was, now = run.limits.get(name, default), limits.get(name, default)
            if was != now and run.state == BOX_STATES[name]:
                return name
            if now < was and now < self._peaks(run).get(name, 0):
                return name
        return None

    def _has_box(self, run: EvalRun) -> bool:
        return bool(run.setup and loads(self._source(run.setup)).get("access"))

    def _peaks(self, run: EvalRun) -> Mapping[str, int]:
        """Return the most that a run's box was seen to use."""
        if not (run.recording and self._has_box(run)):
            return {}
        peaks: Mapping[str, int] = (
            loads(self._read(run.recording)).get("origin", {}).get("peaks", {})
        )
        return peaks

    def judges_prefixes(self, judge: JudgeRef) -> bool:
        """Tell whether a judge can grade a run that is going on, or was stopped early."""
        if self._registry is None or judge.only_tags:  # No tag is worth a new recording.
            return True
        return judges_prefixes(self._registry, self._spec(judge.spec).kind)

    def keeps_recording(self, pin: Version | None, of: Eval, model: str) -> bool:
        """Tell whether a person's choice of a recording still stands."""
        version = self._version(of, model)
        return pin is not None and not self._prints.candidate_change(pin, version)


def judge_version(of: Eval, judge: str) -> list[str | None]:
    """Return the inputs of the fingerprint of a judge's work on an eval."""
    return [of.judges[judge].spec, of.data] if judge in of.judges else [None, None]


def _criteria(row: Mapping[str, Json], column: str) -> list[CaseCriterion] | None:
    with suppress(InputError):
        return case_criteria(row, column)
    return None


def _described(probe: str) -> str:
    kind, _, path = probe.partition(":")
    return f"the {'file' if kind == 'file' else 'folder'} {path}"


def _limit_change(run: EvalRun, limits: Mapping[str, float]) -> str | None:
    """Name a limit that a run hit and that has moved, or that it would hit now."""
    hit = _LIMITS.get(run.state)
    if hit and run.limits.get(hit) != limits.get(hit):
        return hit
    used = {"timeout_s": (run.elapsed_ms or 0) / 1000, "max_cost_usd": run.cost_usd or 0}
    for name, amount in used.items():
        if limits.get(name, amount) < min(amount, run.limits.get(name, amount)):
            return name
    return None
