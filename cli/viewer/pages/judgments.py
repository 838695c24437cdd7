"""One judgment with all that it left behind, or two side by side."""

from typing import NamedTuple

from starlette.responses import Response

from openeval.cli.viewer.file_diffs import TextDiff, source_diff
from openeval.cli.viewer.pages.eval_run import load
from openeval.cli.viewer.stored_files import stored_file
from openeval.cli.viewer.visit import Visit
from openeval.core.errors import InputError
from openeval.core.reporting.views import EvalRunView, JudgeRunView
from openeval.store.queries._lookup import find_record
from openeval.store.queries.judgment_details import receipts, settings, transcript


class ComparedJudgment(NamedTuple):
    run: EvalRunView
    judgment: JudgeRunView


def judgment(visit: Visit) -> Response:
    names = list(dict.fromkeys(visit.url.all("id"))) or [""]
    if len(names) > 2:
        raise InputError("Choose two judgments to see side by side.")
    sides = sorted(
        (side_of(visit, name) for name in names), key=lambda side: side.judgment.position
    )
    first, last = sides[0].judgment, sides[-1].judgment
    paths = _source_paths(first, last)
    path = paths[visit.url.number("file", 0) % len(paths)] if paths else None
    source: TextDiff | None = None
    if path:
        source = source_diff(visit.reader.blob, first.source.get(path), last.source.get(path))
    return visit.render(
        "judgment.html",
        sides=sides,
        differing=_differing(first, last),
        criteria=list({**first.scores, **last.scores}),
        tags=list({**first.tags, **last.tags}),
        paths=paths,
        path=path,
        source=source,
        settings=_settings(visit, first, last),
        receipts=[receipts(visit.reader, side.judgment) for side in sides],
        turns=[list(transcript(visit.reader, *side)) for side in sides],
    )


def source_file(visit: Visit) -> Response:
    """One of a judgment's frozen files, whole."""
    path = visit.url.get("path")
    return stored_file(visit, path, side_of(visit, visit.url.get("id")).judgment.source.get(path))


def _source_paths(first: JudgeRunView, last: JudgeRunView) -> list[str]:
    """All files of one judgment, or those in which two differ. The judge's own comes first."""
    old, new = first.source, last.source
    paths = [path for path in old | new if first is last or old.get(path) != new.get(path)]
    return sorted(paths, key=lambda path: not path.endswith(last.judge.rpartition("/")[2]))


def _settings(visit: Visit, first: JudgeRunView, last: JudgeRunView) -> dict[str, list[str | None]]:
    """All settings of one judgment, or those in which two differ, with a value for each side."""
    old, new = settings(visit.reader, first), settings(visit.reader, last)
    if first is last:
        return {name: [value] for name, value in old.items()}
    both = {name: [old.get(name), new.get(name)] for name in old | new}
    return {name: values for name, values in both.items() if values[0] != values[1]}


def _differing(first: JudgeRunView, second: JudgeRunView) -> set[str]:
    old, new = first.given(), second.given()
    return {name for name in old.keys() & new.keys() if old[name].value != new[name].value}


def side_of(visit: Visit, name: str) -> ComparedJudgment:
    """Find a judgment by its id, with its eval run."""
    record, judge_run = find_record(visit.reader, name)
    run = load(visit, record.id, whole=True)
    for each in run.judgments:
        if each.id == judge_run:
            return ComparedJudgment(run, each)
    raise InputError(f"There was no judgment '{name}' at position {visit.at}.")
