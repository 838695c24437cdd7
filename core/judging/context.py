"""What a judge is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING

from openeval.core.benchmark.case_criteria import NO_RUBRIC, CaseRubric
from openeval.core.benchmark.definition import INLINE_CHARS, Reads
from openeval.core.benchmark.templates import CaseData, Fields, placeholders
from openeval.core.codec import Address, Json, ReadBlob, content_digest
from openeval.core.errors import InputError, ModelError
from openeval.core.events.payloads import EvalRun
from openeval.core.judging.judgment import as_written
from openeval.core.judging.watched_data import WatchedData
from openeval.core.models.types import Model, Reply, ToolSpec, Turn
from openeval.core.recording.evidence import Evidence
from openeval.core.recording.model import Response

if TYPE_CHECKING:
    from openeval.core.judging.verification import Verification, Verify

_VERDICT_TOKENS = 16
"""A `max_tokens` this small asks for the first word or number alone, so a cut is expected."""


@dataclass(frozen=True)
class FrozenSource:
    """A judge's files as they were when it was planned. Paths count from the benchmark."""

    address: Address
    entry: str
    files: Mapping[str, Address]
    read_blob: ReadBlob
    root: str | None = None
    """Where the benchmark is, for what is installed there and not frozen, such as node_modules."""
    code: Mapping[str, Address] = field(default_factory=dict)
    """The user's modules from elsewhere that are in its fingerprint."""

    def read(self, path: str) -> bytes:
        """Return the bytes of one of `files`, or raise `KeyError`."""
        return self.read_blob(self.files[path])

    def code_digests(self) -> set[str]:
        """Return the content digests of `code`."""
        return {content_digest(self.read_blob(address)) for address in self.code.values()}


class JudgeModel:
    """The judge model, metered and within the budget. `await model(prompt)` gives its text.

    A reply that is cut, filtered, refused or empty raises `ModelError`, since it is no verdict.
    """

    def __init__(self, model: Model) -> None:
        self._model = model

    async def request(
        self, turns: str | Sequence[Turn], tools: Sequence[ToolSpec] = (), must_call: bool = False
    ) -> Reply:
        """Send a prompt or a conversation, as `Model.request` does, and return the reply."""
        history = [Turn("user", turns)] if isinstance(turns, str) else turns
        reply = await self._model.request(history, tools, must_call)
        require_answer(reply)
        return reply

    async def __call__(self, prompt: str) -> str:
        """Send one user message, and return the text of the answer."""
        return (await self.request(prompt)).text


def require_answer(reply: Reply) -> None:
    """Raise `ModelError` unless the judge model said all that it was asked for."""
    has_text = bool(reply.text.strip())
    is_cut_wanted = has_text and 0 < (reply.max_tokens or 0) <= _VERDICT_TOKENS
    if reply.finish == "length" and not is_cut_wanted:
        raise ModelError(
            "The judge model's reply was cut at its token limit. Raise `max_tokens` in its "
            "settings, or ask for a shorter reply."
        )
    if reply.finish == "content_filter":
        raise ModelError(f"The judge model refused, or was filtered. {reply.text:.300}".strip())
    if not has_text and not reply.calls:
        raise ModelError("The judge model's reply was empty.")


