"""Compares the logs under `recordings` with those that a run holds, and imports the difference."""

import glob
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path

from openeval.core.benchmark.loading import Benchmark, plain
from openeval.core.chunking import chunked
from openeval.core.codec import Json
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.slots import SlotKey
from openeval.core.importing.records import ImportOptions, parse_scales
from openeval.core.recording.file_trees import files_under
from openeval.store.db.scratch import Scratch
from openeval.store.importing.deleted import PresentLogs, archived_slots
from openeval.store.importing.drafts import Draft
from openeval.store.importing.import_sources import Import, log_path, place_of, portable
from openeval.store.importing.intake import Reading
from openeval.store.importing.logs import Claim, Log, cell_of, claims_of, read_claims
from openeval.store.importing.predecessors import Predecessors
from openeval.store.importing.reports import ImportReport
from openeval.store.importing.revisions import Fate
from openeval.store.importing.sources import ImportSource, Unreadable, expand, find_sources
from openeval.store.importing.unscaled import unscaled_of
from openeval.store.importing.update import logs_of
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer

Found = ImportSource | Unreadable


@dataclass(frozen=True)
class _Changes:
    read: list[tuple[Found, Log | None]]
    """Each new or changed source, and the log that it is a version of."""
    updated: list[Log]
    """Logs with the same content, and another path or standing."""
    emptied: list[Log]
    removed: list[Log]
    gone: list[Log]
    """Logs whose files are deleted, which is no change in itself."""

    def __bool__(self) -> bool:
        return bool(self.read or self.updated or self.emptied or self.removed)


