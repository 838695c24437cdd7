"""Measure judges against labels. No selection and no score changes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import Unpack, get_args

from openeval.core.benchmark.loading import load_benchmark
from openeval.core.benchmark.own_criteria import row_name
from openeval.core.calibration.agreement import Agreement, compare
from openeval.core.calibration.improvement import Improvement
from openeval.core.calibration.people import PeoplesAgreement, between_people
from openeval.core.calibration.trials import CONTROLS, PEOPLE, Question
from openeval.core.errors import InputError, suggestion
from openeval.core.models.cost import Cost
from openeval.core.planning.estimates import Estimate
from openeval.core.planning.scope import Scope
from openeval.core.planning.steps import Action, WorkItem
from openeval.store.calibration.labelled import (
    agreements,
    has_unadopted_edit,
    judged_items,
    label_notices,
    labelled_runs,
    paired_test,
)
from openeval.store.calibration.plan import plan_calibration, trial_results
from openeval.store.homes.outline import has_benchmark
from openeval.store.labels.book import LabelBook
from openeval.store.queries._lookup import Point, results_position
from openeval.store.session import Session, as_list
from openeval.store.work.carry_out import carry_out
from openeval.store.work.operation import locked_run
from openeval.store.work.options import Options, require_consent, scope_of
from openeval.store.work.planning import load_for


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """How well each judge agreed with the labels, and the work that it took to find out."""

    against: str
    repeats: int
    threshold: float
    criteria: list[Agreement]
    unscored: list[str]
    """Criteria that controls label, and that no judge scored though all were tried."""
    counts: Mapping[Action, int]
    problems: list[WorkItem]
    """The judging that failed or was deferred."""
    estimate: Estimate
    spent: Cost
    notices: list[str]
    people: list[PeoplesAgreement] = field(default_factory=list)
    """Against labels, how well those who labelled the same recordings agree."""
    since: Improvement | None = None
    is_outdated: bool = False
    """Whether the judges on disk are other than those whose judgments were measured."""
    stopped_at_usd: float | None = None
    """The ceiling, if it held work back and was not `max_cost`."""

    @property
    def ok(self) -> bool:
        """Whether no judging failed or was stopped unasked, and each labelled criterion scored."""
        return not (self.counts["failed"] or self.stopped_at_usd or self.unscored)

    def shortfalls(
        self,
        *,
        fail_under: float | None = None,
        min_kappa: float | None = None,
        max_flips: float | None = None,
    ) -> list[str]:
        """Say why a gate with these limits fails. What was not measured never passes."""
        if any(isnan(limit or 0) for limit in (fail_under, min_kappa, max_flips)):
            raise InputError("A gate's limit must be a number.")
        found = [f"no judge scored {criterion}" for criterion in self.unscored]
        if self.is_outdated:
            found.append("the judges have been edited since these judgments")
        if not self.criteria:
            found.append("nothing was compared")
        if self.problems:
            found.append(f"{len(self.problems):,} of the judgments failed or were deferred")
        for row in self.criteria:
            missed = _missed(row, fail_under, min_kappa, max_flips)
            found += (f"{row.criterion} ({row.judge}) {what}" for what in missed)
        return found


def calibrate(
    session: Session,
    *,
    against: str = CONTROLS,
    judge: str | Sequence[str] = (),
    pair: Mapping[str, str] | None = None,
    repeats: int = 1,
    threshold: float = 0.5,
    force: bool = False,
    since: Point | None = None,
    **options: Unpack[Options],
) -> Calibration:
    """Compare judges' scores with labels.

    `against` is `controls`, `labels`, `overrides`, `imported`, a judge's name or another model.
    `pair` maps our criteria to the reference's. Current judgments are reused, unless `force`.
    Against `labels` nothing is judged, and `since` tests today's judge against that point's.
    """
    question = Question(against, as_list(judge), pair or {}, repeats, threshold)
    asked = [against, sorted(question.judges), sorted(question.pairs.items()), repeats]
    scope = scope_of(options, force=force, purpose="calibration", arguments=asked)
    if against == PEOPLE:
        if force or repeats > 1:
            raise InputError(
                "--against labels judges nothing, so it takes no --force or --repeats."
            )
        return _against_labels(session, question, scope, since)
    if since is not None:
        raise InputError("--since compares two judges on people's labels. Add --against labels.")
    with locked_run(session) as run:
        benchmark = load_benchmark(session.root, session.registry)
        with session.ledger.read() as reader:
            experiment = plan_calibration(session, reader, run, benchmark, scope, question)
        plan = experiment.plan
        if plan.intent.notice:
            session.notify(plan.intent.notice)
        ceiling = require_consent(plan.schedule, options)
        done = carry_out(session, plan, session.operation(), "calibrate", options, ceiling)
        work, counts, spent, stopped_at_usd = done
        with session.ledger.read() as reader:
            results = trial_results(session, reader, experiment, work)
            rows = compare(results, question, benchmark.definition)
    problems = [item for item in work if not item.is_due]
    evals = (each.eval for each in experiment.subjects)
    own_ids = {row_name(of.id, each): each.id for of in evals for each in of.own_criteria}
    scored = {own_ids.get(row.criterion, row.criterion) for row in rows}
    if not problems and (criterion := min(question.pairs.keys() - scored, default=None)):
        raise InputError(
            f"--pair {criterion}={question.counterpart(criterion)} matches no scores. "
            + suggestion(criterion, scored)
        )
    off = {each.id for judge in benchmark.switched_off for each in judge.criteria or ()}
    labelled = {name for each in experiment.subjects for name in each.labels if against == CONTROLS}
    left = labelled - set(map(question.counterpart, scored))
    notices = list(plan.benchmark.notices)
    if left & off:
        notices.append(f"Not calibrated until then: {', '.join(sorted(left & off))}.")
    return Calibration(
        against=against,
        repeats=repeats,
        threshold=threshold,
        criteria=rows,
        unscored=[] if question.judges else sorted(left - off),
        counts=counts,
        problems=problems,
        estimate=plan.schedule.estimate,
        spent=spent,
        stopped_at_usd=stopped_at_usd,
        notices=notices,
    )


def _against_labels(
    session: Session, question: Question, scope: Scope, since: Point | None
) -> Calibration:
    with session.ledger.read() as reader:
        run = session.require_run(reader)
        book, threshold = LabelBook(reader, run), question.threshold
        labelled = labelled_runs(book, scope)
        items = list(judged_items(book, labelled, question, reader.head().position))
        people = between_people((each.labels for each in labelled), threshold)
        notices = list(label_notices(book, labelled, items, question))
        if not items and (question.judges or not people):
            raise InputError(" ".join(["No such judge scores a labelled criterion.", *notices]))
        files = load_for(session, reader, run) if has_benchmark(session.root) else None
        is_outdated = bool(
            files and has_unadopted_edit(book, labelled, files.definition, files.blobs)
        )
        if is_outdated:
            notices.append(
                "The judges on disk have been edited, and these figures are of the judgments from "
                "before. `openeval rejudge` makes new ones."
            )
        test = None
        if since is not None:
            at = results_position(reader, run.id, since)
            test = paired_test(
                list(judged_items(book, labelled, question, at)), items, threshold, at
            )
    reused = {(each.run.id, each.judge) for each in items if each.verdict.values}
    return Calibration(
        against=PEOPLE,
        repeats=1,
        threshold=threshold,
        criteria=agreements(items, threshold),
        unscored=[],
        counts={**dict.fromkeys(get_args(Action), 0), "reuse": len(reused)},
        problems=[],
        estimate=Estimate(usd=0, known_usd=0, calls=0, unpriced=[], unmeasured_calls=0),
        spent=Cost(),
        notices=notices,
        people=people,
        since=test,
        is_outdated=is_outdated,
    )


def _missed(
    row: Agreement, fail_under: float | None, min_kappa: float | None, max_flips: float | None
) -> Iterator[str]:
    if fail_under is not None and row.least_agreement + 1e-9 < fail_under:
        yield f"agrees on {row.agreed:,} of {row.labelled:,}, under {fail_under:g}%"
    if min_kappa is not None:
        if row.kappa is None:
            yield "has no kappa: it needs labels that pass and labels that fail"
        elif row.kappa.value + 1e-9 < min_kappa:
            yield f"has a kappa of {row.kappa.value:.3f}, under {min_kappa:g}"
    if max_flips is not None:
        if row.flip_rate is None:
            yield "scored nothing twice: add --repeats"
        elif row.flip_rate - 1e-9 > max_flips:
            yield f"flips on {len(row.flips):,} of {row.repeated:,}, over {max_flips:g}%"
