"""A candidate. It records as it goes, so that what a limit cuts off is still evidence."""

from openeval import Turn


class ThinkTwice:
    name = "think-twice"

    async def run(self, task):
        turns = []
        for text in (task.job.prompt, "Check that, and give your final answer."):
            task.recorder.say("user", text)
            turns.append(Turn("user", text))
            reply = await task.model.request(turns)
            task.recorder.say("assistant", reply.text)
            turns.append(reply.turn)
