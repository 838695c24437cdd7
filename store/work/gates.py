"""Why a gate cannot trust some scores: the store is damaged, or they are not those of the files."""

from collections.abc import Iterator
from contextlib import closing
from itertools import starmap, zip_longest
from operator import ne
from pathlib import Path

from openeval.core.benchmark.definition import Definition
from openeval.core.errors import OpenEvalError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import InputFaultsNoted, ScoreOverridden, SelectionChanged
from openeval.core.planning.plan import Plan
from openeval.core.planning.scope import Scope
from openeval.core.scoring.aggregate import scored
from openeval.core.scoring.diff import Diff
from openeval.core.scoring.scorecard import Scorecard
from openeval.core.slicing.filters import Where, parse_filter
from openeval.store.db.schema import events
from openeval.store.homes.outline import has_benchmark
from openeval.store.importing.listed import ListedLogs
from openeval.store.ledger.chain import require_sound_log
from openeval.store.ledger.ledger import Ledger
from openeval.store.ledger.losses import BrokenChain
from openeval.store.ledger.reader import Reader
from openeval.store.queries.facts import RunFacts, UnknownKey
from openeval.store.queries.matching import match
from openeval.store.queries.scores import known_faults, tallies_of
from openeval.store.session import Session
from openeval.store.work.planning import load_for, make_plan

_MOVES_SCORES = (SelectionChanged.TYPE, ScoreOverridden.TYPE, InputFaultsNoted.TYPE)
_OUTDATED = "These scores are not those of the folder's files"
_ADVICE = "`openeval plan` lists the work, and `openeval run` does it."


def score_faults(session: Session, card: Scorecard, is_present: bool = True) -> list[str]:
    """Return all that keeps a scorecard from passing. One of the past owes the files nothing."""
    position = card.position if is_present else None
    found = [*card.faults, *_faults(session, card.run, position, card.where)]
    return list(dict.fromkeys(found))


def diff_faults(session: Session, diff: Diff, before: str, after: str | None) -> list[str]:
    """Return all that keeps a diff between two points, as the user named them, from passing."""
    found: list[str] = []
    for name, side in ((before, diff.before), (after, diff.after)):
        if name and side.label and ("://" in name or Path(name).is_file()):
            with closing(Ledger(name)) as ledger, ledger.read() as other:
                found += (f"{side.label}: {fault}" for fault in _damage(other))
                if side is diff.after:
                    found += known_faults(other, side.run, side.position)
    if not diff.after.label:
        with session.ledger.read() as reader:
            found += known_faults(reader, diff.after.run, diff.after.position)
    position = diff.after.position if after in (None, "now") else None
    return list(dict.fromkeys([*found, *_faults(session, diff.after.run, position, diff.where)]))


def _faults(session: Session, run_id: str | None, position: int | None, where: Where) -> list[str]:
    with session.ledger.read() as reader:
        if damage := _damage(reader):
            return damage
        run = reader.run(run_id or "")
        if run is None or position is None or not has_benchmark(session.root):
            return []
        if (reader.run(run.id, position) or run).definition != run.definition:
            return [f"{_OUTDATED}: the benchmark has changed since position {position}."]
    try:
        return list(_changes(session, run, where))
    except OpenEvalError as error:
        return [f"These scores cannot be checked against the folder's files: {error}"]


def _damage(reader: Reader) -> list[str]:
    try:
        require_sound_log(reader)
    except BrokenChain as broken:
        return [str(broken)]
    return []


def _changes(session: Session, run: BenchmarkRun, where: Where) -> Iterator[str]:
    """Say what a run would change before it did any work, and which logs it would not find."""
    causes = []
    with session.ledger.read() as reader:
        benchmark = load_for(session, reader, run)
        logs = ListedLogs(session.root, benchmark)
        logs_differ = logs.have_changed(reader, run)
        plan = make_plan(session, reader, run, benchmark, Scope())
        if change := _adoption_change(reader, plan) or _filter_change(reader, plan, where):
            causes.append(change)
        # A folder's own store is its archive. A bundle's results were made somewhere else.
        missing = logs.missing_entries(reader, run) if reader.bundled_at() is not None else []
    if logs_differ:  # One that was only renamed changes nothing.
        with session.ledger.rehearse(session.operation()) as writer:
            logs.update(writer, run, None)
            kinds = events.c.type.in_(_MOVES_SCORES)
            if list(writer.events(events.c.position > writer.start, kinds, limit=1)):
                causes.append("a log under `recordings` is new or has changed")
    if causes:
        yield f"{_OUTDATED}: {'; '.join(causes)}. {_ADVICE}"
    for entry in missing:
        yield (
            f"{_OUTDATED}: no log matches '{entry}' under `recordings`, so its results are only "
            "the bundle's. Make the log, or take the entry out."
        )


def _adoption_change(reader: Reader, plan: Plan) -> str | None:
    changed = {key for key, _ in plan.schedule.changes}
    for step in plan.schedule.steps:
        # A migrated judgment under an older rubric stays selected until it is replaced.
        is_outdated = step.item.slot in changed or (step.item.judge and step.selected)
        if is_outdated and step.item.action != "reuse":
            return f"{step.item.reason} ({step.item.slot})"
    if changed:
        return f"the files call for other results, or for none ({min(changed)})"
    stored, wanted = reader.definition(plan.run.id), plan.catalog.definition
    sides = zip_longest(_scoring(reader, plan, stored), _scoring(reader, plan, wanted))
    if stored != wanted and any(starmap(ne, sides)):
        return "the judges, criteria or settings that count have changed"
    return None


def _filter_change(reader: Reader, plan: Plan, where: Where) -> str | None:
    """Say so if the files' cases put other runs in a filter, which may need no work at all."""
    if not (on_data := [each for each in parse_filter(where) if each.key.family == "data"]):
        return None
    if reader.definition(plan.run.id) == plan.catalog.definition:
        return None
    at, kept = reader.head().position, []
    for catalog in (None, plan.catalog):
        facts = RunFacts(reader, plan.run, at, catalog=catalog)
        try:
            # A diff also keeps a run that met the other conditions only on its earlier side.
            kept.append(set(match(facts, on_data).places))
        except UnknownKey:
            kept.append(set())
    if not (moved := kept[0] ^ kept[1]):
        return None
    return f"the cases have changed in what the filter selects ({facts.keys[min(moved)].eval})"


def _scoring(reader: Reader, plan: Plan, definition: Definition) -> Iterator[object]:
    """Yield what the stored results come to under a definition, less its criteria's names."""
    for each in scored(definition, tallies_of(reader, plan.run.id, None)):
        yield (
            each.eval,
            {model: (cell.lower, cell.upper) for model, cell in each.cells.items()},
            {c.id: (set(c.categories), c.weight, c.optional) for c in each.criteria},
            definition.judges(definition.lineage(each.eval)).keys(),
        )
