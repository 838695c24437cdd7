"""The trials that answer a calibration's question, or why there are none."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from openeval.core.benchmark.definition import JudgeSpec
from openeval.core.benchmark.evals import Eval
from openeval.core.benchmark.loading import Benchmark, plain
from openeval.core.calibration.trials import (
    CONTROLS,
    LABELS,
    Question,
    Subject,
    Trial,
    declared,
    trials_of,
)
from openeval.core.codec import compact, loads
from openeval.core.errors import InputError, suggestion
from openeval.core.models.types import ModelConfig


def trials_for(
    subjects: Sequence[Subject], benchmark: Benchmark, question: Question
) -> Callable[[Subject], Iterator[Trial]]:
    """Return what gives a subject's trials. Raise `InputError` if none has any.

    The specs of judges that are given another model join the benchmark's blobs.
    """
    against, notices = question.against, " ".join(benchmark.notices)
    judges = {name for each in subjects for name in each.eval.judges}
    is_model = against not in (*LABELS, *judges) and "/" in against
    for name in [*question.judges, *([] if is_model or against in LABELS else [against])]:
        if name not in judges:
            hint = suggestion(name, [*judges, *(LABELS if name == against else ())])
            raise InputError(f"No judge '{name}' grades these recordings. {hint} {notices}")

    def by_other_model(of: Eval, judge: str) -> Eval:
        ref = of.judges[judge]
        model = ModelConfig.resolve(against, plain(benchmark.settings)["providers"])
        spec = JudgeSpec(**loads(benchmark.original(ref.spec)))
        address = benchmark.withheld.put_json(compact(spec.asking(model)))
        return of._replace(judges={judge: replace(ref, spec=address, model=model.ref)})

    trials = partial(
        trials_of, question=question, by_other_model=by_other_model if is_model else None
    )
    if sum(1 for each in subjects for _ in trials(each)):  # All are made, for their specs.
        return trials
    if any(ref.model == against for each in subjects for ref in each.eval.judges.values()):
        raise InputError(f"{against} is the judge model. --repeats compares it with itself.")
    if is_model:
        raise InputError(
            f"None of these judges uses a model, so {against} has nothing to do. {notices}"
        )
    raise InputError(_no_common_criterion(subjects, against, notices))


def _no_common_criterion(subjects: Sequence[Subject], against: str, notices: str) -> str:
    ours, theirs = set[str](), set[str]()
    for each in subjects:
        theirs.update(each.labels)
        for name, judge in each.eval.judges.items():
            (theirs if name == against else ours).update(declared(judge) or ())
    if against == CONTROLS and not theirs:
        return f"No control has a label. Give pass or fail under a criterion: {_listed(ours)}."
    advice = notices or "Match two with --pair OURS=THEIRS."
    return f"The judges score {_listed(ours)}, and {against} has {_listed(theirs)}. {advice}"


def _listed(criteria: set[str]) -> str:
    return ", ".join(sorted(criteria)[:12]) or "nothing"
