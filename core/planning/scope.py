"""Which of the pending work an operation may do."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from openeval.core.benchmark.criteria import category_key
from openeval.core.benchmark.definition import JudgeRef
from openeval.core.benchmark.evals import Eval
from openeval.core.errors import InputError, suggestion
from openeval.core.events.slots import SlotKey


def matches_eval(eval_id: str, pattern: str) -> bool:
    """An id, a group or folder above it, or a glob."""
    return (
        eval_id == pattern
        or eval_id.startswith(pattern.rstrip("/") + "/")
        or ("*" in pattern and fnmatchcase(eval_id, pattern))
    )


@dataclass(frozen=True)
class Scope:
    evals: Collection[str] = ()
    models: Collection[str] = ()
    categories: Collection[str] = ()
    repetitions: Collection[int] = ()
    candidates: bool = True
    force: bool = False
    failed: bool = False
    """Also try the judgments that have failed too often to be tried unasked."""
    eval_runs: Collection[str] = ()
    """If any, only these are judged, and even if they are current."""
    retry: Collection[SlotKey] = ()
    """If any, only these are attempted again."""

    def excludes(self, key: SlotKey, judges: Iterable[JudgeRef]) -> str | None:
        """The option that leaves this work out, if one does."""
        if self.evals and not any(matches_eval(key.eval, each) for each in self.evals):
            return "--only-eval"
        if self.models and key.model not in self.models:
            return "--only-model"
        if self.repetitions and key.repetition not in self.repetitions:
            return "--only-repetition"
        if self.categories:
            keys = frozenset(map(category_key, self.categories))
            if not any(c.in_any(keys) for judge in judges for c in judge.criteria or ()):
                return "--only-category"
        return None

    def check(self, slots: Collection[SlotKey], evals: Iterable[Eval]) -> None:
        """A filter that matches nothing is a typing error, and must not pass as "all done"."""
        for pattern in self.evals:
            if not any(matches_eval(key.eval, pattern) for key in slots):
                _unknown("eval", pattern, {key.eval for key in slots})
        for model in set(self.models) - {key.model for key in slots if self.models}:
            _unknown("model", model, {key.model for key in slots})
        for number in set(self.repetitions) - {k.repetition for k in slots if self.repetitions}:
            _unknown("repetition", str(number), {str(key.repetition) for key in slots})
        if self.categories:
            judges = {judge for each in evals for judge in each.judges.values()}
            known = {
                category_key(n) for j in judges for c in j.criteria or () for n in c.categories
            }
            for name in set(map(category_key, self.categories)) - known:
                _unknown("category", name, known)


def _unknown(what: str, name: str, known: Iterable[str]) -> None:
    raise InputError(f"--only-{what} matches no {what} '{name}'. {suggestion(name, known)}")
