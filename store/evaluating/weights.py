"""The weights and optional criteria of an `evaluate`, which has no file to declare them in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from openeval.core.benchmark.criteria import CriterionDefinition, declared_criteria
from openeval.core.benchmark.judge_names import renamed
from openeval.core.chunking import chunked
from openeval.core.codec import Json
from openeval.core.errors import InputError, suggestion
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import DefinitionAdopted
from openeval.store.evaluating.judges import FunctionJudge
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer


def given_criteria(
    table: Mapping[str, Mapping[str, Json]] | None, judges: Iterable[FunctionJudge]
) -> list[CriterionDefinition]:
    """Return the criteria that `table` declares, and those of the judges that are not plain."""
    declared = (each for judge in judges for each in renamed(judge.name, judge.declared))
    found = {each.id: each for each in declared if not each.is_plain}
    found |= {each.id: each for each in (declared_criteria(table) if table else ())}
    return list(found.values())


def refuse_unscored(
    reader: Reader, ids: Iterable[str], judgments: Iterable[str], known: Iterable[str]
) -> None:
    """Raise `InputError` for an id that is neither `known` nor in any of these judge runs."""
    is_scored: dict[str, bool] = {}
    for some in chunked(judgments):
        for made in reader.judge_runs(some).values():
            for name, value in made.scores.items():
                is_scored[name] = is_scored.get(name, False) or value is not None
    # A judge that failed on every case has not shown which criteria it has.
    if all(is_scored.values()) and (unknown := sorted({*ids} - {*is_scored, *known})):
        raise InputError(
            f"`criteria` has '{unknown[0]}', which none of `judges` scores, so the earlier results "
            f"and weights stand. {suggestion(unknown[0], is_scored)}"
        )


def adopt_criteria(
    writer: Writer,
    run: BenchmarkRun,
    group: str,
    criteria: Sequence[CriterionDefinition],
    reason: str | None,
) -> None:
    """Make these the criteria by which every model's results under one `name` are weighed."""
    stored = writer.definition(run.id)
    evaluated = stored.evaluated | {group: [each.encode() for each in criteria]}
    evaluated = {name: listed for name, listed in evaluated.items() if listed}
    if evaluated != stored.evaluated:
        address = writer.put(replace(stored, evaluated=evaluated).encode())
        over = (writer.run(run.id) or run).over
        writer.append(run.id, DefinitionAdopted(address, over, writer.put_text(reason)))
