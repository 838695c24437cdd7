"""promptfoo's JSON results, versions 2 and 3."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from openeval import (
    ImportedRun,
    Importer,
    ImportOptions,
    InputError,
    Json,
    SourceFacts,
    SourceTotal,
    as_text,
)
from openeval.plugins._shared.json_stream import members
from openeval.plugins.importers.fixed_fields import has_fixed_fields
from openeval.plugins.importers.json_head import head_keys
from openeval.plugins.importers.promptfoo.names import Grid, Place, slug
from openeval.plugins.importers.promptfoo.row import read_row
from openeval.plugins.importers.records import attempt, expecting
from openeval.unstable import Imported, dumps, encode_text, microseconds

_SIGNS = (
    {"evalId", "results"},
    {"evalId", "config"},
    {"results.version", "results.results"},
    {"results.version", "results.prompts"},
    {"results.results", "results.stats"},
    {"results.prompt", "results.vars"},
    {"results.gradingResult", "results.namedScores"},
    {"version", "prompts.raw", "prompts.provider"},
)
_ROW = "a promptfoo result"


class PromptfooImporter(Importer):
    """Reads a recording from each row of promptfoo's JSON results, of version 2 or 3.

    - The eval is `<description>/<test>`, or `promptfoo/<test>`. A test is named by its description,
      or else by its variables, which are also `ctx.data`.
    - The model is the provider's id. A labelled provider is `<id>#<label>`, and a file with several
      prompts gives `<provider>#<prompt>`.
    - The criteria are `success`, `score` and each named metric. The first two overlap, and
      `imported_scores = ["success"]` gives the pass rate.
    - A test without assertions is unscored. One whose assertion crashed or gave no verdict is
      unresolved.
    """

    name = "promptfoo"
    suffixes = (".json",)

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        return [path] if any(sign <= head_keys(head) for sign in _SIGNS) else []

    @has_fixed_fields
    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        """Yield a run for each row.

        Rows are unordered, and a name depends on the other rows, so this takes two passes.
        """
        header: dict[str, Json] = {}
        places, errors = _places(path, header)
        yield from errors.values()
        with expecting("promptfoo's results", path):
            described = slug(as_text((header.get("config") or {}).get("description") or ""))
            group = options.task or described or self.name
            grid = Grid(list(places.values()))
            started_at = microseconds(header.get("timestamp"))
        pooled = options.model and len(grid.candidates) > 1
        rows = (member for member in members(path, "results") if member.key == "results")
        for index, row in enumerate(rows):
            if (place := places.get(index)) is None:
                continue
            slot = ImportedRun(
                f"{group}/{grid.tests[place.test]}",
                options.model or grid.candidates[place.column],
                None,
                None if pooled else grid.repetitions[place],
                group,
                native=encode_text(row.text),
                started_at=started_at,
                numbered=place.repeat is not None,
            )
            run = (
                slot
                if index in errors
                else attempt(_ROW, path, row.line, read_row, row.value, slot)
            )
            yield from (run, slot) if isinstance(run, InputError) else (run,)
        with expecting("promptfoo's results", path):
            totals = [] if pooled else list(_totals(header, grid, options.model))
        yield SourceFacts(totals, native=dumps(header))


def _places(path: Path, header: dict[str, Json]) -> tuple[dict[int, Place], dict[int, InputError]]:
    """Return the rows' places and errors, by index, and put the other members in `header`.

    A broken row has a place as well as an error if it still names its test and column.
    """
    places, errors, broken, indexes = {}, {}, {}, count()
    for key, value, _, line in members(path, "results"):
        if key != "results":
            header[key] = value
            continue
        index, place = next(indexes), attempt(_ROW, path, line, Place.of, value)
        if isinstance(place, Place):
            places[index] = place
        else:
            errors[index], broken[index] = place, value
    columns = {place.column for place in places.values()}
    for index, row in broken.items():
        if isinstance(place := attempt(_ROW, path, None, Place.of_broken, row, columns), Place):
            places[index] = place
    return places, errors


def _totals(header: Json, grid: Grid, renamed: str | None) -> Iterator[SourceTotal]:
    """Yield each column's own totals.

    A column's scores are sums, so each is divided by what promptfoo counted.
    """
    listed = header.get("prompts") or ((header.get("table") or {}).get("head") or {}).get("prompts")
    for column, candidate in grid.candidates.items():
        model = renamed or candidate
        for index, entry in enumerate(listed or ()):
            if not column.is_listed_as(index, entry):
                continue
            metrics = entry.get("metrics") or {}
            outcomes = [metrics.get(f"test{each}Count") or 0 for each in ("Pass", "Fail", "Error")]
            if rows := sum(outcomes):
                yield SourceTotal("success", "pass rate", outcomes[0] / rows, model)
                yield SourceTotal("score", "mean", (metrics.get("score") or 0) / rows, model)
            weights = metrics.get("namedScoreWeights") or metrics.get("namedScoresCount") or {}
            for name, total in (metrics.get("namedScores") or {}).items():
                if weights.get(name):
                    yield SourceTotal(name, "mean", total / weights[name], model)
