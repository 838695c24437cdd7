"""Runs an exporter on a small store that holds the cases which exporters get wrong."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from os import PathLike
from pathlib import Path

from openeval.core.codec import Json
from openeval.core.extensions.members import member
from openeval.core.reporting.exporter import Exporter
from openeval.store.results import Results
from openeval.store.testing.checks import contents, must_work, require, scratch_results
from openeval.store.testing.recordings import AWKWARD_TEXT

_SCORES = {"right": 1, "wrong": 0, "half": 0.5, "undecided": None}


class _ByName:
    name, version, in_process = "by-name", "1", True

    def criteria(self, options: Mapping[str, Json]) -> Json:
        return {"correct": {"name": "Correct", "categories": ["general"]}}

    def judge(self, ctx: Json, options: Mapping[str, Json]) -> Json:
        evidence = [{"kind": "response", "quote": ctx.response.text[:5]}]
        score = {"value": _SCORES[ctx.run.eval], "reason": AWKWARD_TEXT, "evidence": evidence}
        return {"scores": {"correct": score}}


@contextmanager
def _sample_results(exporter: Exporter) -> Iterator[Results]:
    with scratch_results("exporters", exporter) as results:
        results.registry.put("judges", _ByName())
        (results.root / "benchmark.toml").write_text('name = "sample"\n[judges.by-name]\n')
        messages = [
            {"role": "user", "content": "Do the task."},
            {"role": "assistant", "content": f"Done. {AWKWARD_TEXT}"},
        ]
        for name in _SCORES:
            results.record(eval=name, model="test/model", messages=messages)
        results.rejudge()
        yield results


def exported(exporter: Exporter, path: Path, options: Mapping[str, Json] | None = None) -> Path:
    """Export a sample run to `path`.

    Its evals `right`, `wrong`, `half` and `undecided` score 1, 0, 0.5 and None on `correct`.
    """
    with _sample_results(exporter) as results:
        results.export(exporter.name, path, **options or {})
    return path


def check_exporter(
    exporter: Exporter,
    options: Mapping[str, Json] | None = None,
    *,
    shows_scores: bool = True,
    migrated: str | PathLike[str] | None = None,
) -> None:
    """Try an exporter on a sample run, and raise `ContractError` at its first fault.

    It must cope with awkward text, depend on its source alone, and not show unresolved as 0. Pass
    `shows_scores=False` for a format that has no place for a score. A format that covers only
    migrated history is tried on `migrated`, an OpenEval run folder, and not on the sample.
    """
    with _sample_results(exporter) as results:
        if migrated:
            results.migrate(migrated)
            results.run_name = Path(migrated).resolve().name
        numbers, start = count(), results.scores().position
        is_text = not member(exporter, Exporter, "binary")

        def output(position: int | None = None) -> dict[Path, bytes]:
            path = results.root / "exports" / str(next(numbers)) / "export"
            with must_work("to export"):
                results.export(exporter.name, path, as_of=position, **options or {})
            if is_text:
                with must_work("to write one UTF-8 file, and does not set `binary = True`"):
                    path.read_text("utf-8")
            return contents(path)

        first = output()
        if undecided := results.list(eval="undecided"):
            results.override(undecided[0].id, "correct", 0, reason="Decided.")
            require(
                not shows_scores or output() != first,
                "An unresolved score and a score of 0 give the same output.",
            )
        again = output(start)
        # A database or an archive can hold the same content in other bytes.
        require(
            again == first if is_text else again.keys() == first.keys(),
            "Two exports of one position differ. Take times and ids from the source.",
        )
