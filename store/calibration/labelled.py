"""Measures the judgments that are selected, now or earlier, against people's labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.evals import Catalog, Eval
from openeval.core.benchmark.own_criteria import row_name, whole_judge
from openeval.core.calibration.agreement import Agreement, Verdict, agreement, judge_title
from openeval.core.calibration.improvement import Improvement, PairedVerdict, improvement
from openeval.core.calibration.labels import Label, consensus
from openeval.core.calibration.trials import Question, declared
from openeval.core.calibration.wordings import wordings
from openeval.core.errors import InputError
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import IMPORTED
from openeval.core.planning.scope import Scope
from openeval.core.scoring.effective import effective_scores
from openeval.store.calibration.subjects import read_judgments
from openeval.store.db.schema import eval_runs
from openeval.store.labels.book import LabelBook
from openeval.store.labels.rubric_edits import is_edited
from openeval.store.queries._views import ViewBuilder

_UNJUDGED = "No selected judgment scores this. `openeval rejudge` makes one."


class LabelledRun(NamedTuple):
    """A selected eval run, with the labels in force on it."""

    run: EvalRun
    labels: list[Label]


@dataclass(frozen=True)
class Item:
    """One labelled criterion of one recording, and what its judge made of it."""

    run: EvalRun
    criterion: CriterionDefinition
    judge: str
    verdict: Verdict
    subject: str
    """The criterion's id, or for one of a case's own, its wording."""


def labelled_runs(book: LabelBook, scope: Scope) -> list[LabelledRun]:
    """List the selected runs that have labels, as far as the filters let them through."""
    reader, catalog = book.reader, book.catalog
    slots = reader.all_slots(book.run.id) if book.labels else ()
    selected = (each.eval_run for _, each in slots if each.active and each.eval_run)
    runs = reader.records(eval_runs.c.id, selected)
    found = [LabelledRun(run, labels) for run in runs if (labels := book.labels_of(run))]
    if not found:
        raise InputError("No selected run has a label. `openeval sample` draws some to label.")
    evals = [(each.run.slot, catalog.eval(each.run.eval)) for each in found]
    scope.check(lambda: evals)
    scope = scope.draw(evals)
    kept = {key for key, of in evals if not scope.excludes(key, of.judges.values())}
    return sorted((each for each in found if each.run.slot in kept), key=lambda e: e.run.slot)


def judged_items(
    book: LabelBook, labelled: Sequence[LabelledRun], question: Question, at: int
) -> Iterator[Item]:
    """Yield the labelled criteria that counted at a position, with the verdicts less overrides."""
    reader = book.reader
    views = ViewBuilder(reader, book.run, at)
    catalog = Catalog(views.definition, reader.blob)
    slots = reader.slots(book.run.id, (each.run.slot for each in labelled), at)
    judge_runs = reader.judge_runs(run for s in slots.values() for run in s.judgments.values())
    judgments = read_judgments(reader, judge_runs.values())
    values = {name: run.scores for name, run in judge_runs.items()}
    rules = views.rules({key.eval for key in slots})
    scored: dict[str, set[str]] = {}
    for key, held in slots.items():
        of, rule = catalog.eval(key.eval), rules[key.eval]
        for judge in held.judgments.keys() & of.judges.keys():
            names = scored.setdefault(judge_title(views.definition, of, judge), set())
            names.update(values[held.judgments[judge]].keys() & rule.criteria.keys())
    anywhere = set[str]().union(*scored.values())
    for run, _ in labelled:
        if not (slot := slots.get(run.slot)) or slot.eval_run != run.id:
            continue
        rule, of = rules[run.eval], catalog.eval(run.eval)
        scores = effective_scores(rule, slot, values, {})
        labels, worded = book.labels_of(run, catalog), wordings(catalog, run.eval)
        # A judge that declares no criteria leaves an eval with none where it fails. It owes
        # those that it scores elsewhere, and if it gave no judgment, any that no judge scores.
        owed: dict[str, str] = {}
        ours = {theirs: name for name, theirs in question.pairs.items()}
        unclaimed = {ours.get(each.criterion, each.criterion) for each in labels} - anywhere
        for judge in sorted(rule.undeclared & of.judges.keys()):
            names = scored.get(judge_title(views.definition, of, judge), set())
            if not values.get(slot.judgments.get(judge, "")) and not views.definition.categories:
                names = names | unclaimed
            owed |= dict.fromkeys(sorted(names - rule.criteria.keys()), judge)
        missing = {name: CriterionDefinition.undeclared(name) for name in owed}
        for name, criterion in {**rule.criteria, **missing}.items():
            theirs = question.counterpart(name)
            label = consensus(labels, CriterionDefinition(theirs, "", optional=criterion.optional))
            value, source = scores.get(name, (None, None))
            judgment = judge_runs.get(source or "")
            judge = IMPORTED if name in rule.imported else _owner(of, name, judgment)
            judge = owed.get(name, judge)
            is_wanted = not question.judges or {judge, whole_judge(judge)} & {*question.judges}
            if label is None or name in rule.void or not is_wanted:
                continue
            notes = (reader.text(each.note) for each in labels if each.criterion == theirs)
            given = judgments[source].scores.get(name) if source else None
            verdict = Verdict(
                run.id,
                str(run.slot),
                label,
                " ".join(filter(None, notes)),
                [criterion.counted(value)] if source else [],
                [given.reason if given else "" if source else _UNJUDGED],
            )
            title = judge_title(views.definition, of, judge) if judge in of.judges else judge
            yield Item(run, criterion, title, verdict, worded.get(name, name))


def _owner(of: Eval, criterion: str, judgment: JudgeRun | None) -> str:
    if judgment:
        return judgment.judge
    named = [name for name, ref in of.judges.items() if criterion in (declared(ref) or ())]
    others = [name for name, ref in of.judges.items() if not ref.part and ref.criteria is None]
    return [*named, *others, *of.judges, IMPORTED][0]


def agreements(items: Sequence[Item], threshold: float) -> list[Agreement]:
    """Give a row for each criterion of each judge."""
    rows: dict[tuple[str, str, bool], list[Verdict]] = {}
    for each in items:
        key = each.judge, row_name(each.run.eval, each.criterion), each.criterion.weight < 0
        rows.setdefault(key, []).append(each.verdict)
    return [agreement(c, judge, own, threshold, bad) for (judge, c, bad), own in rows.items()]


def paired_test(
    then: Sequence[Item], now: Sequence[Item], threshold: float, position: int
) -> Improvement:
    """Test today's verdicts against those of a position, on the labels that both could have."""

    def agrees(item: Item) -> bool | None:
        row = agreement("", "", [item.verdict], threshold)
        return bool(row.agreed) if row.compared else None

    earlier = {(each.run.id, each.subject): agrees(each) for each in then}
    if all(each is None for each in earlier.values()):
        raise InputError(
            f"No judge had scored these labelled runs at position {position}. `openeval log` "
            "lists points."
        )
    keyed = (((each.run.id, each.subject), each) for each in now)
    paired = [PairedVerdict(e.run.eval, earlier[k], agrees(e)) for k, e in keyed if k in earlier]
    return improvement(paired, position)


