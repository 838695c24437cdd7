"""The `chat` agent: one answer to each message, and no tools."""

from openeval import Candidate, CandidateTask
from openeval.unstable import tool_loop


class Chat(Candidate):
    """Asks the model for one answer to each message. It has no tools and no workspace."""

    name = "chat"
    is_default = True
    uses_workspace = uses_options = False
    can_batch = True
    takes = ("system", "history", "turns")

    async def run(self, task: CandidateTask) -> None:
        opening = task.open_conversation()
        await tool_loop(task.model, opening, recorder=task.recorder, follow_ups=task.job.turns)