class JudgeContext:
    """One recording, and the means to grade it. Only `grade` and `model` need `await`.

    `prompt` is what the candidate was asked, `response.text` its final answer, and `data` the
    case's row. `recording` has every message and tool call, `workspace` the files, and `evidence`
    the texts that citations quote. `source` has the judge's own files, if it has any. `reads` notes
    what else the judgment depends on, so that a change to that rejudges.
    """

    def __init__(
        self,
        evidence: Evidence,
        *,
        run: EvalRun | None = None,
        data: Mapping[str, Json] | None = None,
        model: Model | None = None,
        source: FrozenSource | None = None,
        inline_chars: int = INLINE_CHARS,
        verify: "Verify | None" = None,
        timeout_s: float = 600,
        serve_model: Callable[[], str] | None = None,
        unmasked_data: Mapping[str, Json] | None = None,
        case_rubric: CaseRubric = NO_RUBRIC,
    ) -> None:
        self.evidence = evidence
        # What `grade` sends to a model, and what a citation quotes, stays masked.
        self._shown = evidence.recording.data if data is None else data
        real, row = evidence.unmasked or evidence, unmasked_data or data
        self.recording = real.recording
        self.workspace = real.workspace
        self.prompt = self.recording.prompt
        self.response = Response(self.recording.response)
        self.reads = Reads(unread=case_rubric.column.lower() or None)
        self._case_rubric = case_rubric
        self.data = CaseData(self.recording.data) if row is None else WatchedData(row, self.reads)
        self._run = run
        self.source = source
        self._model, self._inline_chars = model, inline_chars
        self._serve_model = serve_model
        self._verify, self._deadline = verify, monotonic() + timeout_s

    @property
    def run(self) -> EvalRun | None:
        """The eval run, or None for a constructed recording."""
        if self._run and self._model:
            self.reads.eval = self._run.eval
        return self._run

    @cached_property
    def verification(self) -> "Verification":
        """The means to run commands on the candidate's files, in a sandbox."""
        from openeval.core.judging.verification import Verification

        return Verification(self.workspace, self._verify, self._deadline)

    @cached_property
    def criteria(self) -> list[Fields]:
        """The case's own criteria in the order written, or its tree's leaves. It may have none.

        Each has `id`, `criterion`, `weight`, `categories`, `optional`, `context` and its own keys.
        """
        self.reads.note_criteria(self._case_rubric.column)
        return [each.fields() for each in self._case_rubric.criteria if each.part]

    @cached_property
    def metrics(self) -> Fields:
        """The recording's tokens, cost, tool calls and timing. Unknown is None."""
        return Fields.deep(self.recording.metrics)

    @property
    def model(self) -> JudgeModel:
        """The judge model. Raises `InputError` unless the judge sets `uses_model = True`."""
        return JudgeModel(self._required_model())

    @property
    def model_url(self) -> str:
        """The judge model's metered address, for a library that has its own OpenAI client.

        It serves Chat Completions, whatever the provider, and takes any key and any model name.
        """
        self._required_model()
        if self._serve_model is None:
            raise InputError("A judge with `in_process = True` has no `model_url`. Use `model`.")
        return self._serve_model()

    def _required_model(self) -> Model:
        if self._model is None:
            raise InputError(
                "To use the judge model, a judge must set `uses_model = True`, or `evaluate` must "
                "be given `judge_model`."
            )
        return self._model

    async def grade(self, rubric: str, *, template: bool = False) -> dict[str, Json]:
        """Have the judge model score `rubric`, and return `{"scores": …}`, checked and cited.

        `rubric` is written like judge.md, and if it has tags, so has the result. With `template`,
        `{{key}}` reads the case's data. It is filled in after parsing, so data can never declare a
        criterion. Raises `InputError` for a bad rubric, `InvalidJudgment` if the model submits
        nothing valid, and what `Model.request` does.
        """
        from openeval.core.benchmark.rubric import parse_instructions, parse_rubric
        from openeval.core.judging.llm.case_rubric import with_criteria
        from openeval.core.judging.llm.grade import grade
        from openeval.core.judging.llm.prompt import Instructions

        part = self._case_rubric.part
        parsed = parse_instructions(rubric) if part else parse_rubric(rubric)
        if template and not self.data:
            for name, _ in placeholders(parsed.judge_text):
                raise InputError(
                    f"{{{{{name}}}}} has no value, since this eval has no data. Add cases.csv, "
                    f"or write \\{{{{{name}}}}} to send the braces as text."
                )
        instructions = Instructions.of(parsed, dict(self._shown) if template else {})
        for path in instructions.data:
            self.reads.note_column(path)
        if part:
            instructions = with_criteria(instructions, self._case_rubric)
        judgment = await grade(
            self._required_model(),  # A cut or empty reply gets a reminder, and another try.
            instructions,
            self.evidence,
            self._run.state if self._run else "completed",
            self._inline_chars,
        )
        return as_written(judgment)
