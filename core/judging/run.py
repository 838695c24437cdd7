"""One judge run, from its job to its validated outcome."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter, time_ns
from typing import TYPE_CHECKING

from openeval.core.benchmark.case_criteria import NO_RUBRIC, CaseRubric
from openeval.core.benchmark.definition import INLINE_CHARS, JudgeSpec
from openeval.core.benchmark.judge_names import criterion_ids
from openeval.core.codec import Address, Json, ReadBlob, compact, dumps
from openeval.core.errors import (
    BudgetSpent,
    InputError,
    InvalidJudgment,
    ModelError,
    OpenEvalError,
    Outage,
    StopRun,
)
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.events.payloads import EvalRun, JudgeRunState
from openeval.core.events.scores import NOT_APPLICABLE, Score
from openeval.core.events.secrets import mask_keys
from openeval.core.judging.checks import CUT_OFF, is_unfinished
from openeval.core.judging.context import FrozenSource, JudgeContext
from openeval.core.judging.judge import Judge
from openeval.core.judging.judgment import JudgeDetail, Judgment, code_judgment
from openeval.core.judging.own_scores import allowed_ids, with_own_ids
from openeval.core.models.meter import Meter
from openeval.core.models.types import Model, ModelConfig
from openeval.core.recording.evidence import Evidence
from openeval.core.recording.masks import mask_blobs, readdressed
from openeval.core.recording.metrics import total_tokens
from openeval.core.recording.model import Recording
from openeval.core.recording.unmasking import unmask, unmask_row

if TYPE_CHECKING:
    from openeval.core.judging.llm.searching import SearchingModel
    from openeval.core.judging.verification import Verification, Verify

_TO_GRADE_IN_CODE = "To grade a case's own criteria in code, set [judge] model = false."
_MIGHT_APPLY = "The judge gave n/a, which only a finished run can show."


@dataclass(frozen=True)
class JudgeJob:
    """One judge and one recording. It can be pickled, and needs only blobs beside it."""

    spec: JudgeSpec
    spec_address: Address
    recording: bytes
    recording_address: Address | None = None
    run: EvalRun | None = None
    data: dict[str, Json] | None = None
    model: ModelConfig | None = None
    timeout_s: float = 600
    inline_chars: int = INLINE_CHARS
    isolation: Json = None
    """The arguments of `isolation_of`, for verifications. Plain, so that a worker loads no more."""
    taken: dict[str, str] = field(default_factory=dict)
    """The criteria that the eval's other judges declare, each with its judge."""
    root: str | None = None
    """The benchmark's folder on the machine that planned the job."""
    trees: tuple[Address, ...] = ()
    """The eval's starting files as they are now, to stand in for those that are stored masked."""
    data_masks: str = ""
    """Where `data` has asterisks for secrets."""
    case_rubric: CaseRubric = NO_RUBRIC


