"""Which of the pending work an operation may do."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from heapq import nsmallest

from openeval.core.benchmark.criteria import category_key
from openeval.core.benchmark.definition import JudgeRef
from openeval.core.benchmark.early_stop import EarlyStop
from openeval.core.benchmark.evals import Eval
from openeval.core.codec import Json, address_of, dumps
from openeval.core.errors import InputError, suggestion
from openeval.core.events.payloads import EvalRun, Purpose
from openeval.core.events.slots import SlotKey


def matches_eval(eval_id: str, pattern: str) -> bool:
    """Tell whether `pattern` names an eval or a folder above it, as plain text or as a glob."""
    folder = pattern.rstrip("/") + "/"
    return (
        eval_id == pattern
        or eval_id.startswith(folder)
        or fnmatchcase(eval_id, pattern)
        or fnmatchcase(eval_id, folder + "*")
    )


@dataclass(frozen=True)
class Scope:
    """The filters and switches of one operation."""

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
    retried: Collection[SlotKey] = ()
    """Those of `retry` that an unfinished operation has recorded, and may not have judged."""
    replacing: Collection[str] = ()
    """The judgments whose replacements an earlier command forced, and sent in a batch."""
    new: bool = False
    purpose: Purpose = "score"
    arguments: Sequence[Json] = ()
    """What else tells its command from others, such as the models that it adds."""
    sample: int | None = None
    """If set, only so many evals are worked on."""
    seed: int = 0
    within: float | None = None
    """If set, a preview stops once it knows each model's change to so many points."""
    drawn: Collection[str] | None = None
    """The evals of the sample, once they have been drawn."""
    final_only: bool = False
    """Whether the files' `early_stop` is switched off."""
    early_stops: Mapping[str, EarlyStop] = field(default_factory=dict)
    """By folder, the early stops that apply, once the files have been read."""

    @property
    def limits(self) -> str:
        """A digest of the options that keep pending work out."""
        filters = self.evals, self.models, self.categories, self.repetitions
        named = [sorted(map(str, each)) for each in (*filters, self.eval_runs, self.retry)]
        named += [[f"{self.sample} by {self.seed}"]] if self.sample else []
        return address_of(dumps([self.purpose, self.candidates, named]))[:16]

    @property
    def is_limited(self) -> bool:
        """Whether any option may keep pending work out."""
        return self.limits != Scope().limits

    @property
    def request(self) -> str | None:
        """A digest that a repeat of the command shares. A scope of only missing work has none."""
        if not (self.new or self.force or self.eval_runs or self.arguments):
            return None
        anew = "run" if self.new else self.force
        return address_of(dumps([anew, self.limits, list(self.arguments)]))[:16]

    def retries(self, key: SlotKey) -> bool:
        """Tell whether a slot must be recorded again even if its recording is current."""
        return key in self.retry and key not in self.retried

    def excludes(self, key: SlotKey, judges: Iterable[JudgeRef]) -> str | None:
        """Name the option that leaves this work out, if one does."""
        if self.evals and not any(matches_eval(key.eval, each) for each in self.evals):
            return "--only-eval"
        if self.models and key.model not in self.models:
            return "--only-model"
        if self.repetitions and key.repetition not in self.repetitions:
            return "--only-repetition"
        if self.categories:
            keys = frozenset(map(category_key, self.categories))
            if not any(c.in_any(keys) for judge in judges for c in judge.scorable):
                return "--only-category"
        return "--sample" if self.drawn is not None and key.eval not in self.drawn else None

    def draw(self, slots: Iterable[tuple[SlotKey, Eval]]) -> "Scope":
        """Return this scope with its sample, drawn from the evals that the filters let through.

        An eval's lot depends only on its id and the seed, so a larger sample holds a smaller one.
        """
        if not self.sample:
            return self
        evals = {key.eval for key, of in slots if not self.excludes(key, of.judges.values())}
        return replace(self, drawn=frozenset(nsmallest(self.sample, evals, key=self.lot)))

    def lot(self, eval_id: str) -> str:
        """Return an eval's place in the random order of this seed."""
        return address_of(dumps([self.seed, eval_id]))

    def may_judge(self, run: EvalRun) -> bool:
        """Tell whether a run is among those that were named, if any were."""
        if self.retry:
            return run.slot in self.retried
        return not self.eval_runs or run.id in self.eval_runs

    def forces(self, run: EvalRun, judge: JudgeRef) -> bool:
        """Tell whether a judge must grade a run again even if its judgment is current."""
        if self.eval_runs:
            return run.id in self.eval_runs
        return self.force and not self.excludes(run.slot, [judge])

    def check(self, slots: Callable[[], Iterable[tuple[SlotKey, Eval]]]) -> None:
        """Refuse a filter that matches no slot: a typing error must not pass as "all done"."""
        filters: dict[str, tuple[Iterable[str], Callable[[SlotKey, Eval], Iterable[str]]]] = {
            "eval": (self.evals, lambda key, _: [key.eval]),
            "model": (self.models, lambda key, _: [key.model]),
            "repetition": (map(str, self.repetitions), lambda key, _: [str(key.repetition)]),
            "category": (map(category_key, self.categories), lambda _, of: _categories(of)),
        }
        for what, (wanted, names_of) in filters.items():
            matches = matches_eval if what == "eval" else str.__eq__
            for name in wanted:
                if not any(matches(each, name) for slot in slots() for each in names_of(*slot)):
                    hint = suggestion(name, {each for slot in slots() for each in names_of(*slot)})
                    raise InputError(f"--only-{what} matches no {what} '{name}'. {hint}")


def _categories(of: Eval) -> list[str]:
    criteria = (criterion for judge in of.judges.values() for criterion in judge.scorable)
    return [category_key(name) for criterion in criteria for name in criterion.categories]
