"""The slots and eval runs that some evals and models have, and the records added to them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

from openeval.core.benchmark.evals import Catalog
from openeval.core.chunking import chunked
from openeval.core.codec import Address, restore
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.ids import derived_id
from openeval.core.events.payloads import EvalRun, JudgeRun, TextRedacted
from openeval.core.events.slots import IMPORTED, Slot, SlotKey
from openeval.core.extensions.registry import Registry
from openeval.core.planning.carried import carried_judgment
from openeval.core.planning.history import last_selected
from openeval.core.planning.matching import Matcher
from openeval.store.importing.drafts import Draft
from openeval.store.importing.logs import Cell, Claim
from openeval.store.importing.slot_conflicts import outgrows
from openeval.store.ledger.extracts import with_extracts
from openeval.store.ledger.writer import Writer
from openeval.store.projections.reader import RunHistory
from openeval.store.queries.scores import override_at


class Cells:
    """Gives drafts their records. Equal content keeps its id, and so its judgments."""

    def __init__(
        self, writer: Writer, run: BenchmarkRun, slots: Iterable[tuple[SlotKey, Slot]]
    ) -> None:
        """It knows only of the `slots` that it is given, and of their eval runs."""
        self._writer, self._run, self._history = writer, run, RunHistory(writer, run)
        self.slots = defaultdict[Cell, dict[int, Slot]](dict)
        keys = []
        for key, slot in slots:
            self.slots[key[:2]][key.repetition] = slot
            keys.append(key)
        self.runs: dict[str, EvalRun] = {}
        self._alike = defaultdict[tuple[object, ...], list[EvalRun]](list)
        for each in chain.from_iterable(self._history.attempts(keys).values()):
            self._remember(each)
        self.new: dict[str, EvalRun] = {}
        self._judgments: dict[str, JudgeRun] = {}
        self._tainted: list[str] = []
        self._copies: dict[str, list[str]] = {}
        self._summaries: dict[Address, bytes] = {}

    def twins(self, run: EvalRun | None) -> list[EvalRun]:
        """Return the imported runs with the same content, in any repetition."""
        if run is None:
            return []
        alike = self._alike.get(_content(run), ())
        return [each for each in alike if run.started_at in (None, each.started_at)]

    def add(self, draft: Draft, repetition: int) -> tuple[str | None, str | None]:
        """Return the ids of a draft's eval run and judgment in a repetition."""
        if draft.run is None:
            return None, None
        run = self.placed(draft.run, repetition, draft.kind == "counted", draft.tainted)
        if draft.summary and run.recording:
            self._summaries[run.recording] = draft.summary
        if draft.judgment is None:
            return run.id, None
        # A rescored source has the same recording but another native record.
        native = None if run.id in self.new else draft.run.native
        id = _judgment_id(draft.judgment, run.id)
        named = {"id": id, "eval_run": run.id, "native": native}
        self._judgments[id] = restore(JudgeRun, vars(draft.judgment) | named)
        return run.id, id

    def placed(
        self, run: EvalRun, repetition: int, moves: bool, tainted: bool, now: int | None = None
    ) -> EvalRun:
        """Return the eval run with this content in a repetition, which is new if there is none.

        One that `moves` takes along what models have said of it in other repetitions. `now` is
        the start of a new one that has none of its own.
        """
        twins = self.twins(run)
        if found := [each for each in twins if each.repetition == repetition]:
            return found[0]
        parts = [self._run.id, run.eval, run.model, repetition, run.recording, run.state]
        id = derived_id("eval", *parts, run.started_at)
        while id in self.runs:  # The same content was once stored as something to judge.
            id = derived_id("eval", id)
        placed = {"id": id, "repetition": repetition, "started_at": run.started_at or now}
        run = self.new[id] = restore(EvalRun, vars(run) | placed)
        self._remember(run)
        if tainted:
            self._tainted.append(id)
        if moves and (earlier := [each.id for each in twins if each.id not in self.new]):
            self._copies[id] = earlier
        return run

    def move(self, eval_run: str, judgment: str | None, repetition: int) -> tuple[str, str | None]:
        """Return the ids that a stored run and its imported judgment have in another repetition."""
        writer, tainted = self._writer, eval_run in self._history.redacted()
        run = self.placed(self.runs[eval_run], repetition, True, tainted)
        for _, position in writer.overrides(self._run.id, [eval_run]).get(eval_run, {}).values():
            writer.append(self._run.id, replace(override_at(writer, position), eval_run=run.id))
        return run.id, judgment and self._copy(writer.judge_runs([judgment])[judgment], run.id)

    def outgrows(self, eval_run: str | None, claim: Claim) -> bool:
        """Tell whether an eval run is a later state of the session that a claim has."""
        if claim.kind != "session" or not eval_run or not claim.eval_run:
            return False
        return outgrows(self._writer, self.runs[eval_run], self.runs[claim.eval_run])

    def append(self) -> None:
        """Append the records that the store lacks."""
        writer, run = self._writer, self._run.id
        for some in chunked(with_extracts(writer, self.new.values(), self._summaries), 5000):
            writer.append(run, *some)
        if self._tainted:
            writer.append(run, TextRedacted({}, sorted(self._tainted)))
        made = writer.judgments({each for twins in self._copies.values() for each in twins})
        for id, twins in self._copies.items():
            for judgment in (each for twin in twins for each in made.get(twin, ())):
                if judgment.model and judgment.selectable:
                    self._copy(judgment, id)
        for batch in chunked(self._judgments.values()):
            known = writer.judge_runs(each.id for each in batch)
            writer.append(run, *(each for each in batch if each.id not in known))

    def with_judgments(
        self, slots: Iterable[tuple[SlotKey, Slot]], registry: Callable[[], Registry]
    ) -> dict[SlotKey, Slot]:
        """Give slots whose recordings have come back those judgments of them that are current."""
        writer, judged = self._writer, dict(slots)
        back = [key for key, slot in judged.items() if slot.eval_run not in self.new]
        if not back or not self._run.definition:
            return judged
        catalog = Catalog(writer.definition(self._run.id), writer.blob)
        matcher = Matcher(catalog, writer.blob, registry(), adopted=writer.adopted(self._run))
        made = writer.judgments(judged[key].eval_run or "" for key in back)
        for key in back:
            of, slot = catalog.eval(key.eval), judged[key]
            run = self.runs.get(slot.eval_run or "")
            done = [each for each in made.get(slot.eval_run or "", ()) if each.selectable]
            for judge in of.judges.keys() - slot.judgments.keys() - {IMPORTED, *slot.pins}:
                if run and (copy := carried_judgment(matcher, self._history, run, of, judge)):
                    if not writer.judge_runs([copy.id]):
                        writer.append(self._run.id, copy)
                    slot = slot.judged(judge, copy.id)
                elif runs := matcher.current_judgments(done, of, judge):
                    slot = slot.judged(judge, last_selected(self._history, key, runs).id)
            judged[key] = slot
        return judged

    def _copy(self, judgment: JudgeRun, eval_run: str) -> str:
        id = _judgment_id(judgment, eval_run)
        self._judgments[id] = replace(judgment, id=id, eval_run=eval_run, cost_usd=0)
        return id

    def _remember(self, run: EvalRun) -> None:
        self.runs[run.id] = run
        if not run.setup:
            self._alike[_content(run)].append(run)


def _judgment_id(judgment: JudgeRun, eval_run: str) -> str:
    """Return a judgment's id on an eval run, the same whether it was read there or moved."""
    more = filter(None, (judgment.metrics, judgment.spec))
    return derived_id("judge", eval_run, judgment.detail, *more)


def _content(run: EvalRun) -> tuple[object, ...]:
    return run.eval, run.model, run.recording, run.state, run.has_evidence