class ListedLogs:
    """The sources that a benchmark's `recordings` list, as they are on disk now."""

    def __init__(self, root: Path, benchmark: Benchmark) -> None:
        self._root, self._registry = root, benchmark.registry
        self._imported_scores = benchmark.settings.imported_scores
        self._found: list[Found] = []
        self._skipped: list[str] = []
        self._listed: set[str] = set()
        self._notices = benchmark.notices
        self._patterns: list[str] = []
        self._barren: list[str] = []
        """The patterns under which there is no log."""
        for entry in benchmark.settings.recordings:
            table: dict[str, Json] = {"path": entry} if isinstance(entry, str) else plain(entry)
            if not (paths := expand(pattern := table.pop("path"), root)):
                benchmark.notices.append(f"No file matches '{pattern}' under recordings.")
            table["score_fields"] = tuple(table.get("score_fields", ()))
            table["scale"] = parse_scales(table.get("scale", ()))
            self._listed.update(map(os.path.abspath, paths))
            options, before = ImportOptions(**table), len(self._found)
            for found in find_sources(paths, options, self._registry, None, self._skipped):
                if isinstance(found, Unreadable) and not found.is_fault:
                    self._skipped.append(found.problem)
                else:
                    self._found.append(found)
            self._patterns.append(pattern)
            if len(self._found) == before:
                self._barren.append(pattern)

    def have_changed(self, reader: Reader, run: BenchmarkRun) -> bool:
        """Tell whether `update` would append anything."""
        logs = logs_of(reader, run)
        unscaled = unscaled_of(logs.values(), self._imported_scores)
        if any(log.unscaled != unscaled[id] for id, log in logs.items()):
            return True
        changes = self._compare(logs.values(), run)
        if changes or not changes.gone:
            return bool(changes)
        logs |= {log.id: replace(log, deleted=True) for log in changes.gone}
        with Scratch() as scratch:
            return any(self._replaced(reader, scratch, logs, {}))

    def missing_entries(self, reader: Reader, run: BenchmarkRun) -> list[str]:
        """Return the entries of `recordings` that match no log, and whose old results count."""
        archived = self._archived(reader, run) if self._barren else []
        return [p for p in self._barren if any(self._covers(p, log) for log, _ in archived)]

    def update(self, writer: Writer, run: BenchmarkRun, reason: str | None) -> ImportReport:
        """Make the run's slots follow the files."""
        with Scratch() as scratch:
            batch = Import(writer, scratch, run, self._registry, self._root)
            self._read_changes(batch, run)
            done = batch.commit(reason)
        report = self.report(writer, run, done.skipped)
        return replace(report, run=done.run, added=done.added, sources=done.sources)

    def _read_changes(self, batch: Import, run: BenchmarkRun) -> None:
        writer, update = batch.writer, batch.update
        update.imported_scores = self._imported_scores
        changes = self._compare(update.logs.values(), run, note_deletions=True)
        update.logs |= {log.id: log for log in changes.updated}
        for log in changes.removed:
            update.remove(log.id)
        for log in changes.emptied:
            gone = replace(log, source=None, problems=[], faults=[], deleted=False)
            gone = replace(gone, listed=True, versions=[], misread=False)
            update.revise(gone, None, lambda _: "lost")
        earlier = Predecessors(writer, self._root, update.logs)
        drafts: dict[str, Iterable[Draft]] = {}
        appended: list[Iterable[Draft]] = []
        for found, old in changes.read:
            is_in_place = old and old.listed and old.path == log_path(found.path, self._root)
            if old and is_in_place and (growth := batch.read_growth(found, old)):
                appended.append(growth.drafts)
                continue
            log, reading = batch.read(found, old)
            if old is None and reading:
                old = earlier.continued_by(log, reading)
            is_same_file = bool(old and log.source in old.versions and reading)
            fate = _fate(writer, old or log, log, reading)
            log = replace(log, id=(old or log).id, listed=True)
            update.revise(log, reading, fate, is_same_file)
            if not is_same_file:
                drafts[log.id] = reading.drafts if reading else ()
        drafts |= {log.id: () for log in changes.emptied}
        for id, left in [*self._replaced(writer, batch.scratch, update.logs, drafts, appended)]:
            update.narrow(id, left)

    def report(
        self, reader: Reader, run: BenchmarkRun, skipped: Iterable[str] = ()
    ) -> ImportReport:
        """Say what is still wrong with the logs, and which files were passed over."""
        run, logs = reader.run(run.id) or run, list(logs_of(reader, run).values())
        problems = [problem for log in logs if log.listed for problem in log.problems]
        problems += reader.json(run.faults) if run.faults else ()
        report = ImportReport(problems=list(dict.fromkeys(problems)))
        report.skipped = [*skipped, *self._skipped]
        for log in (log for log in logs if log.lost):
            lost, first = 0, list[SlotKey]()
            for keys in chunked(c.key for c in claims_of(reader, log) if c.state == "lost"):
                slots = reader.slots(run.id, keys)
                empty = [key for key, slot in slots.items() if slot.active and not slot.eval_run]
                lost, first = lost + len(empty), sorted([*first, *empty])[:1]
            if lost:
                path, more = log.path, f" and {lost - 1:,} more" if lost > 1 else ""
                report.lost.append(
                    f"{path} no longer has {first[0]}{more}. Such slots are unresolved: "
                    f"`openeval keep {path}` counts their earlier recordings, and "
                    f"`openeval drop {path}` takes them out of the scores."
                )
        if archived := self._archived(reader, run):
            self._notices.append(_archive_notice(archived))
        return report

    def _archived(self, reader: Reader, run: BenchmarkRun) -> list[tuple[Log, int]]:
        """Return each deleted log that some slots rest on, with their number."""
        logs = logs_of(reader, run)
        gone = [log.id for log in self._compare(logs.values(), run).gone]
        archived = archived_slots(reader, run, logs, gone) if gone else {}
        return [(logs[id], number) for id, number in archived.items()]

    def _replaced(
        self,
        reader: Reader,
        scratch: Scratch,
        logs: Mapping[str, Log],
        drafts: Mapping[str, Iterable[Draft]],
        appended: Iterable[Iterable[Draft]] = (),
    ) -> Iterator[tuple[str, Iterable[Claim]]]:
        """Yield each deleted log which present ones take claims from, with those that are left.

        A log's `drafts` replace its claims, and the `appended` ones come on top of theirs.
        """
        if not (deleted := [log for log in logs.values() if log.deleted and log.parts]):
            return
        listed = (log for log in logs.values() if log.listed and not log.deleted)
        unread = read_claims(reader, (log for log in listed if log.id not in drafts))
        new = chain(*drafts.values(), *appended)
        present = PresentLogs(reader, scratch, (claim for _, claim in unread), new)
        for log in deleted:
            is_covered = not log.listed or any(self._covers(p, log) for p in self._patterns)
            left = scratch.spool(cell_of, present.unreplaced(log, is_covered))
            if len(left) < sum(1 for _ in claims_of(reader, log)):
                yield log.id, left

    def _covers(self, pattern: str, log: Log) -> bool:
        """Tell whether an entry of `recordings` would list a log, if its file were there."""
        place = Path(place_of(log, self._root))
        root = glob.escape(os.path.abspath(self._root))
        wild = os.path.normpath(os.path.join(root, pattern)).replace("**/", "*")
        return place.is_relative_to(os.path.abspath(self._root / pattern)) or any(
            fnmatch(str(each), wild) for each in (place, *place.parents)
        )

    def _compare(
        self, logs: Iterable[Log], run: BenchmarkRun, note_deletions: bool = False
    ) -> _Changes:
        """A deletion is noted only along with another change, or where it may end a fault."""
        changes, left = _Changes([], [], [], [], []), {log.id: log for log in logs}
        pairs, copies = self._pair(left, changes.removed)
        for found, log in pairs:
            if log is None or not self._is_current(found, log):
                changes.read.append((found, log))
                continue
            path, now = log_path(found.path, self._root), replace(log, listed=True, deleted=False)
            if path != log.path:
                problems, faults = (
                    [each.replace(log.path, path, 1) for each in messages]
                    for messages in (log.problems, log.faults)
                )
                now = replace(now, path=path, problems=problems, faults=faults)
            if now != log:
                changes.updated.append(now)
        read_now = copies | {os.path.abspath(found.path) for found, _ in pairs}
        for log in (log for log in left.values() if log.listed or log.versions):
            place = Path(place_of(log, self._root))
            is_listed = not self._listed.isdisjoint(map(str, (place, *place.parents)))
            if not log.listed and not is_listed:
                continue
            if next(files_under(place), None) is None:
                if not log.parts and not log.versions:
                    changes.removed.append(log)
                    continue
                changes.gone.append(log)
                if log.problems or (not log.deleted and (note_deletions or run.faults)):
                    changes.updated.append(replace(log, deleted=True, problems=[], faults=[]))
            elif not is_listed or str(place) in read_now:
                changes.removed.append(log)
            elif log.source or log.problems:
                changes.emptied.append(log)
        return changes

    def _pair(
        self, left: dict[str, Log], removed: list[Log]
    ) -> tuple[list[tuple[Found, Log | None]], set[str]]:
        """Pair each source with its log, and name the places of mere copies of other sources."""
        root, paired = self._root, dict[int, Log]()
        found = dict(enumerate(self._found))
        places = {n: os.path.abspath(each.path) for n, each in found.items()}
        sources = {n: each for n, each in found.items() if isinstance(each, ImportSource)}

        def match(keys: dict[int, Hashable], keys_of: Callable[[Log], Iterable[Hashable]]) -> None:
            index = {key: log.id for log in left.values() for key in keys_of(log)}
            for n, key in keys.items():
                if n in found and n not in paired and index.get(key) in left:
                    paired[n] = left.pop(index[key])

        def ids(log: Log) -> list[str | None]:
            return [log.source, *log.versions]

        def at(log: Log) -> list[str]:
            """An unnoted log's path is as typed, so it may begin with a folder's old name."""
            if log.versions and not Path(log.path).is_absolute() and (root / log.path).exists():
                return [place_of(log, root)]
            if log.versions:
                parts = Path(log.path).parts
                return [os.path.abspath(root.joinpath(*parts[n:])) for n in range(len(parts))]
            return [place_of(log, root)] if log.listed else []

        match(
            {n: (places[n], each.id) for n, each in sources.items()},
            lambda log: [(place_of(log, root), id) for id in ids(log)],
        )
        copies, seen = set[str](), {sources[n].id for n in paired}
        for n, each in sources.items():
            if n not in paired and each.id in seen:
                copies.add(places[n])
                del found[n]
            seen.add(each.id)
        in_place = set(paired)
        match({n: each.id for n, each in sources.items()}, ids)
        moved = {n: paired[n] for n in paired.keys() - in_place}
        match(
            {n: (places[n], each.settings) for n, each in sources.items()},
            lambda log: [(place_of(log, root), log.options)],
        )
        match(dict(places), at)
        match({n: e.content for n, e in sources.items()}, lambda log: [log.content] * log.listed)
        # A file that was moved over another is a new version of that other.
        for n in moved:
            del paired[n]
        match({n: places[n] for n in moved}, lambda log: at(log) * log.listed)
        removed += [log for n, log in moved.items() if n in paired]
        return [(each, paired.get(n) or moved.get(n)) for n, each in found.items()], copies

    def _is_current(self, found: Found, log: Log) -> bool:
        if isinstance(found, Unreadable):
            return log.source is None and log.problems == [portable(found.problem, self._root)]
        return found.id == log.source and not log.versions


