"""Anthropic's Messages API, whose unknown blocks the library would skip with only a warning."""

from typing import Any

from anthropic.types.beta import BetaFallbackBlock, BetaTextBlock
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models.anthropic import AnthropicModel

from openeval.plugins.models.messages import note_unread


class MessagesModel(AnthropicModel):
    """Notes the blocks that it does not read, whether or not the reply was streamed."""

    def _process_response(self, response: Any, *arguments: Any, **named: Any) -> ModelResponse:
        read = super()._process_response(response, *arguments, **named)
        note_unread(read, [block.type for block in response.content if _is_skipped(block)])
        return read

    async def _process_streamed_response(self, *arguments: Any, **named: Any) -> Any:
        stream: Any = await super()._process_streamed_response(*arguments, **named)
        start_block = stream._map_content_block_start

        def noting(event: Any) -> Any:
            if _is_skipped(event.content_block):
                note_unread(stream, [event.content_block.type])
            return start_block(event)

        stream._map_content_block_start = noting
        return stream


def _is_skipped(block: Any) -> bool:
    """The SDK builds a block that it does not know as a text block of another type."""
    return isinstance(block, BetaTextBlock | BetaFallbackBlock) and block.type != "text"
