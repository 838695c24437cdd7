"""A person's score for one criterion of one recording. It stands until it is lifted."""

from typing import Literal

from openeval.core.benchmark.criteria import CriterionDefinition, either_way, optional_ids
from openeval.core.benchmark.evals import Catalog
from openeval.core.calibration.senses import Senses
from openeval.core.calibration.wordings import marks
from openeval.core.errors import InputError, InvalidJudgment, suggestion
from openeval.core.events.payloads import ScoreOverridden
from openeval.core.events.scores import NOT_APPLICABLE, Score
from openeval.core.judging.judgment import score_value
from openeval.store.commands._change import Change
from openeval.store.queries._lookup import is_selected, own_record
from openeval.store.queries.scores import eval_scores
from openeval.store.session import Session

_WORDS: dict[str, Score] = {"true": 1, "pass": 1, "false": 0, "fail": 0, "n/a": NOT_APPLICABLE}
_WORDS |= dict.fromkeys(("null", "none", "unresolved"))


def override(
    session: Session,
    eval_run: str,
    criterion: str,
    value: float | str | Literal["unset"] | None = "unset",
    *,
    reason: str | None = None,
    lift: bool = False,
) -> Change:
    """Set a person's score, from 0 to 1 or None for unresolved, with a `reason`; or lift it.

    An optional criterion also takes "n/a". A penalty's 1 says that the bad thing happened.
    """
    if lift != (value == "unset"):
        raise InputError("Give either a value from 0 to 1, or --lift.")
    score = None if lift else _score(value, criterion)
    if not lift and not (reason and reason.strip()):
        raise InputError("An override needs a reason. Add --reason.")
    with session.change() as (writer, run):
        record, _ = own_record(writer, run, eval_run)
        counted: list[CriterionDefinition] = []
        wording = sense = None
        if lift:
            known = set(writer.overrides(run.id, [record.id]).get(record.id, ()))
        else:
            definition = writer.definition(run.id)
            scored = eval_scores(writer, run.id, definition, eval_id=record.eval)
            counted += definition.criteria_of(record.eval)
            counted += (each for found in scored for each in found.criteria)
            wording = marks(Catalog(definition, writer.blob), record.eval).get(criterion)
            sense = Senses(definition, writer.blob).of(record.eval, criterion)
            known = {each.id for each in counted}
            judgments = writer.judgments([record.id]).get(record.id, ())
            known.update(name for each in judgments for name in each.scores)
        if criterion not in known:
            lacks = "no override of" if lift else "no criterion"
            hint = suggestion(criterion, known)
            raise InputError(f"{record.id} has {lacks} '{criterion}'. {hint}")
        if score == NOT_APPLICABLE and criterion not in optional_ids(counted):
            raise InputError(
                f"'{criterion}' is not optional, so it cannot be n/a. Give a number from 0 to 1, "
                "or null."
            )
        is_penalty = any(each.id == criterion and each.weight < 0 for each in counted)
        if is_penalty and str(value).strip().lower() in ("pass", "fail"):
            raise InputError(either_way(criterion, value))
        why = writer.put_text(reason)
        writer.append(
            run.id,
            ScoreOverridden(record.id, criterion, score, lift, why, wording=wording, sense=sense),
        )
        # It is kept all the same: `calibrate` reads it, and `select` may yet make it count.
        if not lift and not is_selected(writer, run.id, record):
            session.warn(f"{record.id} is not selected, so this override moves no score.")
        return Change.made(writer, run.id)


def _score(value: float | str | None, criterion: str) -> Score:
    try:
        if isinstance(value, str):
            word = value.strip().lower()
            return _WORDS[word] if word in _WORDS else score_value(float(word), criterion)
        return score_value(value, criterion)
    except (ValueError, InvalidJudgment):
        raise InputError(f"'{value}' is not a score. Give a number from 0 to 1, or null.") from None
