"""Keep or drop the slots that a listed log has lost."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from openeval.core.errors import InputError, suggestion
from openeval.core.recording.file_trees import files_under
from openeval.store.commands._change import Change
from openeval.store.db.scratch import Scratch
from openeval.store.importing.import_sources import place_of
from openeval.store.importing.logs import Log, claims_of
from openeval.store.importing.update import LogUpdate
from openeval.store.session import Session


def keep(session: Session, *paths: str | os.PathLike[str], reason: str | None = None) -> Change:
    """Count the earlier recordings of the slots that these logs have lost, or that any has."""
    with session.change() as (writer, run), Scratch() as scratch:
        update = LogUpdate(writer, scratch, run, session.registry)
        for log in _named(session, update, paths):
            if log.lost:
                claims = claims_of(writer, log)
                update.amend(
                    log.id, (c._replace(state="kept") if c.state == "lost" else c for c in claims)
                )
        update.commit(reason)
        return Change.made(writer, run.id)


def drop(
    session: Session, *paths: str | os.PathLike[str], whole: bool = False, reason: str | None = None
) -> Change:
    """Take out of the scores the slots that these logs have lost, or that any has.

    It also ends the faults of logs that the files do not list. With `whole`, such a log, or a
    deleted one, leaves the scores altogether. Recordings stay in history.
    """
    if whole and not paths:
        raise InputError("Name the logs to drop whole.")
    with session.change() as (writer, run), Scratch() as scratch:
        update = LogUpdate(writer, scratch, run, session.registry)
        for log in _named(session, update, paths):
            is_listed = log.listed and any(files_under(Path(place_of(log, session.root))))
            if whole and is_listed:
                raise InputError(
                    f"{log.path} is listed, so the next run would import it again. Delete it, or "
                    "take it out of `recordings`."
                )
            if log.lost:
                update.amend(log.id, (c for c in claims_of(writer, log) if c.state != "lost"))
            if whole or (log.misread and is_listed):
                update.remove(log.id)
            elif not is_listed:
                update.logs[log.id] = replace(update.logs[log.id], faults=[], misread=False)
        update.commit(reason)
        return Change.made(writer, run.id)


def _named(
    session: Session, update: LogUpdate, paths: Sequence[str | os.PathLike[str]]
) -> list[Log]:
    """Return the logs at some paths, or all if none is given.

    A path is taken from the working folder or the benchmark's, and may be a folder of logs.
    """
    logs = list(update.logs.values())
    named: dict[str, Log] = {}
    for path in paths:
        meant = {os.path.abspath(path), os.path.abspath(session.root / path)}
        found = {
            log.id: log
            for log in logs
            if any(Path(place_of(log, session.root)).is_relative_to(each) for each in meant)
        }
        if not found:
            advice = suggestion(os.fspath(path), (log.path for log in logs))
            raise InputError(f"No log was imported from '{os.fspath(path)}'. {advice}")
        named |= found
    return list(named.values()) if paths else logs
