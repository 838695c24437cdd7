"""A provider of the models `echo/…`, for candidates and judges alike.

Raise `ModelError` when one request fails for good, and `StopRun` when all would. Raise
`openeval.unstable.Outage` to have a request sent again. Raise only where nothing was billed, and
return any other failure as `Reply(usage=…, fault=error)`. For `--batch`, add the two methods of
`openeval.unstable.BatchProvider`.
"""

from openeval import Reply, Usage


class Echo:
    name = "echo"

    def check(self, config):
        """Raise InputError for a model that does not exist."""

    def cost(self, config, usage):
        return 0  # In USD. None is unknown.

    def connect(self, config):
        return EchoConnection()


class EchoConnection:
    async def request(self, turns, tools=(), must_call=False):
        return Reply(turns[-1].text, usage=Usage(input=1, output=1))

    async def close(self):
        pass
