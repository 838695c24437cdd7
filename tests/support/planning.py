"""A definition and a history in memory, for the rules of planning."""

from dataclasses import replace
from itertools import count

from openeval.core.benchmark.definition import Definition, Folder, JudgeRef, JudgeSpec, Setup
from openeval.core.benchmark.evals import Catalog
from openeval.core.codec import compact
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import Slot
from openeval.core.planning.estimates import Estimator
from openeval.core.planning.matching import Matcher, judge_version
from openeval.core.planning.plan import schedule_of
from openeval.core.planning.planner import Planner
from openeval.core.planning.scope import Scope


class World:
    """Its attributes stand for the files. It is its own `History`."""

    def __init__(self):
        self.prompts, self.judges = {"a": "First", "b": "Second"}, {"style": "1"}
        self.models, self.repetitions, self.limits = ["p/m"], 1, {"timeout_s": 60}
        self.judge_model = None
        self.selected, self.earlier, self.runs, self.erased = {}, {}, {}, set()
        self.buffer, self._ids = BlobBuffer(), count()

    def matcher(self):
        put = self.buffer.put_json
        judges = tuple(
            JudgeRef(put(compact(JudgeSpec(name, version=version))), name, None, self.judge_model)
            for name, version in self.judges.items()
        )
        folders = {"": Folder(judges=judges)} | {
            name: Folder(prompt=self.buffer.put_text(text), environment=put({}), limits=self.limits)
            for name, text in self.prompts.items()
        }
        models = {model: put(compact(Setup(model, "agent"))) for model in self.models}
        definition = Definition(models=models, repetitions=self.repetitions, folders=folders)
        read = self.buffer.blobs.__getitem__
        return Matcher(Catalog(definition, read), read, None)

    def plan(self, held=(), billing="remote", **scope):
        matcher = self.matcher()
        estimator = Estimator(lambda kind: (), lambda model, usage: 0.5, lambda kind: billing)
        parts = Planner(matcher, self, Scope(**scope), held).parts()
        return schedule_of(parts, matcher.catalog, estimator)

    def work(self, **scope):
        return [(s.item.action, s.item.eval, s.item.reason) for s in self.plan(**scope).steps]

    def run(self, state="completed", elapsed_ms=1000, **scope):
        """Adopts and does a plan. Judges end in `state`. Returns how many jobs there were."""
        schedule, catalog, jobs = self.plan(**scope), self.matcher().catalog, 0
        self.runs |= {each.id: each for each in schedule.copies}
        for key, slot in schedule.changes:
            self.select(key, slot)
        for step in (each for each in schedule.steps if each.item.is_due):
            key, of, run = step.item.slot, catalog.eval(step.item.eval), step.item.eval_run
            if step.item.judge is None:
                setup, environment, prompt = catalog.version(of, key.model)
                self.buffer.put_text(catalog.prompt(of))
                made = EvalRun(
                    self._id(),
                    *key,
                    recording=self._id(),
                    limits=self.limits,
                    elapsed_ms=elapsed_ms,
                )
                run = self._add(replace(made, setup=setup, environment=environment, prompt=prompt))
                self.select(key, self.selected[key].recorded(run))
                jobs += 1
            for judge in step.judges:
                spec, data = judge_version(of, judge)
                made = self._add(JudgeRun(self._id(), run, judge, state, spec=spec, data=data))
                if state == "completed" and self.selected[key].eval_run == run:
                    self.select(key, self.selected[key].judged(judge, made))
                jobs += 1
        return jobs

    def imported(self, key):
        self.select(key, Slot(self._add(EvalRun(self._id(), *key))))

    def select(self, key, slot):
        self.selected[key] = slot
        self.earlier.setdefault(key, []).insert(0, slot)

    def _id(self):
        return f"run_{next(self._ids)}"

    def _add(self, run):
        self.runs[run.id] = run
        return run.id

    def slots(self, keys):
        return {key: self.selected[key] for key in keys if key in self.selected}

    def all_slots(self):
        return sorted(self.selected.items())

    def eval_runs(self, ids):
        return {each: self.runs[each] for each in ids}

    judge_runs = eval_runs

    def attempts(self, slots):
        runs = [run for run in self.runs.values() if isinstance(run, EvalRun)]
        return {key: [run for run in runs if run.slot == key] for key in slots}

    def judgments(self, eval_runs):
        runs = [run for run in self.runs.values() if isinstance(run, JudgeRun)]
        return {each: [run for run in runs if run.eval_run == each] for each in eval_runs}

    def last_held(self, slot):
        held = enumerate(reversed([*self.past(slot)]), 1)
        return {id: n for n, each in held for id in (each.eval_run, *each.judgments.values())}

    def past(self, slot):
        return self.earlier[slot]

    def overrides(self, eval_runs):
        return {}

    def redacted(self):
        return self.erased
