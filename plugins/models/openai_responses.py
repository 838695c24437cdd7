"""OpenAI's Responses API, whose unknown items the library would drop without a trace."""

from typing import Any

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models.openai import OpenAIResponsesModel

from openeval.plugins.models.messages import note_unread

_READ = ("message", "reasoning", "function_call", "output_text", "refusal")


class ResponsesModel(OpenAIResponsesModel):
    """Notes the items and parts that it does not read."""

    def _process_response(self, response: Any, *arguments: Any, **named: Any) -> ModelResponse:
        may_search = any(getattr(a, "native_tools", ()) for a in (*arguments, *named.values()))
        items, known = response.output or (), (*_READ, "web_search_call") if may_search else _READ
        parts = (part for item in items if item.type == "message" for part in item.content or ())
        unread = [each.type for each in (*items, *parts) if each.type not in known]
        # The SDK builds an item that it does not know as a message, on which the library fails.
        response.output = [item for item in items if item.type in known]
        read = super()._process_response(response, *arguments, **named)
        note_unread(read, unread)
        return read