def label_notices(
    book: LabelBook, labelled: Sequence[LabelledRun], items: Sequence[Item], question: Question
) -> Iterator[str]:
    """Say what keeps the labels from being a fair test of the judge."""
    reader, run = book.reader, book.run.id
    names = {label.criterion for each in labelled for label in each.labels}
    unused = names - {question.counterpart(each.criterion.id) for each in items}
    if unused and not question.judges:
        yield f"Labelled, but scored by no judge: {', '.join(sorted(unused))}."
    if book.lapsed:
        yield (
            "These have changed both their text and the sign of their weight, so their earlier "
            f"labels no longer count: {', '.join(sorted(book.lapsed))}."
        )
    drawn = {(name, m) for draw in book.draws for m in draw.populations for name in draw.drawn(m)}
    cells = ({(e.eval, e.model) for e in book.with_originals(each.run)} for each in labelled)
    if picked := sum(drawn.isdisjoint(each) for each in cells):
        yield (
            f"{picked:,} of the {len(labelled):,} labelled runs were picked by hand. Labels on a "
            "judge's known mistakes count against it, and favour any other."
        )
    first = min((label.position for each in labelled for label in each.labels), default=None)
    evals = {each.run.eval for each in labelled}
    if is_edited(reader.definition(run, first), book.definition, evals, reader.blob):
        yield (
            "The rubric was edited after these labels were seen. If it was fitted to them, it will "
            "do less well on others: label a sample with a new --seed."
        )


def has_unadopted_edit(
    book: LabelBook, labelled: Sequence[LabelledRun], files: Definition, blobs: Mapping[str, bytes]
) -> bool:
    """Tell whether the judges on disk are other than those whose judgments are selected."""
    adopted, evals = book.definition, {each.run.eval for each in labelled}
    return is_edited(adopted, files, evals, lambda at: blobs.get(at) or book.reader.blob(at))
