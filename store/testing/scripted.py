"""A judge model that needs no key and no network."""

import json
from collections.abc import Mapping, Sequence

from openeval.core.codec import Json
from openeval.core.models.types import Call, Connection, ModelConfig, Reply, ToolSpec, Turn
from openeval.core.recording.metrics import Usage


class ScriptedModel(Connection):
    """Answers `ctx.grade` with `scores`, one for all criteria or one for each, and else `text`.

    It is its own provider, so that its replies pass the meter and the checks of any model's.
    """

    name = "scripted"

    def __init__(self, scores: float | Mapping[str, float | None] | None = 1, text: str = "Yes."):
        self._scores, self._text = scores, text
        self.requests: list[str] = []
        """The text of each request so far."""

    async def request(
        self, turns: Sequence[Turn], tools: Sequence[ToolSpec] = (), must_call: bool = False
    ) -> Reply:
        """Submit the scripted scores if a judgment is asked for, and else say the text."""
        self.requests.append("\n".join(turn.text for turn in turns))
        if spec := next((each for each in tools if each.name == "submit_judgment"), None):
            criteria = spec.parameters["properties"]["scores"]["properties"]
            arguments = json.dumps({"scores": {each: self._score(each) for each in criteria}})
            return Reply(calls=(Call("call_1", spec.name, arguments),))
        return Reply(self._text)

    def _score(self, criterion: str) -> Json:
        value = self._scores[criterion] if isinstance(self._scores, Mapping) else self._scores
        return {"value": value, "reason": "As scripted.", "evidence": [{"kind": "response"}]}

    def check(self, config: ModelConfig) -> None:
        """Accept every model."""

    def connect(self, config: ModelConfig) -> Connection:
        """Serve as the connection to every model."""
        return self

    def cost(self, config: ModelConfig, usage: Usage) -> float:
        """Price every request as free."""
        return 0

    async def close(self) -> None:
        """Do nothing, since nothing is held open."""