def _archive_notice(archived: list[tuple[Log, int]]) -> str:
    slots, path = sum(number for _, number in archived), min(log.path for log, _ in archived)
    more = f" and {len(archived) - 1:,} more" if archived[1:] else ""
    return (
        f"{slots:,} {'slot rests' if slots == 1 else 'slots rest'} on logs that are gone: {path}"
        f"{more}. `openeval drop --whole {path}` takes a log out of the scores."
    )


def _fate(reader: Reader, old: Log, new: Log, reading: Reading | None) -> Callable[[Claim], Fate]:
    """Say what becomes of each claim that a log no longer makes.

    It is lost, unless the log is only being read another way, which gives its runs other names.
    """
    if reading is None or not reading.drafts:
        return lambda _: "lost"
    if new.source in old.versions:

        def is_of_earlier_version(claim: Claim) -> bool:
            runs = reader.eval_runs([claim.eval_run or ""]).values()
            return any(run.source != new.source for run in runs)

        return lambda claim: "lost" if is_of_earlier_version(claim) else "dropped"
    names = (name for claim in claims_of(reader, old) for name in claim.key[:2])
    is_renamed = old.stem not in ("", new.stem) and any(old.stem in name for name in names)
    if is_renamed or (old.options and old.options != new.options):
        if not reading.meets(claims_of(reader, old)):
            return lambda _: "dropped"
        if old.content == new.content:
            return lambda claim: "dropped" if claim.state == "present" else "lost"
    return lambda _: "lost"