@dataclass
class JudgeOutcome:
    """How a judge job ended. Its detail is encoded where the judge ran, and travels as bytes."""

    state: JudgeRunState
    values: dict[str, Score]
    error: str | None
    encoded: bytes
    started_at: int
    elapsed_ms: float
    cost_usd: float | None = 0
    stop: bool = False
    """Whether the error would hit every other job too."""
    blobs: dict[Address, bytes] = field(default_factory=dict)
    reads: bytes | None = None
    """The encoded `Reads`, unless there were none."""

    @property
    def detail(self) -> JudgeDetail:
        """The reasons, citations and logs."""
        return JudgeDetail.decode(self.encoded)

    def amend(self, **fields: Json) -> None:
        """Set fields of the detail."""
        self.encoded = replace(self.detail, **fields).encode()

    def metered(self, meter: Meter | None, timeout_s: float) -> "JudgeOutcome":
        """Add the cost and the transcript. The meter outlives a worker that crashes.

        A judge that was kept from its model has no verdict, even if it caught the error.
        """
        if meter is None or not meter.transcript:
            return self
        late = meter.outage_behind(timeout_s) if self.state == "timed_out" else None
        if obstacle := late or meter.obstacle:
            self.state = "outage" if isinstance(obstacle, Outage) else "interrupted"
            self.values, self.error = {}, str(obstacle)
            self.stop = isinstance(obstacle, StopRun)
            self.encoded = replace(self.detail, judgment=Judgment(), error=self.error).encode()
        self.cost_usd = meter.cost_usd
        self.amend(transcript=meter.transcript, tokens=total_tokens(meter.activity.usage))
        return self

    def may_hold(self, keys: Sequence[str]) -> bool:
        """Tell whether masking some secrets could change it. For most outcomes it could not."""
        return bool(self.error or self.blobs) or mask_keys(self.encoded, keys) != self.encoded

    def mask(self, keys: Sequence[str]) -> None:
        """Mask some secrets in its error, its detail and its verifications' artifacts."""
        self.error = self.error and mask_keys(self.error, keys)
        self.blobs, moved = mask_blobs(self.blobs, keys)
        self.encoded = mask_keys(readdressed(self.encoded, moved), keys)

    def store(self, keys: Sequence[str], has_model: bool) -> tuple[Address, dict[Address, bytes]]:
        """Return the detail's address and every blob to commit. A system prompt is stored once."""
        if keys:
            self.mask(keys)
        buffer, encoded = BlobBuffer(), self.encoded
        if has_model or self.blobs:
            detail = self.detail
            transcript = [
                {"role": "system", "blob": buffer.put_text(turn["text"])}
                if turn["role"] == "system"
                else turn
                for turn in detail.transcript
            ]
            buffer.blobs.update(self.blobs)
            encoded = replace(detail, transcript=transcript, attachments=[*buffer.blobs]).encode()
        return buffer.put(encoded), buffer.blobs


