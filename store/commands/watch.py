"""Do the work that each saved file or new log calls for, as it lands."""

import glob
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from threading import Event
from typing import Unpack

from openeval.core.benchmark.prompt_files import named_cases
from openeval.core.errors import InputError, OpenEvalError
from openeval.core.recording.file_trees import is_litter
from openeval.store.commands.run import locked_target, run_scope
from openeval.store.queries.diff import diff_between
from openeval.store.session import Session, as_list
from openeval.store.work.operation import RunReport, perform
from openeval.store.work.options import Options, Progress

_QUIET_MS = 150
"""How long the files must rest, so that an editor's several writes count as one save."""


def watch(
    session: Session,
    *,
    stop: Event | None = None,
    new: bool = False,
    model: str | Sequence[str] = (),
    **options: Unpack[Options],
) -> Iterator[RunReport | OpenEvalError]:
    """Run now, and again after each change. Yields each report with its diff, or what went wrong.

    Any paid call needs `max_cost`, which covers the whole watch, or consent.
    """
    scope, models, told = run_scope(options, new, model), as_list(model), options.get("on_progress")
    spent: list[float] = []

    def on_progress(progress: Progress) -> None:
        """Keep what a round has spent, also if it then fails."""
        spent[:] = [progress.spent.reported_usd]
        if told:
            told(progress)

    options["on_progress"] = on_progress
    folders, files, first = {session.root.resolve()}, _named_cases(session), True
    while not (stop and stop.is_set()):
        for _ in _changes(session, set(folders), set(files), stop):
            try:
                with locked_target(session, scope) as run:
                    report, plan = perform(
                        session, run, "run", scope, options, models=models, always_ask=True
                    )
            except OpenEvalError as error:
                yield error
                # Faulty cases outside the folder must be watched for their correction.
                if isinstance(error, InputError) and (faulty := _named_cases(session) - files):
                    files |= faulty
                    break
                continue
            finally:
                if (left := options.get("max_cost")) is not None and spent:
                    options["max_cost"] = max(left - spent.pop(), 0)
            with session.ledger.read() as reader:
                moved = diff_between(reader, run.id, report.since, report.position)
            if first or report.position != report.since or not report.ok:
                yield replace(report, diff=moved)
            scope, first = run_scope(options, False, model), False
            patterns = [
                each if isinstance(each, str) else each.path
                for each in plan.benchmark.settings.recordings
            ]
            outside = _outside(session.root, patterns) - folders
            if (cases := _named_cases(session) - files) or outside:
                folders, files = folders | outside, files | cases
                break


def _named_cases(session: Session) -> set[Path]:
    """Return the files that `[cases]` tables name, and where they lead if they are links."""
    named = named_cases(session.root, session.registry, run_code=True).values()
    places = {
        path for each in named for path in (each.parent.resolve() / each.name, each.resolve())
    }
    return {each for each in places if each.parent.is_dir()}


def _changes(
    session: Session, folders: set[Path], files: set[Path], stop: Event | None
) -> Iterator[None]:
    """Yield as soon as the watch is in place, so that no save is missed, and at each change."""
    import watchfiles

    store, root = session.ledger.backend.path, session.root.resolve()
    ours = (str(root / "results" / "openeval.db"), *([str(store.resolve())] if store else []))

    def matters(_: object, name: str) -> bool:
        path = Path(name)
        parts = path.relative_to(root).parts if path.is_relative_to(root) else [path.name]
        return path in files or (
            any(map(path.is_relative_to, folders))
            and not name.startswith(ours)
            and path != root / "results"
            and not any(map(is_litter, parts))
        )

    changes = watchfiles.watch(
        *folders,
        # By its folder, since an editor saves a file by putting another in its place.
        *{each.parent for each in files if not any(map(each.is_relative_to, folders))},
        watch_filter=matters,
        step=_QUIET_MS,
        stop_event=stop,
        rust_timeout=200,
        ignore_permission_denied=True,
        yield_on_timeout=True,
    )
    for count, changed in enumerate(changes):
        if changed or not count:
            yield


def _outside(root: Path, patterns: Sequence[str]) -> set[Path]:
    """Return the folders of `recordings` that are not under the benchmark."""
    fixed = (
        takewhile(lambda part: glob.escape(part) == part, Path(each).parts) for each in patterns
    )
    places = (root.joinpath(*parts).resolve() for parts in fixed)
    folders = (place if place.is_dir() else place.parent for place in places)
    return {each for each in folders if each.is_dir() and not each.is_relative_to(root.resolve())}
