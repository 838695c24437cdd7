"""Gets a tool call from servers that refuse or ignore the demand for one."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from openeval import Json, ModelConfig, Reply, ToolSpec, Turn
from openeval.plugins.models.searching import search_tool
from openeval.plugins.models.settings import sdk_of
from openeval.unstable import prompt_fault, written_calls

Way = Literal["forced", "unforced", "schema", "text"]
"""How a call is asked for: as a tool, or as JSON that the server holds to a schema, or does not."""

_ABOUT_TOOLS = re.compile(r"tool|function", re.I)
_ABOUT_SCHEMAS = re.compile(r"schema|format|structured|grammar|json|guided", re.I)
# OpenRouter refuses with 404, and llama.cpp with 500.
_REFUSALS = (400, 404, 422, 500, 501)
_SAMPLING = re.compile(r"temperature|top_[pk]|thinking|reasoning")
_CALLS_FOR_EACH_MISS = 4
"""A model that makes fewer calls than this for each reply without one does better by a schema."""


@dataclass(frozen=True)
class Asking:
    """One way to send a request. `is_greedy` adds a temperature of 0."""

    way: Way
    is_greedy: bool = False
    may_search: bool = False

    @property
    def has_tools(self) -> bool:
        """Whether the server is sent tools."""
        return self.way in ("forced", "unforced")

    @property
    def settings(self) -> dict[str, Json]:
        """What it adds to the model's settings."""
        return {"temperature": 0} if self.is_greedy else {}

    def turns(self, turns: Sequence[Turn], tools: Sequence[ToolSpec]) -> Sequence[Turn]:
        """Describe the tools in the system message, if they are not sent as tools."""
        if self.has_tools:
            return turns
        # Most servers hold a model to a schema without showing it the schema.
        schema = json.dumps(_schema(tools), ensure_ascii=False, separators=(",", ":"))
        form = "its arguments" if len(tools) == 1 else "one tool's arguments, under its name,"
        told = f"To call a tool, answer with only {form} as one line of JSON, by this schema:\n"
        told += schema
        if turns and turns[0].role == "system":
            return [replace(turns[0], text=f"{turns[0].text.rstrip()}\n\n{told}"), *turns[1:]]
        return [Turn("system", told), *turns]

    def parameters(self, tools: Sequence[ToolSpec], model: Model) -> ModelRequestParameters:
        """Return the library's form of the tools."""
        if self.has_tools:
            definitions = [
                ToolDefinition(
                    name=tool.name,
                    description=tool.description,
                    parameters_json_schema=tool.parameters,
                    strict=False,
                )
                for tool in tools
            ]
            return ModelRequestParameters(
                function_tools=definitions,
                native_tools=[search_tool(model)] if self.may_search else [],
                allow_text_output=self.way == "unforced",
            )
        if self.way == "text" or not model.profile.get("supports_json_schema_output"):
            return ModelRequestParameters()
        # Anthropic has only strict schemas, and OpenAI's strict ones have no optional keys.
        strict = sdk_of(model) == "anthropic"
        shape = OutputObjectDefinition(_schema(tools), tools[0].name, tools[0].description, strict)
        return ModelRequestParameters(output_mode="native", output_object=shape)

    def after(self, error: Exception, must_call: bool) -> "Asking | None":
        """Return what to try next, if `error` is the server's refusal of this way."""
        status, said = getattr(error, "status_code", None), str(getattr(error, "body", ""))
        if self.may_search or status not in _REFUSALS or prompt_fault("", status, said):
            return None
        if self.is_greedy and "temperature" in said.lower():
            return replace(self, is_greedy=False)
        if must_call and self.has_tools and _ABOUT_TOOLS.search(said):
            return replace(self, way="unforced" if self.way == "forced" else "schema")
        if self.way == "schema" and _ABOUT_SCHEMAS.search(said):
            return replace(self, way="text")
        return None


class Forcing:
    """What one connection has learnt about getting a call from its model."""

    def __init__(self, model: Model, config: ModelConfig) -> None:
        # A small model's verdict is close to a coin's at a server's usual temperature. A model
        # that reasons keeps its own, since at 0 it may repeat itself without end.
        is_greedy = bool(
            config.base_url
            and sdk_of(model) == "openai"
            and not model.profile.get("supports_thinking")
            and not _SAMPLING.search(repr(config.settings))
        )
        self._asking = Asking("forced" if config.tool_calls else "schema", is_greedy)
        self._calls = self._misses = 0

    def asking(self, turns: Sequence[Turn], must_call: bool) -> Asking:
        """Return how to send the next request."""
        if not must_call:
            return Asking("unforced", self._asking.is_greedy and any(t.asks_verdict for t in turns))
        if self._asking.has_tools and self._misses * _CALLS_FOR_EACH_MISS > self._calls:
            return replace(self._asking, way="schema")
        return self._asking

    def note_sampling(self, reply: Reply, last: Asking) -> None:
        """Give up a temperature of 0 once a judge's server has refused it, or its model reasons."""
        if not last.is_greedy or reply.reasoning or reply.usage.reasoning:
            self._asking = replace(self._asking, is_greedy=False)

    def read(self, reply: Reply, tools: Sequence[ToolSpec], first: Asking, last: Asking) -> Reply:
        """Learn from a reply, and give it the calls that its text consists of.

        `first` is how the request began, and `last` what the server accepted.
        """
        if last.way != first.way:
            self._asking = replace(self._asking, way=last.way)
        if reply.finish in ("length", "content_filter"):
            return reply
        if last.has_tools and not last.may_search:
            self._calls += bool(reply.calls)
            self._misses += not reply.calls
        return reply if reply.calls else replace(reply, calls=written_calls(reply.text, tools))


def _schema(tools: Sequence[ToolSpec]) -> Json:
    """The arguments of the one tool, or an object that has each tool's under its name."""
    if len(tools) == 1:
        return tools[0].parameters
    named = {tool.name: {"description": tool.description, **tool.parameters} for tool in tools}
    return {"type": "object", "properties": named, "additionalProperties": False}
