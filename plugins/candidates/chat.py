"""The `chat` agent: one prompt, one answer, no tools."""

from openeval import Candidate, CandidateTask, Turn
from openeval.unstable import tool_loop


class Chat(Candidate):
    name = "chat"
    is_default = True
    uses_workspace = False

    async def run(self, task: CandidateTask) -> None:
        task.recorder.say("user", task.job.prompt)
        await tool_loop(task.model, [Turn("user", task.job.prompt)], recorder=task.recorder)
