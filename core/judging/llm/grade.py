"""Ask the judge model for a judgment, and hold it to the contract."""

from openeval.core.codec import Json
from openeval.core.errors import ContextOverflow, InvalidJudgment
from openeval.core.judging.judgment import Judgment, llm_judgment
from openeval.core.judging.llm.evidence_tool import EVIDENCE_SPEC, EvidenceTool
from openeval.core.judging.llm.plain_question import PlainQuestion
from openeval.core.judging.llm.prompt import REMINDER, Instructions
from openeval.core.judging.llm.schema import submission_spec
from openeval.core.judging.llm.searching import SearchingModel, with_sources
from openeval.core.judging.llm.spelling import respelled
from openeval.core.models.tool_loop import Done, LoopExhausted, Tool, ToolError, tool_loop
from openeval.core.models.types import Model, Turn
from openeval.core.recording.evidence import Evidence

MAX_CORRECTIONS = 3
MAX_REQUESTS = 40


async def grade(
    model: Model, instructions: Instructions, evidence: Evidence, state: str, room: int
) -> Judgment:
    """Have a model score a recording by a rubric. Over `room` characters, it reads in pages."""
    evidence.data |= instructions.data
    reader, criteria = EvidenceTool(evidence, state), instructions.criteria
    spec, tags = submission_spec(instructions, evidence), instructions.tags
    closing, everything = instructions.closing(evidence.recording), instructions.everything

    async def submit(arguments: dict[str, Json]) -> Done:
        try:
            submission = respelled(arguments, criteria, instructions.choices, tags)
            return Done(llm_judgment(submission, criteria, evidence, instructions.optional, tags))
        except InvalidJudgment as error:
            raise ToolError(f"{error}\nCorrect this, and submit {everything} again.") from None

    async def ask(opening: str, how: str, explore: bool) -> Judgment:
        tools = [with_sources(Tool(spec, submit, forgiving=False, lenient=True), model)]
        if explore:
            tools.append(Tool(EVIDENCE_SPEC, reader.query, lenient=True))
        turns = [
            Turn("system", instructions.system),
            Turn(
                "user", opening + closing, summary=f"[recording {evidence.address}, {how}]{closing}"
            ),
        ]
        try:
            judgment: Judgment = await tool_loop(
                model,
                turns,
                tools,
                max_requests=MAX_REQUESTS,
                max_corrections=MAX_CORRECTIONS,
                reminder=REMINDER.format(everything),
            )
        except LoopExhausted as error:
            raise InvalidJudgment(f"No valid submission. {error}") from None
        return judgment

    if whole := reader.whole(room):
        is_plain = state == "completed" and not isinstance(model, SearchingModel)
        question = PlainQuestion.of(instructions, evidence) if is_plain else None
        try:
            if question and (judgment := await question.ask(model)):
                return judgment
            return await ask(whole, "whole", explore=bool(evidence.recording.workspace))
        except ContextOverflow:
            pass  # The model's window is smaller than `room`, so it must read in pages.
    return await ask(reader.summary(), "in pages", explore=True)
