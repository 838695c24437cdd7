"""Whether a log stays as the first release read it, since an upgrade costs no model call."""

from collections import Counter
from collections.abc import Collection, Hashable

from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import IMPORTED, Slot, SlotKey
from openeval.core.recording.model import Recording
from openeval.store.importing.cells import Cells
from openeval.store.importing.drafts import Draft
from openeval.store.importing.logs import Claim
from openeval.store.ledger.reader import Reader


class Rereading:
    """Compares an unchanged log's runs with those first read from it, a few evals at a time."""

    def __init__(self, reader: Reader, run: str, source: str) -> None:
        self._reader, self._run, self._source = reader, run, source
        self._paid: set[str | None] = set()
        """The specs of the model judges that its slots select."""
        self._held_by_new: set[str | None] | None = None
        """Those that have judged every run of the evals and models that no judge has seen."""
        self._would_buy = self._has_edits = self._drops_override = False

    @property
    def would_cost(self) -> bool:
        """Whether the new reading would need model judgments, or lose an override."""
        would_buy_new = self._held_by_new is not None and not self._paid <= self._held_by_new
        # The source's own edits come back with it.
        return self._would_buy or would_buy_new or (self._drops_override and not self._has_edits)

    def note_judgments(
        self, cells: Cells, drafts: Collection[Draft], old: Collection[Claim]
    ) -> None:
        """Note whether some drafts have recordings that a model would have to judge."""
        reader = self._reader
        names = {claim.key[:2] for claim in old} | {draft.key[:2] for draft in drafts}
        slots = [slot for cell in names for slot in cells.slots[cell].values()]
        selected = reader.judge_runs(run for slot in slots for run in slot.judgments.values())
        paid = {id: run.spec for id, run in selected.items() if run.model}
        self._paid.update(paid.values())
        made = reader.judgments({twin.id for draft in drafts for twin in cells.twins(draft.run)})
        for draft in (draft for draft in drafts if draft.run and draft.run.has_evidence):
            here, twins = cells.slots[draft.key[:2]], cells.twins(draft.run)
            if draft.kind == "numbered":
                twins = [twin for twin in twins if twin.repetition == draft.key.repetition]
            if any(here.get(twin.repetition, Slot()).eval_run == twin.id for twin in twins):
                continue
            held = {run.spec for twin in twins for run in made.get(twin.id, ()) if run.selectable}
            if judged := [slot for slot in here.values() if slot.judgments.keys() - {IMPORTED}]:
                needed = {paid[id] for s in judged for id in s.judgments.values() if id in paid}
                self._would_buy |= not needed <= held
            else:
                self._held_by_new = held if self._held_by_new is None else self._held_by_new & held

    def note_overrides(
        self, cells: Cells, drafts: Collection[Draft], old: Collection[Claim]
    ) -> None:
        """Note whether a person has overridden a run that the same file no longer gives."""
        self._has_edits |= any(draft.edits for draft in drafts)
        again = {twin.id for draft in drafts for twin in cells.twins(draft.run)}
        runs = (cells.runs.get(claim.eval_run or "") for claim in old)
        gone = {run.id for run in runs if run and run.source == self._source} - again
        self._drops_override |= bool(self._reader.overrides(self._run, gone))


def was_misread(reader: Reader, drafts: Collection[Draft], old: Collection[Claim]) -> bool:
    """Tell whether a log has other slots, answers, tool calls or scores than it gave before."""

    def outline(key: SlotKey, run: EvalRun | None, judgment: JudgeRun | None) -> Hashable:
        scores = judgment.scores.items() if judgment else ()
        resolved = frozenset(each for each in scores if each[1] is not None)
        if run is None or not run.recording or not run.has_evidence:
            return key[:2], resolved
        recording = Recording.decode(reader.blob(run.recording))
        answer = hash(recording.response.strip())
        return key[:2], resolved, answer, len(list(recording.tools()))

    runs = reader.eval_runs(claim.eval_run or "" for claim in old)
    scored = reader.judge_runs(claim.judgment or "" for claim in old)
    then = (outline(c.key, runs.get(c.eval_run or ""), scored.get(c.judgment or "")) for c in old)
    return Counter(then) != Counter(outline(d.key, d.run, d.judgment) for d in drafts)