class Judging:
    """Takes one judge job through its steps: `start`, then `finish`, `fail` or `time_out`.

    The steps are apart so that a worker can call a plain function outside any event loop.
    """

    def __init__(self, job: JudgeJob) -> None:
        self._job = job
        self._source: FrozenSource | None = None
        self._context: JudgeContext | None = None
        self._searching: SearchingModel | None = None
        self._started_at, self._start = time_ns() // 1000, perf_counter()

    def start(
        self,
        judge: Judge,
        read_blob: ReadBlob,
        model: Model | None,
        verify: "Verify | None" = None,
        serve_model: Callable[[], str] | None = None,
    ) -> Json:
        """Call the judge, and return its result, which may have to be awaited."""
        job, spec = self._job, self._job.spec
        self._evidence = Evidence(Recording.decode(job.recording), job.recording_address, read_blob)
        if job.run and job.run.is_cut_off:
            self._evidence.recording.gaps.append(CUT_OFF)
        row = job.data
        if self._evidence.recording.workspace:
            self._evidence.unmasked = unmask(self._evidence, job.recording, job.trees)
            if row and job.data_masks:
                row = unmask_row(row, job.data_masks, self._evidence, job.recording)
        if spec.entry:
            self._source = FrozenSource(
                job.spec_address, spec.entry, spec.files, read_blob, job.root, spec.code or {}
            )
        if model and spec.websearch:
            from openeval.core.judging.llm.searching import SearchingModel

            model = self._searching = SearchingModel(model)
        self._context = JudgeContext(
            self._evidence,
            run=job.run,
            data=job.data,
            model=model,
            source=self._source,
            inline_chars=job.inline_chars,
            verify=verify,
            timeout_s=job.timeout_s,
            serve_model=serve_model,
            unmasked_data=row,
            case_rubric=job.case_rubric,
        )
        return judge.judge(self._context, spec.options)

    @property
    def _verification(self) -> "Verification | None":
        """Only if the judge has used it. Most never do, and should not pay for loading it."""
        return vars(self._context).get("verification") if self._context else None

    def finish(self, result: object) -> JudgeOutcome:
        """Validate the judge's result. Raise `InvalidJudgment` if it breaks the contract."""
        receipts = self._verification.receipts if self._verification else ()
        spec, rubric = self._job.spec, self._job.case_rubric
        own, declared = {each.id: each for each in rubric.criteria if each.part}, spec.criteria
        if own:
            result = with_own_ids(result, own)
            declared = allowed_ids(result, declared, own)
        optional = [*spec.optional, *(name for name in own if own[name].optional)]
        judgment = code_judgment(result, declared, self._evidence, receipts, optional)
        is_interrupted = self._job.run is not None and self._job.run.state == "interrupted"
        if is_interrupted or is_unfinished(self._evidence.recording):
            judgment = _without_not_applicable(judgment)
        if self._context and not rubric.part and not own.keys().isdisjoint(judgment.scores):
            self._context.reads.note_criteria(rubric.column)
        if spec.alias:
            ids = criterion_ids(spec.alias, judgment.scores.keys() - own.keys())
            scores = {ids.get(name, name): score for name, score in judgment.scores.items()}
            judgment = replace(judgment, scores=scores)
        if criterion := min(judgment.scores.keys() & self._job.taken.keys(), default=None):
            owner = self._job.taken[criterion]
            advice = _TO_GRADE_IN_CODE if criterion in own else "Give this score another id."
            raise InvalidJudgment(f"'{criterion}' belongs to {owner}. {advice}")
        if self._searching:
            judgment = self._searching.noted_in(judgment)
        return self._outcome("completed", JudgeDetail(judgment))

    def fail(self, error: BaseException) -> JudgeOutcome:
        """Make the outcome of an error, with its place in the judge."""
        known = isinstance(error, OpenEvalError)
        message = str(error) if known else f"{type(error).__name__}: {error}"
        if not isinstance(error, StopRun | BudgetSpent | ModelError):
            message = (
                f"{self._place(error)}: {getattr(error, 'message', message) if known else message}"
            )
        # The judge is not at fault for these, so they do not count among its failures.
        state: JudgeRunState = (
            "interrupted" if isinstance(error, StopRun | BudgetSpent) else "failed"
        )
        outcome = self._outcome(state, JudgeDetail(error=message[:4000]))
        outcome.stop = isinstance(error, StopRun)
        return outcome

    @property
    def _name(self) -> str:
        spec = self._job.spec
        return spec.entry or f"The judge '{spec.kind}' of {spec.distribution}"

    def _place(self, error: BaseException) -> str:
        """The judge, with the line that raised or that last names the criterion at fault."""
        spec, line = self._job.spec, error.line if isinstance(error, InputError) else None
        if spec.entry is None:
            return self._name
        trace = error.__traceback__
        while trace:
            line = trace.tb_lineno if trace.tb_frame.f_code.co_filename == spec.entry else line
            trace = trace.tb_next
        if line is None and self._source and (named := re.search(r"'([\w-]+)'", str(error))):
            before, found, _ = self._source.read(spec.entry).rpartition(named[1].encode())
            line = before.count(b"\n") + 1 if found else None
        return f"{spec.entry}:{line}" if line else spec.entry

    def time_out(self) -> JudgeOutcome:
        """Make the outcome of a judge that ran out of time."""
        message = f"{self._name} did not finish within [judge] timeout_s = {self._job.timeout_s:g}."
        return self._outcome("timed_out", JudgeDetail(error=message))

    def _outcome(self, state: JudgeRunState, detail: JudgeDetail) -> JudgeOutcome:
        elapsed_ms = round(1000 * (perf_counter() - self._start), 1)
        reads = None
        if self._context:
            self._context.workspace.close()
            reads = dumps(noted) if (noted := compact(self._context.reads)) else None
        if verification := self._verification:
            detail = replace(detail, verifications=verification.stored())
        ending = state, detail.judgment.values, detail.error, detail.encode()
        blobs = verification.blobs if verification else {}
        return JudgeOutcome(*ending, self._started_at, elapsed_ms, blobs=blobs, reads=reads)


def _without_not_applicable(judgment: Judgment) -> Judgment:
    """Make each "n/a" unresolved, for a run whose rest might have brought the situation about."""
    undecided = {
        name: replace(score, value=None, reason=f"{_MIGHT_APPLY} {score.reason}".strip())
        for name, score in judgment.scores.items()
        if score.value == NOT_APPLICABLE
    }
    return replace(judgment, scores=judgment.scores | undecided)
