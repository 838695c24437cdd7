"""The `chat` agent: one prompt, one answer, no tools."""

from openeval.core.api import Candidate, CandidateTask, Turn, tool_loop


class Chat(Candidate):
    name = "chat"
    is_default = True

    async def run(self, task: CandidateTask) -> None:
        task.recorder.say("user", task.job.prompt)
        await tool_loop(task.model, [Turn("user", task.job.prompt)], recorder=task.recorder)
